import { expect, test } from "vitest";
import { AWKWARD_NAMES, T0, times } from "../../integrations/testing/store-conformance/fixtures.ts";
import { creditLedger } from "../../persistence/credits/index.ts";
import { memoryStore } from "../../persistence/memory/index.ts";
import { eachSharedStore, eachStore } from "../support/stores.ts";

const attempt = (id: string, inputTokens = 0, more = {}) => ({
  id,
  runId: "r",
  workflow: "w",
  tenant: "acme",
  provider: "p",
  model: "m",
  usage: { inputTokens, outputTokens: 0, estimated: false },
  expiresAtMs: T0 + 100,
  ...more,
});

async function funded(store, credits = 100, price = (usage) => usage.inputTokens) {
  const clock = { nowMs: T0, now: () => clock.nowMs };
  const ledger = creditLedger(store, { price, clock });
  await ledger.grant("acme", credits, { id: "g" });
  return { ledger, clock, balance: () => ledger.balance("acme") };
}

eachStore(
  (open) => {
    test("a hold is all or nothing, and settles to what was used", async () => {
      const { ledger, balance } = await funded(open());
      expect(await ledger.reserve(attempt("a", 60))).toBe(true);
      expect(await ledger.reserve(attempt("b", 41))).toBe(false);
      expect(await balance()).toEqual({ available: 40, held: 60 });
      await ledger.settle(attempt("a", 25));
      expect(await ledger.reserve(attempt("c", 75))).toBe(true);
      await ledger.release(attempt("c"));
      expect(await balance()).toEqual({ available: 75, held: 0 });
    });

    test("repeats change nothing, and a closed attempt can't be held again", async () => {
      const { ledger, balance } = await funded(open());
      await ledger.grant("acme", 100, { id: "g" });
      await expect(ledger.grant("acme", 101, { id: "g" })).rejects.toMatchObject({ code: "key_conflict" });
      expect([await ledger.reserve(attempt("g", 60)), await ledger.reserve(attempt("g", 60))]).toEqual([true, true]);
      await Promise.all([ledger.settle(attempt("g", 10)), ledger.settle(attempt("g", 10))]);
      await ledger.settle(attempt("g", 99));
      await ledger.release(attempt("g"));
      await ledger.release(attempt("unknown"));
      expect(await ledger.reserve(attempt("g", 1))).toBe(false);
      expect(await balance()).toEqual({ available: 90, held: 0 });
      expect(await ledger.entries("acme")).toHaveLength(2);
    });

    test("a hold expires by itself, and its late settlement is charged once and in full", async () => {
      const { ledger, clock, balance } = await funded(open());
      await ledger.reserve(attempt("dead", 100));
      clock.nowMs += 99;
      await ledger.reserve(attempt("dead", 100, { expiresAtMs: T0 + 999 }));
      expect(await balance()).toEqual({ available: 0, held: 100 });
      clock.nowMs += 1;
      expect(await ledger.reserve(attempt("next", 90, { expiresAtMs: T0 + 999 }))).toBe(true);
      for (const _ of [1, 2]) await ledger.settle(attempt("dead", 130));
      expect(await balance()).toEqual({ available: -120, held: 90 });
      expect(await ledger.reserve(attempt("more", 1))).toBe(false);
    });

    test("entries show each grant and attempt once, newest first, in pages", async () => {
      const { ledger, clock } = await funded(open());
      for (const id of ["charged", "released", "expired"]) await ledger.reserve(attempt(id, 20));
      await ledger.reserve(attempt("held", 20, { expiresAtMs: T0 + 999 }));
      await ledger.release(attempt("released"));
      clock.nowMs += 100;
      await ledger.settle(attempt("charged", 0, { usage: { inputTokens: 7, outputTokens: 2, estimated: true } }));
      const first = await ledger.entries("acme", { limit: 3 });
      const second = await ledger.entries("acme", { limit: 3, after: first[2].cursor });
      expect([...first, ...second]).toMatchObject([
        { id: "held", state: "held", credits: 20, estimated: false },
        { id: "expired", state: "expired", credits: 0 },
        { id: "released", state: "released", credits: 0 },
        { kind: "attempt", state: "charged", credits: 7, estimated: true, runId: "r", model: "m", outputTokens: 2 },
        { kind: "grant", id: "g", credits: 100, at: new Date(T0).toISOString() },
      ]);
      expect(await ledger.entries("acme", { after: second[1].cursor })).toEqual([]);
    });

    test('every name has its own account, and a run without a tenant uses ""', async () => {
      const { ledger } = await funded(open());
      const names = ["", ...AWKWARD_NAMES];
      await Promise.all(names.map((name, at) => ledger.grant(name, at + 1, { id: name || "g" })));
      await ledger.reserve(attempt("a", 1, { tenant: undefined }));
      expect(await ledger.balance("")).toEqual({ available: 0, held: 1 });
      for (const [at, name] of AWKWARD_NAMES.entries()) {
        expect(await ledger.entries(name)).toMatchObject([{ id: name, credits: at + 2 }]);
      }
      expect([await ledger.balance("nobody"), await ledger.entries("nobody")]).toEqual([{ available: 0, held: 0 }, []]);
    });

    test("the largest balances are exact, and can't be exceeded", async () => {
      const most = Number.MAX_SAFE_INTEGER;
      const { ledger, balance } = await funded(open(), most);
      await ledger.reserve(attempt("a", most - 2));
      await expect(ledger.grant("acme", 1, { id: "more" })).rejects.toMatchObject({ code: "limit_exceeded" });
      expect(await balance()).toEqual({ available: 2, held: most - 2 });
      for (const id of ["a", "b"]) await ledger.settle(attempt(id, most));
      await expect(ledger.settle(attempt("c", 1))).rejects.toMatchObject({ code: "limit_exceeded" });
      expect(await balance()).toEqual({ available: -most, held: 0 });
    });

    test("of 20 reservers with credit for five, five succeed", async () => {
      const { ledger, balance } = await funded(open(), 59);
      expect(
        (await Promise.all(times(20, (at) => ledger.reserve(attempt(`a${at}`, 10))))).filter(Boolean),
      ).toHaveLength(5);
      expect(await balance()).toEqual({ available: 9, held: 50 });
    });
  },
  ["memory", "sqlite", "redis", "cluster"],
);

eachSharedStore(({ fresh, open }) => {
  test("20 reservers with a connection each share credit for five", async () => {
    const description = fresh();
    const workers = await Promise.all(times(20, () => funded(open(description), 50)));
    const answers = await Promise.all(workers.map(({ ledger }, at) => ledger.reserve(attempt(`a${at}`, 10))));
    expect(answers.filter(Boolean)).toHaveLength(5);
    expect(await workers[0].balance()).toEqual({ available: 0, held: 50 });
  });
});

test("prices round up, but not for the noise of floating point", async () => {
  const { ledger } = await funded(memoryStore(), 0, (usage) => usage.inputTokens * 1.1);
  const prices = [0, 1e-30, 1, 100, 101].map((tokens) => ledger.price(attempt("a", tokens).usage, attempt("a")));
  expect(prices).toEqual([0, 1, 2, 110, 112]);
});

test.each([Number.NaN, -0.5, Infinity, 2 ** 53, "5", undefined])("%o is neither a price nor a grant", async (bad) => {
  const { ledger, balance } = await funded(memoryStore(), 100, () => bad);
  for (const call of [
    () => ledger.reserve(attempt("a")),
    () => ledger.settle(attempt("a")),
    () => ledger.grant("acme", bad, { id: "x" }),
  ]) {
    await expect(call()).rejects.toMatchObject({ code: "invalid_argument" });
  }
  expect(await balance()).toEqual({ available: 100, held: 0 });
});

test("misuse is named", async () => {
  const { ledger } = await funded(memoryStore());
  await expect(ledger.grant("acme", 1.5, { id: "x" })).rejects.toThrow(/whole number/);
  await expect(ledger.grant("acme", 1)).rejects.toThrow(/needs an id/);
  await expect(ledger.balance(undefined)).rejects.toThrow(/tenant must be a string/);
  await expect(ledger.entries("acme", { after: "x" })).rejects.toThrow(/cursor/);
  await expect(ledger.entries("acme", { limit: -1 })).rejects.toThrow(/limit/);
  expect(() => creditLedger(memoryStore(), {})).toThrow(/needs a price/);
  expect(() => creditLedger({ ...memoryStore(), ledger: undefined }, { price: () => 1 })).toThrow(
    /store with a ledger/,
  );
});
