import { memoryStore, ToolFailure } from "pawl";
import { faultyStore } from "pawl/testing";
import { expect, test } from "vitest";
import { eventually, latch } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { bank, DAY_MS, withCap } from "./setup.ts";

const ORDER = { tool: "refund", name: "A" };
const DUPLICATE = [{ code: "duplicate_call" }];

eachStore((open) => {
  test("a later call is denied before any reviewer, and told only of the first one's status and time", async () => {
    const { ask, another, harness, paid, clock } = bank({ store: open() });
    await ask(["A", 1_234, "secret"]);
    const at = new Date(clock.now()).toISOString();
    await clock.advance(400 * DAY_MS);
    const later = another();
    const { denials } = await later.ask(["A", 9_000]);
    expect([denials, await harness.approvals.list(), paid]).toMatchObject([DUPLICATE, [], ["A"]]);
    expect(denials[0].message).toContain(`succeeded at ${at}`);
    expect(JSON.stringify(later.model.calls.at(-1)!.prompt.at(-1))).not.toMatch(/secret|1234|run_/);
  });

  test("of two requests that are both approved, one runs", async () => {
    const { ask, decide, harness, paid } = bank({ store: open() });
    const runs = [await ask(["A", 9_000]), await ask(["A", 8_000])];
    await Promise.all(runs.map(({ runId }) => decide(runId)));
    const results = await Promise.all(runs.map(({ runId }) => harness.wait(runId)));
    expect([paid, results.flatMap(({ denials }) => denials)]).toMatchObject([["A"], DUPLICATE]);
  });

  test("the name outlives erasure, until an operator frees it", async () => {
    const { ask, harness, paid } = bank({ store: open() });
    const { runId } = await ask(["A", 100]);
    await harness.erase(runId);
    expect((await ask(["A", 100])).denials).toMatchObject(DUPLICATE);
    expect(await harness.once.get(ORDER)).toMatchObject({ runId, status: "succeeded" });
    expect([await harness.once.free(ORDER), await harness.once.free(ORDER)]).toEqual(["freed", "not_found"]);
    for (const _ of [1, 2]) await ask(["A", 100]);
    expect(paid).toEqual(["A", "A"]);
  });
});

test("the ledger has the name only as a hash", async () => {
  const store = memoryStore();
  const seen: unknown[] = [];
  const reserve = (...given: [any, any, any]) => (seen.push(given), store.ledger.reserve!(...given));
  await bank({ store: { ...store, ledger: { ...store.ledger, reserve } } as any }).ask(["ORDER-17", 100, "CUSTOMER"]);
  expect([seen.length, /ORDER|CUSTOMER/.test(JSON.stringify(seen))]).toEqual([2, false]);
});

test("two calls for one thing in one reply make one request", async () => {
  const { ask, harness } = bank();
  expect((await ask(["A", 9_000], ["A", 8_000])).denials).toMatchObject(DUPLICATE);
  expect(await harness.approvals.list()).toHaveLength(1);
});

test("only an admin of the tenant looks a name up or frees it", async () => {
  const { harness, flow } = bank();
  await harness.run(flow, [{ order: "A", cents: 1, customer: "k" }], { tenant: "acme" });
  const admin = (tenant: string) => harness.as({ tenant, actor: "a", roles: ["admin"] }).once;
  const refusals = [
    harness.as({ tenant: "acme", actor: "u" }).once.free(ORDER),
    admin("globex").free({ ...ORDER, tenant: "acme" }),
  ];
  for (const refusal of refusals) await expect(refusal).rejects.toMatchObject({ code: "forbidden" });
  expect([await admin("globex").free(ORDER), await admin("acme").free(ORDER)]).toEqual(["not_found", "freed"]);
});

test("a call that fails, is refused, is cancelled or goes over the cap leaves the name free", async () => {
  const run = ({ cents }: any) => (cents === 1 ? Promise.reject(new ToolFailure("Declined")) : "Paid.");
  const { ask, decide, harness } = bank({ refund: { run, ...withCap({ max: 100 }) } });
  await ask(["A", 1]);
  await decide((await ask(["A", 9_000])).runId, "m1", { decision: "reject" });
  await harness.cancel((await ask(["A", 9_000])).runId);
  await ask(["B", 100]);
  const { runId } = await ask(["A", 2]);
  expect(await harness.once.get(ORDER)).toBeUndefined();
  await decide(runId);
  expect((await harness.wait(runId)).receipts).toHaveLength(1);
  expect((await ask(["A", 2])).denials).toMatchObject(DUPLICATE);
});

test("an unknown write keeps the name, and takes it back if it happens after it was ruled out", async () => {
  const late = latch<string>();
  const { ask, skipAhead, harness } = bank({ refund: { run: late.wait } });
  const { runId } = await skipAhead(ask(["A", 100]));
  expect((await ask(["A", 200])).denials).toMatchObject(DUPLICATE);
  await expect(harness.once.free(ORDER)).rejects.toMatchObject({ code: "run_is_live" });
  await harness.reconcile(runId, { callId: "c1", happened: false });
  await harness.wait(runId);
  expect(await harness.once.get(ORDER)).toBeUndefined();
  late.release("Paid.");
  await eventually(async () => expect(await harness.once.get(ORDER)).toMatchObject({ status: "succeeded" }));
});

test("a write that happens after its run has ended takes back a name that an operator freed", async () => {
  const late = latch<string>();
  const { ask, skipAhead, harness } = bank({ refund: { run: late.wait } });
  const { runId } = await skipAhead(ask(["A", 100]));
  await harness.cancel(runId);
  await eventually(async () => expect(await harness.once.free(ORDER)).toBe("freed"));
  late.release("Paid.");
  await eventually(async () => expect(await harness.once.get(ORDER)).toMatchObject({ status: "succeeded" }));
  expect((await ask(["A", 100])).denials).toMatchObject(DUPLICATE);
});

test.each(
  [1, 2, 3, 4, 5, 6].flatMap(
    (nth) =>
      [
        [nth, "Before"],
        [nth, "After"],
      ] as const,
  ),
)(
  "a process that dies at commit %i (%s) leaves a reservation only for a write that may have happened",
  async (nth, side) => {
    const store = memoryStore();
    const faulty = faultyStore(store);
    const dying = bank({ store: faulty, refund: withCap({ max: 100 }) }, { isMortal: true });
    const death = faulty[`kill${side}Commit`](nth);
    await Promise.race([death, dying.ask(["A", 100])]);
    const { harness, clock, paid, ask } = dying.another({ store });
    const [run] = await harness.runs.list();
    const { receipts = [], unknownWrites = [] } = run ? await harness.cancel(run.runId) : {};
    await clock.advance(120_000);
    await harness.work({ once: true });
    const mayHavePaid =
      receipts.length + unknownWrites.length > 0 || (run && (await harness.get(run.runId)).unknownWrites.length > 0);
    expect(paid.length).toBeLessThanOrEqual(Number(mayHavePaid ?? 0));
    expect((await ask(["A", 100])).receipts).toHaveLength(mayHavePaid ? 0 : 1);
  },
);

test("a worker that stalls until its run is cancelled can't take the name afterwards", async () => {
  const store = memoryStore();
  const stall = latch();
  const reserve = async (...given: [any, any, any]) => (await stall.wait(), store.ledger.reserve!(...given));
  const slow = bank({ store: { ...store, ledger: { ...store.ledger, reserve } } as any });
  const asked = slow.ask(["A", 100]);
  await stall.entered;
  const { harness, clock, paid } = slow.another({ store });
  await harness.cancel((await harness.runs.list())[0]!.runId);
  await clock.advance(0);
  stall.release(true);
  expect([(await asked).status, await harness.once.get(ORDER), paid]).toEqual(["cancelled", undefined, []]);
});

test("while the ledger is away nothing is paid, and afterwards it is paid once", async () => {
  const store = memoryStore();
  let failures = 12;
  const reserve = async (...given: [any, any, any]) => {
    const answer = await store.ledger.reserve!(...given);
    return failures-- > 0 ? Promise.reject(new Error("Reset")) : answer;
  };
  const { ask, skipAhead, paid } = bank({ store: { ...store, ledger: { ...store.ledger, reserve } } as any });
  expect([(await skipAhead(ask(["A", 100]))).status, paid]).toEqual(["accepted", ["A"]]);
});

test.each([
  ["a run", undefined, (harness: any, runId: string) => harness.erase(runId)],
  ["a thread", "t1", (harness: any) => harness.threads.erase("t1", { actor: "u1" })],
  ["a customer", "t1", (harness: any) => harness.erase({ actor: "u1" })],
])("erasing %s first closes what is still held", async (_, thread, erase) => {
  const store = memoryStore();
  const broken = { ...store, ledger: { ...store.ledger, settle: () => Promise.reject(new Error("Down")) } };
  const first = bank({ store: broken as any, refund: { run: () => Promise.reject(new ToolFailure("Declined")) } });
  const refunds = [{ order: "A", cents: 100, customer: "k1" }];
  const { runId } = await first.harness.run(first.flow, refunds, { actor: "u1", thread });
  await expect(erase(first.harness, runId)).rejects.toMatchObject({ code: "store_unavailable" });
  const { harness } = first.another({ store });
  expect([await erase(harness, runId), await harness.once.get(ORDER)]).toEqual([{ erased: 1, live: [] }, undefined]);
});

test("a store without reservations is refused at the start", () => {
  expect(() => bank({ store: { ...memoryStore(), ledger: undefined } as any })).toThrow(/keeps no reservations/);
});
