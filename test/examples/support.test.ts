import { createHarness, memoryStore, unclassifiedTools } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { script } from "../../examples/support/script.ts";
import { payments } from "../../examples/support/shop.ts";
import { posts } from "../../examples/support/team-chat.ts";
import { approver, support } from "../../examples/support/workflow.ts";
import { runScript, scratchFile } from "./support-processes.ts";

function desk(steps = script) {
  payments.length = posts.length = 0;
  const clock = manualClock();
  const harness = createHarness({
    workflows: [support],
    model: scriptedModel(steps),
    store: memoryStore(),
    approver,
    clock,
  });
  onTestFinished(() => harness.close());
  return { harness, clock };
}

test("main.ts shows each part of the rule across a kill, each time that it is run", async () => {
  const env = { PAWL_DB: scratchFile("support.db") };
  for (let round = 0; round < 2; round++) {
    const output = await runScript("examples/support/main.ts", [], env);
    expect(output).toMatch(/^Model: scripted/);
    const story = output.slice(output.indexOf("Process")).replace(/Process \d+/g, "Process N");
    expect(story.replace(/  customer.*\.00 +/g, " ").split(/\n+ */)).toEqual([
      "Process N takes 8 tickets, and each asks for a refund.",
      "A-1042 ✓ refunded by the rule",
      "A-1042 ✗ denied: this order was already refunded",
      "A-1043 ✓ refunded by the rule",
      "A-1044 ✓ refunded by the rule",
      "A-1045 ✓ refunded by the rule",
      "A-1046 … waits for a manager: over the day's cap",
      "A-2001 … waits for a manager",
      "A-3001 … waits for 2 managers",
      "It made 4 payments, $184.00 in all, and told the team 4 times.",
      "Process N is killed. Process N finds the open requests in SQLite.",
      "A-1046 manager-1 approves  ✓ refunded",
      "A-2001 manager-1 approves  ✓ refunded",
      "A-3001 manager-1 approves  … waits for one more manager",
      "A-3001 manager-1 approves  ✗ not counted: already_decided",
      "A-3001 manager-2 approves  ✓ refunded",
      "It made 3 payments, $7,879.00 in all, and told the team 3 times.",
      "Two customers ask again, and no manager is troubled.",
      "A-1042 ✗ denied: this order was already refunded",
      "A-3001 ✗ denied: this order was already refunded",
      "",
    ]);
  }
});

test("a day later the cap has room again, and a refunded order still stays refunded", async () => {
  const { harness, clock } = desk();
  for (const orderId of ["A-1042", "A-1043", "A-1044", "A-1045"]) await harness.run(support, orderId);
  await clock.advance(86_400_001);
  expect((await harness.run(support, "A-1046")).receipts[0]).toMatchObject({ tool: "refund", byRule: true });
  expect(await harness.run(support, "A-1042")).toMatchObject({ value: "Order A-1042 has already been refunded." });
  expect(payments).toHaveLength(5);
});

test("every tool that it can offer has a declared risk", async () => {
  expect(await unclassifiedTools(support)).toEqual([]);
});

test("only a manager decides, with the order in view, and a refusal refunds nothing", async () => {
  const { harness } = desk();
  const { runId } = await harness.run(support, "Order A-2001 is cracked");
  const [{ id, digest, evidence }] = await harness.approvals.list({ runId });
  expect(evidence).toMatchObject({ item: "grinder", cents: 64_000 });
  const decide = (role, decision) =>
    harness.approvals.decide(id, { digest, decision, reviewer: { id: "u1", roles: [role] } });
  expect([await decide("agent", "approve"), await decide("manager", "reject")]).toEqual(["forbidden", "recorded"]);
  expect(await harness.wait(runId)).toMatchObject({ value: "I'm sorry, I can't refund order A-2001.", receipts: [] });
  expect([payments, posts]).toEqual([[], []]);
});

test("an order that doesn't exist is answered without troubling anyone", async () => {
  expect(await desk().harness.run(support, "Where is A-9?")).toMatchObject({ value: "I can't find order A-9." });
});

test("a customer's address does not reach the team's chat", async () => {
  const { harness } = desk([reply.call("notifyTeam", { text: "Write to customer@example.com" }), "Done"]);
  expect((await harness.run(support, "Hello")).denials).toMatchObject([{ code: "guardrail_blocked" }]);
  expect([payments, posts]).toEqual([[], []]);
});
