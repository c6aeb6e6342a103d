import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { approver, support } from "../../examples/support/workflow.ts";
import { scratchFile } from "../examples/support-processes.ts";
import { startLlama } from "../support/llama.ts";

let llama;
beforeAll(async () => {
  llama = await startLlama();
});
afterAll(() => llama?.stop());

const STEPS = [
  { name: "lookUpOrder", args: { orderId: "A-2001" } },
  { name: "refund", args: { orderId: "A-2001", cents: 64_000 } },
  { name: "notifyTeam", args: { text: "Refunded" } },
];

/**
 * The model's words are noise, so each request is narrowed to the call that a sensible model would make next. The
 * server still renders the whole conversation, generates under its grammar and parses the call. This tests the
 * protocol, and no judgement.
 */
function steer(body) {
  const step = STEPS[body.messages.filter(({ role }) => role === "assistant").length];
  if (!step) return { ...body, tool_choice: "none" };
  const tool = structuredClone(body.tools.find((offered) => offered.function.name === step.name));
  for (const [field, value] of Object.entries(step.args))
    tool.function.parameters.properties[field] = { enum: [value] };
  // Left alone, noise would make the same call several times over.
  return { ...body, tools: [tool], tool_choice: "required", stop: ["</tool_call>"] };
}

test("the support example looks up, refunds after a reopening of its store, notifies and answers", async () => {
  const { baseURL, apiKey } = llama;
  const model = createOpenAICompatible({ name: "llama", baseURL, apiKey, transformRequestBody: steer })("noise");
  const path = scratchFile("support.db");
  const resolve = () => ({ settings: { seed: 1, maxOutputTokens: 1_000 } });
  const open = () => createHarness({ workflows: [support], model, store: sqliteStore(path), approver, resolve });

  const before = open();
  const waiting = await before.run(support, "My grinder from order A-2001 is stuck.");
  expect(waiting).toMatchObject({ status: "waiting", on: "approval", usage: { toolCalls: 1 } });
  await before.close();

  const after = open();
  const [{ id, digest }] = await after.approvals.list({ runId: waiting.runId });
  await after.approvals.decide(id, { digest, decision: "approve", reviewer: { id: "u1", roles: ["manager"] } });
  const result = await after.wait(waiting.runId);
  // A reply may still hold a write twice, which must then run once.
  expect(result.denials.filter(({ code }) => code !== "duplicate_call")).toEqual([]);
  expect(result).toMatchObject({
    status: "accepted",
    receipts: STEPS.slice(1).map(({ name, args }) => ({ tool: name, args })),
    usage: { toolCalls: 3, estimated: false },
  });
  await after.close();
});
