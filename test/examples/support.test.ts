import { createHarness, memoryStore, unclassifiedTools } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { script } from "../../examples/support/script.ts";
import { approver, support } from "../../examples/support/workflow.ts";
import { runScript, scratchFile } from "./support-processes.ts";

function desk(steps = script) {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const harness = createHarness({ workflows: [support], model: scriptedModel(steps), store: memoryStore(), approver });
  return { harness, effects: log.mock.calls };
}

test("main.ts refunds once, in the second process, each time that it is run", async () => {
  const env = { PAWL_DB: scratchFile("support.db") };
  for (let round = 0; round < 2; round++) {
    const output = await runScript("examples/support/main.ts", [], env);
    expect(output).toMatch(
      /Model: scripted.*waiting.*is killed.*needs a manager.*recorded.*payments.*team chat.*already_decided.*accepted, refunds made: 1/s,
    );
    expect(output.match(/payments +refunded/g)).toHaveLength(1);
  }
});

test("every tool that it can offer has a declared risk", async () => {
  expect(await unclassifiedTools(support)).toEqual([]);
});

test("only a manager decides, with the order in view, and a refusal refunds nothing", async () => {
  const { harness, effects } = desk();
  const { runId } = await harness.run(support, "Order A-1043 is cracked");
  const [{ id, digest, evidence }] = await harness.approvals.list({ runId });
  expect(evidence).toMatchObject({ item: "Teapot", cents: 2400 });
  const decide = (role, decision) =>
    harness.approvals.decide(id, { digest, decision, reviewer: { id: "u1", roles: [role] } });
  expect([await decide("agent", "approve"), await decide("manager", "reject")]).toEqual(["forbidden", "recorded"]);
  expect(await harness.wait(runId)).toMatchObject({ value: "I'm sorry, I can't refund order A-1043.", receipts: [] });
  expect(effects).toEqual([]);
});

test("an order that doesn't exist is answered without troubling anyone", async () => {
  expect(await desk().harness.run(support, "Where is A-9?")).toMatchObject({ value: "I can't find order A-9." });
});

test("a customer's address does not reach the team's chat", async () => {
  const { harness, effects } = desk([reply.call("notifyTeam", { text: "Write to customer@example.com" }), "Done"]);
  expect((await harness.run(support, "Hello")).denials).toMatchObject([{ code: "guardrail_blocked" }]);
  expect(effects).toEqual([]);
});
