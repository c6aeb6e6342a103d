import assert from "node:assert/strict";
import type { LedgerStore, Posting, StoreWithLedger } from "../../../persistence/ports/ledger.ts";
import type { Store } from "../../../persistence/ports/store.ts";
import { AWKWARD_NAMES, AWKWARD_TEXTS, type Cases, T0, times, write } from "./fixtures.ts";

type Ledger = Required<LedgerStore>;

/** Like the accounts of `once` and `cap`, it begins with a control character. */
const ACCOUNT = "\u001fcap:a";
const DAY_MS = 86_400_000;
const MUCH_LATER = T0 + 36_500 * DAY_MS;

const postingOf = (id: string, credits: number, atMs = T0, detail = ""): Posting => ({ id, credits, atMs, detail });

const heldIn = async (ledger: Ledger, nowMs = T0): Promise<number> => (await ledger.balance(ACCOUNT, nowMs)).held;

const rowsIn = (ledger: Ledger, nowMs = T0) => ledger.rows(ACCOUNT, nowMs, 100, Number.MAX_SAFE_INTEGER);

const CASES: Record<string, (ledger: Ledger, store: Store) => Promise<void>> = {
  async "a reservation needs no grant, and is taken whole, up to exactly the limit"(ledger) {
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("a", 60), 100), true);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("b", 41), 100), false);
    assert.equal(await heldIn(ledger), 60);
    // A refusal leaves nothing behind, so the same id can ask again.
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("b", 40), 100), true);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("c", 1), 100), false);
    assert.equal(await heldIn(ledger), 100);
  },

  async "the largest reservations are counted exactly"(ledger) {
    const most = 10 ** 15;
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("a", most - 1), most), true);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("b", 2), most), false);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("c", 1), most), true);
    assert.equal(await heldIn(ledger), most);
  },

  async "of reservations that race, exactly those that fit are taken"(ledger) {
    const answers = await Promise.all(times(40, (at) => ledger.reserve(ACCOUNT, postingOf(`r${at}`, 10), 55)));
    const winners = answers.flatMap((isTaken, at) => (isTaken ? [`r${at}`] : []));
    assert.equal(winners.length, 5);
    assert.deepEqual(new Set((await rowsIn(ledger)).map(({ id }) => id)), new Set(winners));
    assert.equal(await heldIn(ledger), 50);
  },

  async "a reservation or a settlement that is repeated counts once, even at the same time"(ledger) {
    const answers = await Promise.all(times(5, () => ledger.reserve(ACCOUNT, postingOf("a", 10), 10)));
    assert.deepEqual(answers, [true, true, true, true, true]);
    assert.equal(await heldIn(ledger), 10);
    await Promise.all(times(5, () => ledger.settle(ACCOUNT, postingOf("a", 10, T0, "done"))));
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("a", 10, T0, "started"), 10), true);
    assert.deepEqual(await rowsIn(ledger), [{ ...postingOf("a", 10, T0, "done"), number: 1, state: "held" }]);
    assert.equal(await heldIn(ledger), 10);
    await Promise.all(times(5, () => ledger.settle(ACCOUNT, postingOf("a", 0))));
    assert.equal(await heldIn(ledger), 0);
  },

  async "a reservation is kept, however long, until it is settled with no credits"(ledger) {
    for (const id of ["open", "settled"]) await ledger.reserve(ACCOUNT, postingOf(id, 1), 2);
    await ledger.settle(ACCOUNT, postingOf("settled", 1));
    const takeAnother = () => ledger.reserve(ACCOUNT, postingOf("next", 1, MUCH_LATER), 2);
    assert.equal(await takeAnother(), false);
    await ledger.settle(ACCOUNT, postingOf("settled", 0, MUCH_LATER));
    assert.equal(await takeAnother(), true);
    assert.deepEqual(
      (await rowsIn(ledger, MUCH_LATER)).map(({ id, state }) => `${id} ${state}`),
      ["next held", "settled released", "open held"],
    );
  },

  async "a reservation outlasts the erasure of its run"(ledger, store) {
    await write(store, "r", 1, { listing: { status: "accepted", endedAtMs: T0 } });
    await ledger.settle(ACCOUNT, postingOf("a", 1, T0, JSON.stringify({ runId: "r" })));
    assert.equal(await store.erase("r", "run"), "erased");
    assert.equal(await heldIn(ledger), 1);
  },

  async "a settled reservation counts until just before its expiry, and not at it"(ledger) {
    const endMs = T0 + DAY_MS;
    await ledger.reserve(ACCOUNT, postingOf("a", 10), 10);
    await ledger.settle(ACCOUNT, postingOf("a", 10), endMs);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("b", 10, endMs - 1), 10), false);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("b", 10, endMs), 10), true);
    assert.equal(await ledger.reserve(ACCOUNT, postingOf("a", 10, endMs), 100), false);
    assert.equal(await heldIn(ledger, endMs), 10);
  },

  async "a later settlement of a reservation replaces its expiry, or removes it"(ledger) {
    await ledger.settle(ACCOUNT, postingOf("moved", 1), T0 + 10);
    await ledger.settle(ACCOUNT, postingOf("kept", 2), T0 + 10);
    await ledger.settle(ACCOUNT, postingOf("moved", 1, T0 + 5), T0 + 20);
    await ledger.settle(ACCOUNT, postingOf("kept", 2, T0 + 5));
    assert.equal(await heldIn(ledger, T0 + 19), 3);
    assert.equal(await heldIn(ledger, MUCH_LATER), 2);
  },

  // A worker that has lost its run can still have a `reserve` on its way.
  async "a reservation that was freed can't be taken, even if it never was"(ledger) {
    await ledger.reserve(ACCOUNT, postingOf("taken", 1), 5);
    for (const id of ["taken", "late"]) {
      await ledger.settle(ACCOUNT, postingOf(id, 0));
      assert.equal(await ledger.reserve(ACCOUNT, postingOf(id, 1), 5), false);
    }
    assert.equal(await heldIn(ledger), 0);
  },

  // A write can turn out to have happened after an operator has ruled it out.
  async "a settlement holds its credits whatever became of the reservation, even beyond the limit"(ledger) {
    await ledger.settle(ACCOUNT, postingOf("freed", 0));
    await ledger.reserve(ACCOUNT, postingOf("other", 1), 1);
    for (const id of ["freed", "never taken"]) await ledger.settle(ACCOUNT, postingOf(id, 1));
    assert.equal(await heldIn(ledger, MUCH_LATER), 3);
  },

  async "reservations keep their accounts and ids apart, and their text exact"(ledger) {
    for (const name of AWKWARD_NAMES) assert.equal(await ledger.reserve(name, postingOf("a", 1), 1), true);
    for (const name of AWKWARD_NAMES) assert.equal((await ledger.balance(name, T0)).held, 1);
    for (const name of AWKWARD_NAMES) assert.equal(await ledger.reserve(name, postingOf("b", 1), 1), false);
    const postings = AWKWARD_NAMES.map((id, at) => postingOf(id, 1, T0, AWKWARD_TEXTS[at % AWKWARD_TEXTS.length]));
    for (const posting of postings) await ledger.reserve(ACCOUNT, posting, 100);
    const rows = postings.map((posting, at) => ({ ...posting, number: at + 1, state: "held" })).reverse();
    assert.deepEqual(await rowsIn(ledger), rows);
    assert.deepEqual(await ledger.rows(ACCOUNT, T0, 2, 5), rows.slice(-4, -2));
  },
};

export const reservationCases: Cases = Object.fromEntries(
  Object.entries(CASES).map(([name, check]): [string, Cases[string]] => [
    name,
    async (store) => {
      const { ledger } = store as Partial<StoreWithLedger>;
      if (!ledger?.reserve && !ledger?.settle) return;
      assert.ok(ledger.reserve && ledger.settle, "a ledger needs both `reserve` and `settle`, or neither");
      await check(ledger as Ledger, store);
    },
  ]),
);
