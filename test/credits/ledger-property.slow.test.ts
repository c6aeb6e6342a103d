import fc from "fast-check";
import { expect, test } from "vitest";
import { creditLedger } from "../../persistence/credits/index.ts";
import { eachStore } from "../support/stores.ts";

const step = fc.record({
  kind: fc.constantFrom("grant", "reserve", "reserve", "settle", "release", "wait"),
  id: fc.constantFrom("a", "b", "c", "d", "e", "f", "g", "h"),
  amount: fc.nat(60),
  holdMs: fc.integer({ min: 1, max: 100 }),
});

const sum = (numbers: Iterable<number>) => [...numbers].reduce((total, each) => total + each, 0);

/** Keeps no running totals: every figure is worked out afresh from what happened. */
function oracle() {
  const grants = new Map<string, number>();
  const charges = new Map<string, number>();
  const holds = new Map<string, { amount: number; endsAtMs: number }>();
  const self = {
    nowMs: 0,
    grants,
    charges,
    holds,
    isHeld: (id: string) => !charges.has(id) && (holds.get(id)?.endsAtMs ?? 0) > self.nowMs,
    balance() {
      const held = sum([...holds].filter(([id]) => self.isHeld(id)).map(([, hold]) => hold.amount));
      return { available: sum(grants.values()) - held - sum(charges.values()), held };
    },
  };
  return self;
}

eachStore(
  (open) => {
    test("in any order of calls, grants equal available plus held plus charges", async () => {
      const store = open();
      let accounts = 0;
      const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 40 }), async (steps) => {
        const tenant = `t${accounts++}`;
        const truth = oracle();
        const ledger = creditLedger(store, { price: (usage) => usage.inputTokens, clock: { now: () => truth.nowMs } });
        for (const { kind, id, amount, holdMs } of steps) {
          const usage = { inputTokens: amount, outputTokens: 0, estimated: false };
          const attempt = { id, tenant, runId: "r", workflow: "w", provider: "p", model: "m", usage };
          if (kind === "wait") truth.nowMs += amount;
          if (kind === "grant") {
            if (!truth.grants.has(id)) truth.grants.set(id, amount * 3);
            await ledger.grant(tenant, truth.grants.get(id)!, { id });
          }
          if (kind === "reserve") {
            const isNew = !truth.holds.has(id) && !truth.charges.has(id);
            if (isNew && amount <= truth.balance().available)
              truth.holds.set(id, { amount, endsAtMs: truth.nowMs + holdMs });
            expect(await ledger.reserve({ ...attempt, expiresAtMs: truth.nowMs + holdMs })).toBe(truth.isHeld(id));
          }
          if (kind === "settle") {
            if (!truth.charges.has(id)) truth.charges.set(id, amount);
            await ledger.settle(attempt);
          }
          if (kind === "release") {
            if (truth.holds.has(id)) truth.holds.set(id, { amount: 0, endsAtMs: 0 });
            await ledger.release(attempt);
          }
          if (kind !== "wait") expect(await ledger.balance(tenant)).toEqual(truth.balance());
        }

        const entries = await ledger.entries(tenant);
        const total = (state?: string) =>
          sum(entries.filter((entry) => entry.state === state).map((entry) => entry.credits));
        const { available, held } = await ledger.balance(tenant);
        expect([total(undefined), total("held")]).toEqual([available + held + total("charged"), held]);
        expect(entries).toHaveLength(
          truth.grants.size + new Set([...truth.holds.keys(), ...truth.charges.keys()]).size,
        );
      });
      await fc.assert(property, { seed: 7, numRuns: 25 });
    });
  },
  ["memory", "sqlite", "redis", "cluster"],
);
