// The shop's projects. Each is a tree of five runs: the project has two parts, and each part has an inspection. A part
// ships through a carrier that calls back, and both parts ask for the project's one invoice.

import { asTool, type RunInfo, tool, workflow } from "pawl";
import { reply, type ScriptedCall } from "pawl/testing";
import { z } from "zod";
import { logEffect } from "./effects.ts";

export const PARTS = [1, 2];
/** So that no run ends only because it met many faults. */
export const PROJECT_BUDGET = { replays: 30, takeovers: 30, modelCalls: 240, toolCalls: 120 };

export function projectWorkflow(effectsDir: string, latency: () => Promise<void>) {
  const input = z.object({ project: z.int(), part: z.int() });
  const write = { risk: "write", approval: { role: "manager" }, timeoutMs: 15_000 } as const;
  const ship = tool({
    ...write,
    input,
    output: z.string(),
    deferred: true,
    async run({ project }, { runId, callId, token }) {
      await latency();
      logEffect(effectsDir, { kind: "shipment", project, runId, callId, token });
      await latency();
    },
  });
  const invoice = tool({
    ...write,
    input: z.object({ project: z.int() }),
    async run({ project }, { runId, callId }) {
      await latency();
      logEffect(effectsDir, { kind: "invoice", project, runId, callId });
      await latency();
      return "Invoice sent";
    },
  });
  const basicsOf = (id: string) => ({
    id,
    input,
    prompt: ({ project, part }: z.infer<typeof input>, { runId }: RunInfo) =>
      `The ${id} ${project}.${part} is ${runId}`,
    settings: { maxOutputTokens: 100 },
    budget: PROJECT_BUDGET,
  });
  const inspection = workflow(basicsOf("inspection"));
  const part = workflow({ ...basicsOf("part"), tools: { inspect: asTool(inspection), ship, invoice } });
  return workflow({ ...basicsOf("project"), tools: { part: asTool(part) } });
}

type Calls = [tool: string, args: unknown][];

/** In half of the projects the parts race for the invoice. In the others, the second asks once it has shipped. */
function turnsOf(id: string, project: number, part: number): Calls[] {
  if (id === "inspection") return [];
  if (id === "project") return [PARTS.map((number) => ["part", { project, part: number }])];
  const invoice: Calls = [["invoice", { project }]];
  const work: Calls = ["inspect", "ship"].map((name) => [name, { project, part }]);
  return part === 2 && project % 4 < 2 ? [work, invoice] : [[...invoice, ...work]];
}

/** Undefined for a request that is not a project's. Each run makes each of its calls once, and then answers. */
export function projectReply(effectsDir: string, { text, prompt }: ScriptedCall) {
  const named = /^The (project|part|inspection) (\d+)\.(\d+) is (\w+)/.exec(text);
  if (!named) return undefined;
  const [job, project, part] = [`${named[1]} ${named[3]}`, Number(named[2]), Number(named[3])];
  logEffect(effectsDir, { kind: "thought", project, job, runId: named[4]! });
  const calls = turnsOf(named[1]!, project, part)[prompt.filter(({ role }) => role === "tool").length];
  return calls ? reply.calls(...calls) : reply.text("Done.");
}
