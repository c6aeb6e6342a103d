// Never run. It has to compile, and each line that is marked must not.

import { asTool, createHarness, memoryStore, tool, workflow } from "pawl";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const refund = tool({ input: z.object({ order: z.string() }), risk: "write", run: () => ({ cents: 1 }) });
const render = tool({
  input: z.object({ scene: z.string() }),
  output: z.object({ url: z.string() }),
  risk: "write",
  deferred: { expiresInMs: 1_000 },
  run: ({ scene }, { token }) => expectTypeOf([scene, token]).toEqualTypeOf<string[]>(),
});
const locate = tool({ input: z.object({}), risk: "read", deferred: true });
// @ts-expect-error Only a deferred tool has a token.
tool({ input: z.object({}), risk: "read", run: (_, { token }) => token });
// @ts-expect-error Only a deferred tool can do without `run`.
tool({ input: z.object({}), risk: "read" });

const clerk = workflow({
  id: "clerk",
  input: z.object({ question: z.string() }),
  output: z.object({ done: z.boolean() }),
  prompt: ({ question }) => question,
  tools: { refund },
});
const lead = workflow({
  id: "lead",
  input: z.string(),
  prompt: (text) => text,
  tools: { clerk: asTool(clerk), render, locate },
  fallback: { label: "a", lost: [], notice: "b", workflow: clerk, input: ({ input }) => ({ question: input.trim() }) },
});
const plain = workflow({
  id: "plain",
  input: z.string(),
  prompt: (text) => text,
  tools: { clerk: asTool(clerk), render },
});
workflow({ id: "dynamic", input: z.string(), prompt: (text) => text, dynamicTools: () => ({ render, locate }) });

const harness = createHarness({ workflows: [plain], store: memoryStore() });
const result = await harness.run(plain, "Go.");
for (const receipt of result.receipts) {
  if (receipt.tool === "render") expectTypeOf(receipt.output).toEqualTypeOf<{ url: string }>();
  if (receipt.tool === "refund") expectTypeOf(receipt.args).toEqualTypeOf<{ order: string }>();
}
if (result.status === "waiting" && result.on === "completion") expectTypeOf(result.pending[0]!.tool).toBeString();
// @ts-expect-error A completion is one or the other.
await harness.complete("", { output: 1, error: "No." });

workflow({
  id: "staged",
  input: z.string(),
  tools: { clerk: asTool(clerk) },
  // @ts-expect-error The child takes an object.
  stages: (stages) => stages.calls("ask", () => [{ tool: "clerk", args: 1 }]),
});
expectTypeOf(lead.id).toBeString();
