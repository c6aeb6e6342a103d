import assert from "node:assert/strict";
import type { Store } from "../../../persistence/ports/store.ts";
import type { ThreadRow, ThreadStore } from "../../../persistence/ports/threads.ts";
import { childIdOf, homeOf } from "../../../run/thread/ids.ts";
import { writeFullRun } from "./erasure.ts";
// biome-ignore format: a list of names
import {
  ALL, AWKWARD_NAMES, AWKWARD_TEXTS, type Cases, changeOf, commitOf, everyPage, keyOf, requestOf, runIds, T0,
  type ThreadChanges, times, turnOf, write,
} from "./fixtures.ts";

async function change(threads: ThreadStore, thread: string, version: number, changes?: ThreadChanges): Promise<void> {
  assert.equal(await threads.commit(changeOf(thread, version, changes)), "committed");
}

/** What `load` gives of a thread whose changes were all plain `changeOf`s. */
const atVersion = (version: number) => ({
  version: `v${version}`,
  head: `head ${version}`,
  entries: times(version, (at) => `entry ${at + 1}`),
});

const keysIn = (rows: ThreadRow[]): string[] => rows.map((row) => row.key);

const cases: Record<string, (threads: ThreadStore, store: Store) => Promise<void>> = {
  async "a thread's head is replaced, and its log is read from any entry on"(threads) {
    assert.equal(await threads.load(keyOf("a"), 0), undefined);
    await change(threads, "a", 1, { entries: [] });
    assert.deepEqual(await threads.load(keyOf("a"), 0), { version: "v1", head: "head 1", entries: [] });
    const many = times(9_000, String);
    await change(threads, "a", 2, { entries: many });
    await change(threads, "a", 3);
    for (const skip of [0, 1, 9_000, 9_001, 9_002]) {
      const entries = [...many, "entry 3"].slice(skip);
      assert.deepEqual(await threads.load(keyOf("a"), skip), { version: "v3", head: "head 3", entries });
    }
  },

  async "a thread changes only from the expected version, and a repeat writes nothing"(threads) {
    assert.equal(await threads.commit(changeOf("a", 2)), "conflict");
    assert.equal(await threads.load(keyOf("a"), 0), undefined);
    for (const version of [1, 1, 2, 2]) await change(threads, "a", version);
    for (const late of [changeOf("a", 1), changeOf("a", 2, { version: "rival" }), changeOf("a", 4)]) {
      assert.equal(await threads.commit(late), "conflict");
    }
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(2));
  },

  async "a thread's head, entries and version come back exactly"(threads, store) {
    for (const [at, text] of AWKWARD_TEXTS.entries()) {
      const stored = { version: text, head: text, entries: AWKWARD_TEXTS };
      await write(store, turnOf(`t${at}`, 1), 1, { thread: changeOf(`t${at}`, 1, stored) });
      assert.deepEqual(await threads.load(keyOf(`t${at}`), 0), stored);
      assert.equal((await threads.list({}, ALL)).find((row) => row.key === keyOf(`t${at}`))?.head, text);
      assert.equal(await threads.commit(changeOf(`t${at}`, 1)), "conflict");
      await change(threads, `t${at}`, 2, { expectedVersion: text });
    }
  },

  async "a commit writes its run and its thread, and its repeat writes neither"(threads, store) {
    const run = turnOf("a", 1);
    await write(store, run, 1, { thread: changeOf("a", 1), payloads: [["a", "A"]], opened: [requestOf("q")] });
    await write(store, run, 2, {
      thread: changeOf("a", 2),
      payloads: [["b", "B"]],
      closed: [requestOf("q")],
      opened: [requestOf("r")],
      dropsText: true,
      durable: true,
    });
    await change(threads, "a", 3);
    await write(store, run, 2, { thread: changeOf("a", 2) });
    await write(store, run, 3);
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(3));
    assert.deepEqual(await store.events(run, 0), ["events 1", "events 2", "events 3"]);
    assert.deepEqual({ ...(await store.payloads(run)) }, { a: "A", b: "B" });
    assert.deepEqual(
      (await store.inbox({ runId: run }, ALL)).map(({ id }) => id),
      ["r"],
    );
  },

  async "a commit whose thread has moved on writes nothing, and can be sent again"(threads, store) {
    const [first, second] = [turnOf("a", 1), turnOf("a", 2)];
    await write(store, first, 1, { thread: changeOf("a", 1) });
    const thread = changeOf("a", 1, { version: "rival" });
    for (const commit of [commitOf(first, 2), commitOf(second, 1)]) {
      const full = { ...commit, thread, opened: [requestOf("q")], deadlineAtMs: T0 };
      assert.equal(await store.commit({ ...full, payloads: [["a", "A"]] }), "thread_conflict");
    }
    assert.deepEqual([(await store.load(first))?.version, await store.load(second)], [1, undefined]);
    assert.deepEqual([await store.events(first, 0), { ...(await store.payloads(first)) }], [["events 1"], {}]);
    assert.deepEqual([await store.inbox({}, ALL), await store.due(T0, ALL)], [[], []]);
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(1));
    await write(store, first, 2, { thread: changeOf("a", 2) });
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(2));
  },

  async "a commit that its run refuses says so, and leaves the thread alone"(threads, store) {
    const run = turnOf("a", 1);
    await write(store, run, 1, { thread: changeOf("a", 1), lease: { holder: "h", untilMs: T0 + 1 } });
    for (const thread of [changeOf("a", 2), changeOf("a", 9)]) {
      assert.equal(await store.commit(commitOf(run, 3, { thread })), "conflict");
      assert.equal(await store.commit(commitOf(run, 2, { thread, ifLeaseEndedByMs: T0 })), "conflict");
      assert.equal(await store.commit(commitOf(turnOf("a", 2), 2, { thread })), "missing");
    }
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(1));
  },

  async "of the runs that race for a thread's version, one wins"(threads, store) {
    const rivals = times(20, (at) => {
      const thread = changeOf("a", 1, { version: `by ${at}`, head: `head ${at}`, entries: [`entry ${at}`] });
      return commitOf(turnOf("a", at), 1, { thread });
    });
    const answers = await Promise.all(rivals.map((commit) => store.commit(commit)));
    assert.deepEqual(answers.toSorted(), ["committed", ...times(19, () => "thread_conflict")]);
    const at = answers.indexOf("committed");
    const won = { version: `by ${at}`, head: `head ${at}`, entries: [`entry ${at}`] };
    assert.deepEqual(await threads.load(keyOf("a"), 0), won);
    assert.deepEqual(runIds(await store.list({}, ALL)), [turnOf("a", at)]);
  },

  async "threads are listed once each, by their last update, in pages"(threads) {
    const updatedAt = (at: number) => ({ listing: { updatedAtMs: T0 + Math.floor(at / 3) } });
    await Promise.all(times(60, (at) => change(threads, `t${at}`, 1, updatedAt(at))));
    await change(threads, "t7", 2, updatedAt(999));
    await change(threads, "t8", 2, updatedAt(8));
    const rows = await threads.list({}, ALL);
    const ticks = new Map(times(60, (at) => [keyOf(`t${at}`), at === 7 ? 333 : Math.floor(at / 3)]));
    assert.deepEqual(keysIn(rows).toSorted(), [...ticks.keys()].toSorted());
    assert.deepEqual(
      rows.map(({ key }) => ticks.get(key)),
      [...ticks.values()].toSorted((a, b) => b - a),
    );
    assert.deepEqual(keysIn(rows.filter(({ head }) => head === "head 2")), [keyOf("t7"), keyOf("t8")]);
    for (const limit of [1, 7]) assert.deepEqual(await everyPage(limit, (page) => threads.list({}, page)), rows);
  },

  async "threads are filtered by tenant and actor, as runs are"(threads) {
    const owners = [undefined, "t", "other"].flatMap((tenant) =>
      [undefined, "", "u"].map((actor) => ({ tenant, actor })),
    );
    for (const [at, owner] of owners.entries()) {
      await change(threads, `t${at}`, 1, { listing: { ...owner, updatedAtMs: T0 - at } });
    }
    for (const { tenant, actor } of [...owners, { tenant: "" }, { tenant: "", actor: "u" }, { actor: "nobody" }]) {
      const expected = owners.flatMap((owner, at) => {
        const isTenants = tenant === undefined || tenant === (owner.tenant ?? "");
        return isTenants && (actor === undefined || actor === owner.actor) ? [keyOf(`t${at}`)] : [];
      });
      assert.deepEqual(keysIn(await threads.list({ tenant, actor }, ALL)), expected);
    }
  },

  async "the names of a thread's owners are compared exactly"(threads) {
    for (const [at, name] of AWKWARD_NAMES.entries()) {
      await change(threads, `t${at}`, 1, { listing: { tenant: name, actor: name } });
    }
    for (const [at, name] of AWKWARD_NAMES.entries()) {
      for (const filter of [{ tenant: name }, { actor: name }]) {
        assert.deepEqual(keysIn(await threads.list(filter, ALL)), [keyOf(`t${at}`)]);
      }
    }
  },

  async "ended threads are found by their state and last update, up to a limit"(threads) {
    const found = async (byMs: number) =>
      [await threads.ended("payloads", byMs, 9), await threads.ended("run", byMs, 9)].map((keys) => keys.length);
    await change(threads, "a", 1, { listing: { state: "live" } });
    assert.deepEqual(await found(2 * T0), [0, 0]);
    await change(threads, "a", 2, { listing: { updatedAtMs: T0 + 5 } });
    assert.deepEqual([await found(T0 + 4), await found(T0 + 5)].flat(), [0, 0, 1, 1]);
    await change(threads, "a", 3, { listing: { updatedAtMs: T0 + 5, state: "expired" } });
    assert.deepEqual([await found(T0 + 5), await threads.ended("run", T0 + 5, 9)], [[0, 1], [keyOf("a")]]);
    await change(threads, "a", 4, { listing: { updatedAtMs: T0 + 6, state: "live" } });
    assert.deepEqual(await found(2 * T0), [0, 0]);
    await Promise.all(times(12, (at) => change(threads, `t${at}`, 1)));
    assert.deepEqual(await found(T0), [9, 9]);
  },

  async "a thread's runs are never among the ended, and are erased as others are"(threads, store) {
    const [run, bornEnded] = [turnOf("a", 1), turnOf("a", 2)];
    const ended = async () => [await store.ended("payloads", 2 * T0, 1), await store.ended("run", 2 * T0, 1)];
    await writeFullRun(store, run, T0);
    await write(store, bornEnded, 1, { thread: changeOf("a", 1), listing: { status: "rejected", endedAtMs: T0 } });
    await writeFullRun(store, "alone", T0 + 1);
    assert.deepEqual(await ended(), [["alone"], ["alone"]]);
    assert.equal((await store.load(run))?.payloadsErased, false);
    assert.equal(await store.erase(run, "payloads"), "erased");
    assert.deepEqual([(await store.load(run))?.payloadsErased, { ...(await store.payloads(run)) }], [true, {}]);
    assert.deepEqual(await ended(), [["alone"], ["alone"]]);
    assert.equal(await store.erase(run, "run"), "erased");
    assert.deepEqual(runIds(await store.list({}, ALL)).toSorted(), ["alone", bornEnded]);
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(1));
  },

  async "child runs are never among the ended, and write to the log of their home"(threads, store) {
    const root = "run_0123456789abcdef0123456789ab";
    for (const [at, parent] of [root, turnOf("a", 1)].entries()) {
      const child = childIdOf({ id: parent, salt: "" }, 1);
      const thread = { ...changeOf("a", 1), key: homeOf(child) ?? "" };
      await write(store, child, 1, { thread, listing: { status: "accepted", endedAtMs: T0 + at } });
      assert.deepEqual(await threads.load(thread.key, 0), atVersion(1));
    }
    await write(store, root, 1, {
      thread: { ...changeOf("a", 2), key: root },
      listing: { status: "failed", endedAtMs: T0 },
    });
    assert.equal((await threads.load(root, 0))?.version, "v2");
    for (const part of ["payloads", "run"] as const) assert.deepEqual(await store.ended(part, 2 * T0, 9), [root]);
  },

  async "a thread is erased only at its version, from everywhere, and without its runs"(threads, store) {
    const listing = { tenant: "t", actor: "u" };
    await change(threads, "b", 1, { listing });
    await write(store, turnOf("a", 1), 1, { thread: changeOf("a", 1, { listing }) });
    await change(threads, "a", 2, { listing });
    assert.equal(await threads.erase(keyOf("a"), "v1"), false);
    assert.deepEqual(await threads.load(keyOf("a"), 0), atVersion(2));
    assert.deepEqual([await threads.erase(keyOf("a"), "v2"), await threads.erase(keyOf("a"), "v2")], [true, false]);
    assert.equal(await threads.load(keyOf("a"), 0), undefined);
    for (const filter of [{}, listing, { tenant: "t" }, { actor: "u" }]) {
      assert.deepEqual(keysIn(await threads.list(filter, ALL)), [keyOf("b")]);
    }
    for (const part of ["payloads", "run"] as const) assert.deepEqual(await threads.ended(part, T0, 9), [keyOf("b")]);
    assert.equal(await store.commit(commitOf(turnOf("a", 1), 2, { thread: changeOf("a", 3) })), "thread_conflict");
    await change(threads, "a", 1);
    for (const thread of ["a", "b"]) assert.deepEqual(await threads.load(keyOf(thread), 0), atVersion(1));
  },
};

export const threadCases: Cases = Object.fromEntries(
  Object.entries(cases).map(([name, check]) => [name, async (store) => store.threads && check(store.threads, store)]),
);
