import { createHarness, type Harness, type HarnessOptions, memoryStore, tool, workflow } from "pawl";
import { z } from "zod";
import type { LooseOptions } from "../../workflow/options.ts";

const input = z.object({ n: z.number().optional() });

export const lookup = tool({ input, risk: "read", run: ({ n }) => ({ found: n ?? 0 }) });
export const refund = tool({ input, risk: "write", run: () => "Refunded." });

/** A harness with one workflow, whose prompt is its input unless `options` say otherwise. */
export function agent(options: Partial<LooseOptions>, harnessOptions: Partial<HarnessOptions> = {}) {
  const flow = workflow({
    id: "agent",
    input: z.any(),
    ...(!options.stages && { prompt: (given: any) => given }),
    tools: { lookup, refund },
    ...options,
  } as LooseOptions);
  const { store = memoryStore() } = harnessOptions;
  const harness = createHarness({ workflows: [flow], approver: () => "pending", ...harnessOptions, store });
  return { harness, store, run: (given: unknown = "Help me.", more = {}) => harness.run(flow, given, more) };
}

/** Decides the run's first open request, and gives the run when it next rests. */
export async function decide(harness: Harness, runId: string, ruling: object = { decision: "approve" }) {
  const numberOf = ({ id }: { id: string }) => Number(id.split(".")[1]);
  const [request] = (await harness.approvals.list({ runId })).sort((a, b) => numberOf(a) - numberOf(b));
  const reviewer = { id: "rae", roles: ["approver"] };
  await harness.approvals.decide(request!.id, { digest: request!.digest, reviewer, ...(ruling as any) });
  return harness.wait(runId);
}

export async function attemptsOf(harness: Harness, runId: string) {
  return (await harness.history(runId)).flatMap(({ transition, attempt }) => (transition === "invoke" ? attempt! : []));
}

export async function callsOf(harness: Harness, runId: string) {
  return Promise.all((await attemptsOf(harness, runId)).map(({ id }) => harness.modelCall(runId, id!)));
}

export const breaksOf = async (harness: Harness, runId: string) =>
  (await attemptsOf(harness, runId)).map((attempt) => attempt.break?.join());

/** Messages in the form in which a provider package is given them. */
export const asPrompt = (messages: readonly any[]) =>
  messages.map((message) =>
    message.role !== "system" && typeof message.content === "string"
      ? { ...message, content: [{ type: "text", text: message.content }] }
      : message,
  );
