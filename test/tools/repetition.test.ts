import { ToolFailure, tool } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { denialCodes, openDesk, order, refundOf, standingPolicy, waitingDesk } from "./desk.ts";

const status = (run: () => unknown, repeatable?: boolean) =>
  tool({ input: z.object({}), risk: "read", repeatable, run });
const poll = reply.call("status");
const inBothOrders = [
  reply.call("refund", { orderId: "A", cents: 500 }),
  reply.call("refund", { cents: 500, orderId: "A" }),
  "Done.",
];

test("the same read with the same result is no progress", async () => {
  const { run } = openDesk({ script: [poll], workflow: { tools: { status: status(() => "queued") } } });
  expect(await run()).toMatchObject({ status: "failed", reason: { code: "no_progress" }, usage: { modelCalls: 3 } });
});

test("alternating between two reads is no progress", async () => {
  const { run } = openDesk({
    script: (_, turn) => reply.call(turn % 2 ? "a" : "b"),
    workflow: { tools: { a: status(() => 1), b: status(() => 2) } },
  });
  expect(await run()).toMatchObject({ reason: { code: "no_progress" }, usage: { modelCalls: 4 } });
});

test("a read whose result changes may be repeated", async () => {
  let percent = 0;
  const tools = { status: status(() => (percent += 25)) };
  expect((await openDesk({ script: [poll, poll, poll, "Done."], workflow: { tools } }).run()).status).toBe("accepted");
});

test("a read may be repeated after a write", async () => {
  const { run } = openDesk({
    script: [poll, refundOf("A"), poll, "Done."],
    approver: standingPolicy,
    workflow: { tools: { status: status(() => "open") } },
  });
  expect(await run()).toMatchObject({ status: "accepted", usage: { toolCalls: 3 } });
});

test("a repeatable tool may be polled until the budget ends", async () => {
  const { run } = openDesk({
    script: [poll],
    workflow: { tools: { status: status(() => "queued", true) }, budget: { modelCalls: 6 } },
  });
  expect(await run()).toMatchObject({ reason: { code: "budget_exhausted" }, usage: { toolCalls: 6 } });
});

test.each([
  ["in the next reply", [refundOf("A"), refundOf("A"), "Done."]],
  ["in the same reply", [refundOf("A", "A"), "Done."]],
])("a standing policy can't approve a write that is proposed again %s", async (_, script) => {
  const { run, effects } = openDesk({ script, approver: standingPolicy });
  expect(denialCodes(await run())).toEqual(["duplicate_call"]);
  expect(effects).toEqual([order("A")]);
});

test("a write is a duplicate even with its keys in another order", async () => {
  const { run, effects } = openDesk({
    script: inBothOrders,
    approver: standingPolicy,
    refund: { input: { type: "object" } },
  });
  expect(denialCodes(await run())).toEqual(["duplicate_call"]);
  expect(effects).toHaveLength(1);
});

test("a refused call stays refused with its keys in another order", async () => {
  const { run, asked } = openDesk({
    script: inBothOrders,
    approver: () => "deny",
    refund: { input: { type: "object" } },
  });
  expect(denialCodes(await run())).toEqual(["approval_refused", "already_denied"]);
  expect(asked).toHaveLength(1);
});

test("a person is told that a write is a duplicate, and can approve it", async () => {
  const { decide, request, finish, open, keys } = await waitingDesk({
    script: [refundOf("A"), refundOf("A"), "Done."],
    refund: { run: (_, { callId }) => callId },
  });
  await decide(request);
  await finish();
  const [again] = await open();
  expect([request.duplicateOf, again!.duplicateOf]).toEqual([undefined, "c1"]);
  await decide(again!);
  expect((await finish()).receipts).toHaveLength(2);
  expect(new Set(keys).size).toBe(2);
});

test("a repeatable write is no duplicate", async () => {
  const { run, effects } = openDesk({
    script: [refundOf("A"), refundOf("A"), "Done."],
    approver: standingPolicy,
    refund: { repeatable: true },
  });
  expect((await run()).status).toBe("accepted");
  expect(effects).toHaveLength(2);
});

test("a write that failed with nothing done may be proposed again", async () => {
  const { run } = openDesk({
    script: [refundOf("A"), refundOf("A"), "Done."],
    approver: standingPolicy,
    refund: { run: (_, { callId }) => (callId === "c1" ? Promise.reject(new ToolFailure("Busy.")) : "ok") },
  });
  expect(await run()).toMatchObject({ status: "accepted", denials: [], receipts: [{ callId: "c2" }] });
});
