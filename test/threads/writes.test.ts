import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { CUSTOMER, desk } from "./setup.ts";

const DAY_MS = 86_400_000;

eachStore((open) => {
  test("asking again while a refund waits makes one request and one refund", async () => {
    const first = desk({ store: open() });
    const { runId } = await first.say("refund A-17");
    const { say, seen, harness, decide, paid, lines } = first.another();
    expect(await say("refund A-17")).toMatchObject({ status: "accepted", denials: [{ code: "duplicate_call" }] });
    expect(seen()).toContain("Pending");
    expect(await harness.approvals.list()).toHaveLength(1);

    await decide(runId);
    expect((await harness.wait(runId)).receipts).toHaveLength(1);
    await say("Any news?");
    expect(lines().slice(-3)).toEqual([expect.stringContaining("Paid A-17."), expect.any(String), "user: Any news?"]);
    expect([seen().includes("Pending"), paid]).toEqual([true, ["A-17"]]);
  });
});

test("with no turn in between, the model is never told that the call was pending", async () => {
  const { say, decide, harness, seen } = desk();
  const { runId } = await say("refund A");
  await decide(runId);
  await harness.wait(runId);
  await say("Thanks");
  expect([seen().includes("Pending"), seen().includes("Paid A.")]).toEqual([false, true]);
});

test.each([
  ["refused", (at: any, runId: string) => at.decide(runId, "reject", { note: "Too late." }), "Too late."],
  ["cancelled", (at: any, runId: string) => at.harness.cancel(runId), "call_abandoned"],
  ["left to expire", (at: any) => at.clock.advance(8 * DAY_MS), "approval_expired"],
])("a pending call that is %s is told of later, and may be asked for again", async (_, end, told) => {
  const at = desk();
  const { runId } = await at.say("refund A");
  await at.say("Any news?");
  await end(at, runId);
  await at.harness.wait(runId);
  expect(await at.say("refund A")).toMatchObject({ on: "approval" });
  expect([at.seen().includes(told), (await at.request()).duplicateOf]).toEqual([true, undefined]);
});

test("a request that has expired unnoticed blocks nothing, and can't be approved beside the new one", async () => {
  const { say, clock, harness, request, paid } = desk();
  await say("refund A");
  const { id, digest } = await request();
  await clock.advance(8 * DAY_MS);
  expect(await say("refund A")).toMatchObject({ on: "approval" });
  const reviewer = { id: "rae", tenant: "acme", roles: ["manager"] };
  expect([await harness.approvals.decide(id, { digest, decision: "approve", reviewer }), paid]).toEqual([
    "expired",
    [],
  ]);
});

describe("a write that ran is put to a person as a repeat", () => {
  test.each([
    ["in an earlier turn", async () => ({})],
    ["in a turn that was regenerated", async (_: any, runId: string) => ({ supersedes: runId })],
    ["in a turn that was erased", async ({ harness }: any, runId: string) => (await harness.erase(runId), {})],
  ])("%s", async (_, between) => {
    const at = desk();
    const first = await at.say("wire A");
    const { runId } = await at.say("wire A", await between(at, first.runId));
    expect([(await at.request()).duplicateOf, at.paid]).toEqual([`${first.runId}:c1`, ["A"]]);
    await at.decide(runId);
    await at.harness.wait(runId);
    expect(at.paid).toEqual(["A", "A"]);
  });

  test("and so is one that may have, until an operator rules it out", async () => {
    const at = desk({ refund: { run: () => Promise.reject(new Error("Timed out")) } });
    const { runId } = await at.say("refund A");
    await at.decide(runId);
    expect(await at.harness.wait(runId)).toMatchObject({ on: "reconciliation" });
    const second = await at.say("refund A");
    expect((await at.request()).duplicateOf).toBe(`${runId}:c1`);
    await at.harness.cancel(second.runId);
    await at.clock.advance(3_600_000);
    await at.harness.reconcile(runId, { callId: "c1", happened: false });
    await at.harness.wait(runId);
    await at.say("refund A");
    expect((await at.request()).duplicateOf).toBeUndefined();
  });

  test("also where a reviewer's new arguments make it one", async () => {
    const at = desk();
    const first = await at.say("refund A");
    await at.decide(first.runId);
    await at.harness.wait(first.runId);
    const { runId } = await at.say("refund B");
    await at.decide(runId, "revise", { args: { order: "A" } });
    await at.harness.wait(runId);
    expect((await at.request()).duplicateOf).toBe(`${first.runId}:c1`);
  });

  test("but not in another thread, nor if the tool is repeatable", async () => {
    const at = desk({ refund: { repeatable: true } });
    for (const thread of ["a", "b"]) await at.say("wire A", { thread });
    for (const _ of [1, 2]) await at.say("refund B");
    expect([at.paid, (await at.harness.approvals.list()).length]).toEqual([["A", "A"], 2]);
  });
});

test("two plans for one write, both approved, write once", async () => {
  const review = (check: any) => [check.policy("plan", () => false, { onFail: "review" })];
  const stages = (add: any) =>
    add
      .model("plan", { prompt: String, checks: review })
      .calls("do", (order: any) => [{ tool: "wire", args: { order } }]);
  const { say, decide, harness, seen, paid } = desk({ flow: { stages } as any, script: () => "A" });
  const runs = [await say("Pay"), await say("Pay")];
  for (const { runId } of runs) await decide(runId).then(() => harness.wait(runId));
  expect([paid, (await harness.get(runs[1]!.runId)).denials]).toMatchObject([["A"], [{ code: "duplicate_call" }]]);
  await say("Pay");
  expect(seen()).toContain("Paid A.");
  expect((await harness.approvals.list())[0]!.calls).toMatchObject([{ covered: false }]);
});

test("a write is told of although its run then fails", async () => {
  const script = [reply.call("refund", { order: "A" }), "Soon", reply.httpError(401), "Yes"];
  const { say, decide, harness, seen } = desk({ script });
  const { runId } = await say("Refund it");
  await say("Well?");
  await decide(runId);
  expect((await harness.wait(runId)).status).toBe("failed");
  await say("Did it work?");
  expect(seen().split("Paid A.")).toHaveLength(2);
});

test("editing a turn drops it and the later ones, cancels those that wait, and still tells of their writes", async () => {
  const { say, harness, lines } = desk();
  await say("One");
  const edited = await say("Two");
  await say("wire A");
  const waiting = await say("refund B");
  await say("Zwei", { supersedes: edited.runId });
  expect(lines()).toEqual([
    "user: One",
    "assistant: Re: One",
    expect.stringMatching(/wire was called with {"order":"A"}. That call took effect/),
    "assistant: Noted.",
    "user: Zwei",
  ]);
  expect(await harness.get(waiting.runId)).toMatchObject({ reason: { code: "superseded" } });
  expect(await harness.threads.messages("c42", CUSTOMER)).toHaveLength(4);
});
