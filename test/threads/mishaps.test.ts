import { type Commit, memoryStore, type Store } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { eventually, latch } from "../loop/rig.ts";
import { CUSTOMER, desk, obedient } from "./setup.ts";

test("a run that resumes hears of what ended meanwhile, though no turn began", async () => {
  const { say, decide, harness, seen } = desk();
  const [first, second] = [await say("refund A"), await say("refund B")];
  await harness.cancel(first.runId);
  await decide(second.runId);
  await harness.wait(second.runId);
  expect([seen().includes("call_abandoned"), seen().includes("Paid B.")]).toEqual([true, true]);
});

test("a message that no provider takes, and that first met another failure, costs one later turn and no more", async () => {
  const script = (call: any, index: number) =>
    call.text.includes("Broken") ? reply.httpError(index === 1 ? 401 : 400) : (obedient as any)(call);
  const { say, lines } = desk({ script });
  await say("One");
  await say("Broken");
  expect(await say("Three")).toMatchObject({ reason: { code: "provider_rejected" } });
  expect(lines()).toContain("user: Broken");
  await say("Four");
  expect(lines()).toEqual(["user: One", "assistant: Re: One", "user: Four"]);
});

test("what a run works out while the reply to its commit is lost is stored with the next", async () => {
  const inner = memoryStore();
  const slow = latch();
  let hasFailed = false;
  const commit = async (given: Commit) => {
    const answer = await inner.commit(given);
    if (!given.record.includes('"validating"') || hasFailed) return answer;
    hasFailed = true;
    slow.release(true);
    throw new Error("Connection reset");
  };
  const checks = (check: any) => [check.policy("slow", async () => (await slow.wait(), "Not on Sundays."))];
  const first = desk({ store: { ...inner, commit }, flow: { checks } as any });
  const { runId } = await first.skipAhead(first.say("One"));
  expect(JSON.stringify(await first.another().harness.get(runId))).toContain("Not on Sundays.");
});

test("a run whose payloads are damaged can be cancelled, and its thread goes on", async () => {
  const first = desk();
  const { runId } = await first.say("refund A");
  const payloads = async (id: string, refs?: string[]) => (id === runId ? {} : first.store.payloads(id, refs));
  const { say, harness, lines } = first.another({ store: { ...first.store, payloads } });
  await harness.cancel(runId).catch(() => {});
  expect((await first.harness.get(runId)).status).toBe("cancelled");
  await say("Two");
  expect(lines()).toEqual(["user: Two"]);
});

/** A store whose replica has every commit until `lag()`, and takes its place at `failOver()`. */
function replicated() {
  const [master, replica] = [memoryStore(), memoryStore()];
  let [live, isInStep] = [master, true];
  const through = (part: (store: any) => object): any =>
    Object.fromEntries(
      Object.keys(part(master)).map((name) => [name, (...given: unknown[]) => (part(live) as any)[name](...given)]),
    );
  const commit = async (given: Commit) => (isInStep && (await replica.commit(given)), live.commit(given));
  const store: Store = { ...through((each) => each), threads: through(({ threads }) => threads), commit };
  return { store, lag: () => (isInStep = false), failOver: () => (live = replica) };
}

test("a process that has read what a failover then lost reads the thread afresh", async () => {
  const { store, lag, failOver } = replicated();
  const stale = desk({ store });
  await stale.say("One");
  lag();
  await stale.say("Lost");
  failOver();
  await stale.another().say("wire A");
  expect(await stale.say("wire A")).toMatchObject({ on: "approval" });
  expect([stale.seen().includes("Paid A."), stale.seen().includes("Lost")]).toEqual([true, false]);
});

test("a run does not use a turn that a failover has taken back", async () => {
  const { store, lag, failOver } = replicated();
  const [answer, guard] = [latch(), latch()];
  const inputGuards = { slow: async ({ messages }: any) => messages.length === 1 || guard.wait() };
  const script = async (_: unknown, index: number) => (index === 0 ? (await answer.wait(), "Lost") : "Kept");
  const { send, skipAhead, harness, lines } = desk({ store, script, flow: { inputGuards } as any });
  await send("One");
  await answer.entered;
  const runId = await send("Two");
  lag();
  answer.release(true);
  await guard.entered;
  failOver();
  guard.release(true);
  await skipAhead(harness.wait(runId));
  expect(lines()).toEqual(["user: One", "assistant: Kept", "user: Two"]);
});

test("a receipt that comes after its run has ended makes the write a repeat again", async () => {
  const bank = latch();
  const at = desk({ refund: { timeoutMs: 1_000, run: () => bank.wait() } });
  const { runId } = await at.say("refund A");
  await at.decide(runId);
  await bank.entered;
  await at.clock.advance(2_000);
  await at.harness.reconcile(runId, { callId: "c1", happened: false });
  expect((await at.harness.wait(runId)).status).toBe("accepted");
  bank.release("Paid after all.");
  await eventually(async () => expect((await at.harness.history(runId)).at(-1)?.trigger).toBe("receipt.arrived"));
  await at.say("refund A");
  expect((await at.request()).duplicateOf).toBe(`${runId}:c1`);
});

test("a turn that slips in while an earlier one is being edited is cancelled with it", async () => {
  const first = desk();
  const edited = await first.say("One");
  const gate = latch();
  const commit = async (given: any) => (given.expectedVersion === 0 && (await gate.wait()), first.store.commit(given));
  const editing = first.another({ store: { ...first.store, commit } }).say("Eins", { supersedes: edited.runId });
  await gate.entered;
  const { runId } = await first.say("refund A");
  gate.release(true);
  await editing;
  await eventually(async () =>
    expect(await first.harness.get(runId)).toMatchObject({ reason: { code: "superseded" } }),
  );
  expect(await first.harness.approvals.list()).toEqual([]);
  expect(await first.harness.threads.turns("c42", CUSTOMER)).toHaveLength(1);
});

test("a run that was put out of the line while its process stalled does not write in another's turn", async () => {
  const store = memoryStore();
  let isStalled = false;
  const swapLease = (...given: [any, any, any]) => (isStalled ? Promise.resolve(true) : store.swapLease(...given));
  const [guard, model] = [latch(), latch()];
  const guardrails = { before: { slow: () => !isStalled || guard.wait() } };
  const stalled = desk({ store: { ...store, swapLease }, flow: { guardrails } as any, leaseMs: 3_000 });
  const { runId } = await stalled.say("refund A");
  isStalled = true;
  await stalled.decide(runId);
  await guard.entered;

  const script = async (call: any) => (await model.wait(), (obedient as any)(call));
  const other = stalled.another({ store, script, flow: { id: "other" } });
  await other.send("Two");
  await other.skipAhead(model.entered);
  isStalled = false;
  guard.release(true);
  await stalled.clock.advance(0);
  const paidInTurn = [...stalled.paid];
  model.release(true);
  await stalled.skipAhead(stalled.harness.wait(runId));
  expect([paidInTurn, stalled.paid]).toEqual([[], ["A"]]);
});
