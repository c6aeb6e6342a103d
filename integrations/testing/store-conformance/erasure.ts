import assert from "node:assert/strict";
import type { Store } from "../../../persistence/ports/store.ts";
import { ALL, type Cases, commitOf, requestOf, runIds, T0, times, write } from "./fixtures.ts";

const OWNER = { tenant: "t", actor: "u" };

/** A run with something in every place where a store keeps anything. */
export async function writeFullRun(store: Store, runId: string, endedAtMs?: number): Promise<void> {
  await write(store, runId, 1, { listing: OWNER, payloads: [["a", "A"]], opened: [requestOf("q")] });
  await store.appendText(runId, "text");
  await store.note(runId, { events: "noted", payloads: [["b", "B"]], keep: false });
  const listing = { ...OWNER, status: endedAtMs === undefined ? "waiting" : "accepted", endedAtMs } as const;
  await write(store, runId, 2, { listing, deadlineAtMs: T0 });
}

export const erasureCases: Cases = {
  async "a live run is never erased"(store) {
    await writeFullRun(store, "r");
    assert.deepEqual([await store.erase("r", "payloads"), await store.erase("r", "run")], ["live", "live"]);
    assert.deepEqual({ ...(await store.payloads("r")) }, { a: "A", b: "B" });
    assert.deepEqual(await store.text("r", 0), ["text"]);
    assert.deepEqual([await store.ended("payloads", 2 * T0, 9), await store.ended("run", 2 * T0, 9)], [[], []]);
  },

  async "erasing payloads keeps the record and the log, and lets no payload or text back in"(store) {
    await writeFullRun(store, "r", T0);
    assert.deepEqual([await store.erase("r", "payloads"), await store.erase("r", "payloads")], ["erased", "erased"]);
    await store.note("r", { events: "late", payloads: [["c", "C"]], keep: true });
    await store.appendText("r", "late");
    assert.deepEqual(await store.load("r"), {
      version: 2,
      record: "record 2",
      lease: null,
      ignored: 2,
      payloadsErased: true,
    });
    assert.deepEqual(await store.events("r", 0), ["events 1", "noted", "events 2", "late"]);
    assert.deepEqual([{ ...(await store.payloads("r")) }, await store.text("r", 0)], [{}, []]);
    assert.deepEqual(runIds(await store.list(OWNER, ALL)), ["r"]);
    assert.deepEqual([await store.ended("payloads", T0, 9), await store.ended("run", T0, 9)], [[], ["r"]]);
  },

  async "erasing a run removes it from everywhere, and leaves others whole"(store) {
    for (const runId of ["r", "r1"]) await writeFullRun(store, runId, T0);
    assert.deepEqual([await store.erase("r", "run"), await store.erase("r", "run")], ["erased", "missing"]);
    assert.equal(await store.load("r"), undefined);
    assert.equal(await store.commit(commitOf("r", 2)), "missing");
    for (const rows of [store.list({}, ALL), store.list(OWNER, ALL), store.inbox({}, ALL), store.due(T0, ALL)]) {
      assert.deepEqual(runIds(await rows), ["r1"]);
    }
    assert.deepEqual([await store.ended("payloads", T0, 9), await store.ended("run", T0, 9)], [["r1"], ["r1"]]);
    assert.deepEqual({ ...(await store.payloads("r1")) }, { a: "A", b: "B" });
  },

  async "a store that can rewrite a log replaces the entries named, and no others"(store) {
    if (!store.rewriteLog) return;
    for (const runId of ["r", "r1"]) await writeFullRun(store, runId, T0);
    await store.rewriteLog("r", [
      [0, "first\0"],
      [2, "third"],
      [3, "beyond the end"],
    ]);
    await store.rewriteLog("missing", [[0, "nowhere"]]);
    assert.deepEqual(await store.events("r", 0), ["first\0", "noted", "third"]);
    assert.deepEqual(await store.events("r1", 0), ["events 1", "noted", "events 2"]);
    assert.equal(await store.load("missing"), undefined);
  },

  async "a store that can drop payloads removes those named, and no others"(store) {
    if (!store.dropPayloads) return;
    for (const runId of ["r", "r1"]) await writeFullRun(store, runId, T0);
    for (const runId of ["r", "missing"]) await store.dropPayloads(runId, ["a", "unknown"]);
    assert.deepEqual({ ...(await store.payloads("r")) }, { b: "B" });
    assert.deepEqual({ ...(await store.payloads("r1")) }, { a: "A", b: "B" });
    assert.equal(await store.load("missing"), undefined);
  },

  async "an erased run's id starts afresh"(store) {
    await writeFullRun(store, "r", T0);
    await store.erase("r", "payloads");
    await store.erase("r", "run");
    await write(store, "r", 1, { payloads: [["c", "C"]] });
    assert.deepEqual(await store.load("r"), {
      version: 1,
      record: "record 1",
      lease: null,
      ignored: 0,
      payloadsErased: false,
    });
    assert.deepEqual(
      [await store.events("r", 0), await store.text("r", 0), await store.inbox({ runId: "r" }, ALL)],
      [["events 1"], [], []],
    );
    assert.deepEqual({ ...(await store.payloads("r")) }, { c: "C" });
  },

  async "ended runs are found by the time of their end, up to a limit"(store) {
    await Promise.all(
      times(30, (at) => write(store, `r${at}`, 1, { listing: { status: "rejected", endedAtMs: T0 + at } })),
    );
    for (const part of ["payloads", "run"] as const) {
      assert.deepEqual((await store.ended(part, T0 + 2, 9)).toSorted(), ["r0", "r1", "r2"]);
      assert.equal(new Set(await store.ended(part, T0 + 99, 20)).size, 20);
      assert.deepEqual(await store.ended(part, T0 - 1, 9), []);
    }
  },
};
