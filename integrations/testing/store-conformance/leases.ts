import assert from "node:assert/strict";
import type { Store } from "../../../persistence/ports/store.ts";
import { ALL, type Cases, commitOf, everyPage, runIds, T0, times, write } from "./fixtures.ts";

const leaseOf = (holder: string, afterMs: number) => ({ holder, untilMs: T0 + afterMs });

async function assertDueAfter(store: Store, afterMs: number): Promise<void> {
  assert.deepEqual(await store.due(T0 + afterMs - 0.25, ALL), []);
  assert.deepEqual(runIds(await store.due(T0 + afterMs, ALL)), ["r"]);
  assert.deepEqual(runIds(await store.due(2 * T0, ALL)), ["r"]);
}

export const leaseCases: Cases = {
  async "a run is due at its deadline or the end of its lease, whichever is first"(store) {
    await write(store, "r", 1, { lease: leaseOf("h", 10), deadlineAtMs: T0 + 20 });
    await assertDueAfter(store, 10);
    await write(store, "r", 2, { lease: leaseOf("h", 30), deadlineAtMs: T0 + 20.5 });
    await assertDueAfter(store, 20.5);
    await write(store, "r", 3, { lease: "keep" });
    await assertDueAfter(store, 30);
    await write(store, "r", 4, { deadlineAtMs: T0 + 40 });
    await assertDueAfter(store, 40);
    await write(store, "r", 5, { lease: "keep" });
    assert.deepEqual(await store.due(2 * T0, ALL), []);
  },

  async "a holder renews, hands over and releases its lease, and the due time follows"(store) {
    await write(store, "r", 1, { lease: leaseOf("a", 10), deadlineAtMs: T0 + 50 });
    assert.equal(await store.swapLease("r", "a", leaseOf("a", 20)), true);
    await assertDueAfter(store, 20);
    assert.equal(await store.swapLease("r", "a", leaseOf("b", 60)), true);
    assert.equal(await store.swapLease("r", "a", leaseOf("b", 70)), true, "a repeated claim must succeed");
    assert.deepEqual((await store.load("r"))?.lease, leaseOf("b", 70));
    await assertDueAfter(store, 50);
    assert.equal(await store.swapLease("r", "b", null), true);
    await assertDueAfter(store, 50);
    assert.deepEqual(await store.load("r"), {
      version: 1,
      record: "record 1",
      lease: null,
      ignored: 0,
      payloadsErased: false,
    });
  },

  async "renewals that are made together are each answered for themselves"(store) {
    await write(store, "r", 1, { lease: leaseOf("a", 10) });
    const renewals = [leaseOf("a", 20), leaseOf("b", 25), leaseOf("a", 30)];
    const answers = renewals.map((lease) => store.swapLease("r", lease.holder, lease));
    answers.push(store.swapLease("missing", "a", leaseOf("a", 20)));
    assert.deepEqual(await Promise.all(answers), [true, false, true, false]);
    await assertDueAfter(store, ((await store.load("r"))?.lease?.untilMs ?? 0) - T0);
  },

  async "nobody else can swap a lease, or one that isn't there"(store) {
    await write(store, "r", 1, { lease: leaseOf("a", 10) });
    assert.equal(await store.swapLease("r", "b", leaseOf("b", 20)), false);
    assert.equal(await store.swapLease("r", "b", null), false);
    await assertDueAfter(store, 10);
    assert.equal(await store.swapLease("r", "a", null), true);
    assert.equal(await store.swapLease("r", "a", leaseOf("a", 20)), false);
    assert.equal(await store.swapLease("r", "a", null), false);
    assert.deepEqual(await store.due(2 * T0, ALL), []);
  },

  async "of many claims to one lease, exactly one wins"(store) {
    await write(store, "r", 1, { lease: leaseOf("queue", 10) });
    const answers = await Promise.all(times(20, (at) => store.swapLease("r", "queue", leaseOf(`w${at}`, 20))));
    assert.equal(answers.filter(Boolean).length, 1);
    assert.equal((await store.load("r"))?.lease?.holder, `w${answers.indexOf(true)}`);
  },

  async "a commit that keeps the lease keeps its latest renewal"(store) {
    await write(store, "r", 1, { lease: leaseOf("a", 10) });
    await store.swapLease("r", "a", leaseOf("a", 25));
    await write(store, "r", 2, { lease: "keep", deadlineAtMs: T0 + 99 });
    assert.deepEqual((await store.load("r"))?.lease, leaseOf("a", 25));
    await assertDueAfter(store, 25);
  },

  async "a takeover conflicts with a lease that was renewed meanwhile"(store) {
    await write(store, "r", 1, { lease: leaseOf("a", 10) });
    await store.swapLease("r", "a", leaseOf("a", 20));
    const takeover = (afterMs: number) => ({ lease: leaseOf("b", 40), ifLeaseEndedByMs: T0 + afterMs });
    assert.equal(await store.commit(commitOf("r", 2, takeover(19))), "conflict");
    await write(store, "r", 2, takeover(20));
    await write(store, "r", 2, takeover(20));
    await write(store, "r", 3);
    await write(store, "r", 4, takeover(0));
  },

  async "due runs come longest overdue first, each once, however they are paged"(store) {
    const dueAt = (runId: string): number => 5 * 10 ** ((Number(runId.slice(1)) * 7) % 5);
    const ids = times(60, (at) => `r${at}`);
    await Promise.all(ids.map((id) => write(store, id, 1, { deadlineAtMs: dueAt(id) })));
    const expected = ids.filter((id) => dueAt(id) <= 5_000);
    for (const limit of [1, 7, 48, 100]) {
      const found = runIds(await everyPage(limit, (page) => store.due(5_000, page)));
      assert.deepEqual(found.toSorted(), expected.toSorted());
      assert.deepEqual(
        found.map(dueAt),
        expected.map(dueAt).toSorted((a, b) => a - b),
      );
    }
  },

  async "a cursor still works once its run is no longer due"(store) {
    for (const at of [1, 2, 3]) await write(store, `r${at}`, 1, { deadlineAtMs: T0 + at });
    const [first] = await store.due(T0 + 9, { limit: 1 });
    await write(store, "r1", 2);
    assert.deepEqual(runIds(await store.due(T0 + 9, { limit: 9, after: first?.cursor })), ["r2", "r3"]);
  },
};
