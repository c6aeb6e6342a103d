import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { denialCodes, manager, never, openDesk, order, refundOf, standingPolicy, throwing } from "../tools/desk.ts";

const unanswerable = [
  ["there is no approver", undefined, "no_approver"],
  ["the approver denies", () => "deny", "approval_refused"],
  ["the approver is unavailable", () => "unavailable", "approver_unavailable"],
  ["the approver returns undefined", () => undefined, "approver_error"],
  ["the approver returns true", () => true, "approver_error"],
  ["the approver misspells its answer", () => "approved", "approver_error"],
  ["the approver names no reviewer", () => ({ decision: "approve" }), "approver_error"],
  ["the approver's reviewer has no role", () => ({ decision: "approve", reviewer: { id: "al" } }), "approver_error"],
  [
    "the approver approves other arguments",
    () => ({ decision: "approve", reviewer: manager, args: {} }),
    "approver_error",
  ],
  ["the approver throws", throwing(new Error("Chat is down")), "approver_error"],
  ["the approver hangs", never, "approver_error"],
] as const;

describe.each(unanswerable)("when %s", (_, approver, code) => {
  test(`a write is denied as ${code}, in an event of its own, and the model is told`, async () => {
    const { run, clock, effects, harness, model } = openDesk({ approver });
    const running = run();
    await clock.advance({ seconds: 31 });
    const result = await running;
    expect(result).toMatchObject({ status: "accepted", receipts: [], denials: [{ tool: "refund", code }] });
    expect(effects).toEqual([]);
    expect(model.calls[1]!.text).toContain(`Not run (${code})`);
    const events = (await harness.history(result.runId)).filter(({ call }) => call);
    expect(events).toMatchObject([{ kind: "denial", reason: code, call: { status: "denied" } }]);
    expect(await harness.approvals.list()).toEqual([]);
  });

  test(`a candidate under review is rejected as ${code}`, async () => {
    const { run, clock } = openDesk({
      approver,
      script: ["Pay 900."],
      workflow: { checks: (check) => [check.policy("large", () => false, { onFail: "review" })] },
    });
    const running = run();
    await clock.advance({ seconds: 31 });
    expect(await running).toMatchObject({ status: "rejected", reason: { code } });
  });
});

test.each([
  ["broken JSON", '{"orderId":"A","cents":5'],
  ["two objects", '{"orderId":"A","cents":5}{"orderId":"B","cents":5}'],
  ["a list", "[]"],
  ["null", "null"],
  ["a value outside the schema", order("A", -1)],
])("%s as arguments reaches neither approver nor tool", async (_, args) => {
  const { run, asked, effects } = openDesk({
    script: [reply.call("refund", args), "Sorry."],
    approver: standingPolicy,
  });
  expect(denialCodes(await run())).toEqual(["invalid_call"]);
  expect([asked, effects]).toEqual([[], []]);
});

test.each([{ role: "manager" }, { role: "approver" }, { by: "requester" as const }])(
  "a standing policy can't open the gate %j",
  async (approval) => {
    const { run, effects } = openDesk({ approver: standingPolicy, refund: { approval } });
    expect(denialCodes(await run({ actor: "sam" }))).toEqual(["approver_error"]);
    expect(effects).toEqual([]);
  },
);

test("a standing policy can approve small calls and leave the rest to a person", async () => {
  const { run, effects } = openDesk({
    script: [reply.calls(["refund", order("A", 5)], ["refund", order("B", 90_000)])],
    approver: ({ args }) => ((args as { cents: number }).cents < 100 ? "approve" : "pending"),
  });
  expect(await run()).toMatchObject({ status: "waiting", on: "approval" });
  expect(effects).toEqual([order("A", 5)]);
});

test("an approver can answer for a person who has the authority", async () => {
  const { run } = openDesk({
    approver: () => ({ decision: "approve", reviewer: manager }),
    refund: { approval: { role: "manager" } },
  });
  expect((await run()).receipts).toMatchObject([{ reviewer: "maria" }]);
});

test("a gate whose evidence can't be gathered asks nobody and runs nothing", async () => {
  const { run, asked, effects, clock } = openDesk({
    script: [refundOf("A")],
    approver: standingPolicy,
    refund: { approval: { evidence: throwing(new Error("Orders offline")) } },
  });
  const running = run();
  await clock.advance({ seconds: 16 });
  expect(await running).toMatchObject({ status: "failed", reason: { code: "user_code_fault" } });
  expect([asked, effects]).toEqual([[], []]);
});

test.each([
  ["unavailable", () => "unavailable", "approver_unavailable"],
  ["throwing", throwing(new Error("Chat is down")), "approver_error"],
])("an approver that was %s is asked again when the call is proposed again", async (_, outage, code) => {
  const answers = [outage, standingPolicy];
  const script = [refundOf("A"), refundOf("A"), "Done."];
  const { run, effects } = openDesk({ script, approver: () => answers.shift()!() as never });
  expect(denialCodes(await run())).toEqual([code]);
  expect(effects).toEqual([order("A")]);
});

test("an approver that stays away is asked no more often than the budget allows", async () => {
  const workflow = { budget: { approvals: 3 } };
  const { run, asked, effects } = openDesk({ script: [refundOf("A")], approver: () => "unavailable", workflow });
  expect(await run()).toMatchObject({ status: "failed", reason: { exhausted: "approvals" } });
  expect([asked.length, effects]).toEqual([3, []]);
});

test.each([
  ["call", { refund: { approval: { by: "requester" } } }, { status: "accepted", denials: [{ code: "no_approver" }] }],
  [
    "candidate",
    { script: ["Pay 900."], workflow: { checks: (check) => [check.review()], approval: { by: "requester" } } },
    { status: "rejected", reason: { code: "no_approver" } },
  ],
])("a %s that only the requester may approve does not wait in a run that has no actor", async (_, options, ending) => {
  const { run, asked, effects } = openDesk(options as never);
  expect(await run()).toMatchObject(ending);
  expect([asked, effects]).toEqual([[], []]);
});
