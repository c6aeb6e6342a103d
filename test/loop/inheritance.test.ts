import { createHarness, memoryStore, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";

async function runOf(options, script = ["Done"]) {
  const flow = workflow({ id: "flow", input: z.string(), ...options });
  const model = scriptedModel(script);
  const harness = createHarness({
    workflows: [flow],
    model,
    store: memoryStore(),
    clock: manualClock(),
    approver: () => "approve",
  });
  return { result: await harness.run(flow, "Go"), model };
}

const oneStage = (task) => (stages) => stages.model("only", { prompt: (text) => text, ...task });
const payTool = () => ({ input: z.object({}), risk: "write", run: vi.fn() });

test("a stage whose `tools` is undefined is offered none", async () => {
  const pay = payTool();
  const { result } = await runOf({ tools: { pay }, stages: oneStage({ tools: undefined }) }, [
    reply.call("pay", {}),
    "Done",
  ]);
  expect(result.denials).toMatchObject([{ code: "unknown_tool" }]);
  expect(pay.run).not.toHaveBeenCalled();
});

test.each([
  ["model", oneStage({ approval: undefined, checks: (check) => [check.review()] })],
  ["calls", (stages) => stages.calls("only", () => [], { approval: undefined, checks: (check) => [check.review()] })],
])("a %s stage whose `approval` is undefined keeps the workflow's role", async (_, stages) => {
  const { result } = await runOf({ approval: { role: "boss" }, stages });
  expect(result).toMatchObject({ status: "rejected", reason: { code: "approver_error" } });
});

test("a stage's settings are added to the workflow's", async () => {
  const { model } = await runOf({
    settings: { maxOutputTokens: 50 },
    stages: oneStage({ settings: { temperature: 0 } }),
  });
  expect(model.calls[0].options).toMatchObject({ maxOutputTokens: 50, temperature: 0 });
});

test("a dynamic tool with a risk and a misspelt gate never runs", async () => {
  const pay = { ...payTool(), aproval: { role: "boss" } };
  const options = { prompt: (text) => text, dynamicTools: () => ({ pay }), budget: { replays: 0 } };
  const { result } = await runOf(options, [reply.call("pay", {}), "Done"]);
  expect(result).toMatchObject({
    status: "failed",
    reason: { message: expect.stringContaining("no option `aproval`") },
  });
  expect(pay.run).not.toHaveBeenCalled();
});
