import { asTool, type Budget, workflow } from "pawl";
import { z } from "zod";
import { toolOf } from "./workflows.ts";

// Trees whose worst case is below the root's budget, so that only their children's checks can give it.

const input = z.object({ town: z.string() });
const prompt = ({ town }: { town: string }): string => town;
const common = { input, prompt, compaction: false } as const;
const root = { ...common, input: z.string(), prompt: (text: string) => text };

export const quiet = workflow({ ...common, id: "quiet" });
export const buyer = workflow({ ...common, id: "buyer", tools: { buy: toolOf({ risk: "write" }) } });
const middle = workflow({ ...common, id: "middle", tools: { ask: asTool(buyer) } });

export const leadOf = (child: typeof quiet, budget: Partial<Budget>, asked?: Partial<Budget>) =>
  workflow({ ...root, id: "lead", tools: { ask: asTool(child, { budget: asked }) }, budget });

export const nested = leadOf(middle, { approvals: 8, modelCalls: 60 });

/** What its one stage lists. */
export const listed: { tool: string; args: unknown }[] = [];

export const fanOut = (budget: Partial<Budget>, asked?: Partial<Budget>) =>
  workflow({
    id: "fan-out",
    input: z.string(),
    tools: { ask: asTool(quiet, { budget: asked }) },
    stages: (stages) => stages.calls("ask", () => listed as never),
    budget,
  });

export const withFallback = workflow({
  ...root,
  id: "with-fallback",
  fallback: { label: "brief", lost: [], notice: "Brief.", workflow: quiet, input: () => ({ town: "fallback" }) },
});
