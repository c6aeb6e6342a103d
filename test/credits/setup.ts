import { setTimeout } from "node:timers/promises";
import { createHarness, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

export const GRANT = 1_000_000;
export const ACME = { tenant: "acme" };
export const price = (usage) => usage.inputTokens + 3 * usage.outputTokens;
export const using = (inputTokens: number, outputTokens: number) => ({ usage: { inputTokens, outputTokens } });

export async function until(isSo: () => unknown): Promise<void> {
  while (!(await isSo())) await setTimeout(2);
}

export const counting = (more: object = {}) =>
  workflow({
    id: "count",
    input: z.string(),
    output: z.object({ count: z.int() }),
    prompt: (text) => text,
    ...more,
  });

// They cost 40 and 70.
export const WRONG = reply.json({ count: "many" }, using(10, 10));
export const RIGHT = reply.json({ count: 3 }, using(40, 10));

/** A stand-in for a process: once it has died, nothing that it asks of its `mortal` objects happens or is answered. */
export function life() {
  let die!: () => void;
  const state = { isDead: false };
  const death = new Promise<void>((resolve) => (die = () => ((state.isDead = true), resolve())));
  const never = () => new Promise<never>(() => {});
  const mortal = <T extends object>(target: T): T =>
    new Proxy(target, {
      get(_, name) {
        const value = target[name];
        if (typeof value !== "function" || name === "price") return value;
        return (...args) => (state.isDead ? never() : value.apply(target, args));
      },
    });
  return { state, death, mortal, die: () => (die(), never()) };
}

/** The same object, with some of its methods replaced. */
export const patched = <T extends object>(target: T, methods: Partial<T>): T =>
  new Proxy(target, { get: (_, name) => methods[name] ?? target[name]?.bind?.(target) ?? target[name] });

export async function billing(store, script, flow: any = counting(), grant = GRANT) {
  const clock = manualClock();
  const ledger = creditLedger(store, { price, clock });
  await ledger.grant("acme", grant, { id: "opening" });
  const model = scriptedModel(script);
  const holds: any[] = [];
  const meter = patched(ledger, { reserve: (hold) => (holds.push(hold), ledger.reserve(hold)) });
  const worker = (options: object = {}) =>
    createHarness({
      workflows: [flow],
      store,
      model,
      meter,
      clock,
      // Sits out each backoff.
      onEvent: ({ kind, to }) => kind === "transition" && to === "recoverable" && clock.advance({ seconds: 5 }),
      onError: () => {},
      ...options,
    });
  return {
    clock,
    ledger,
    meter,
    model,
    holds,
    flow,
    worker,
    run: (options?: object): Promise<any> => worker(options).run(flow, "Count", { ...ACME, key: "only" }),
    balance: () => ledger.balance("acme"),
    /** Oldest first. */
    attempts: async (): Promise<any[]> =>
      (await ledger.entries("acme")).filter(({ kind }) => kind === "attempt").reverse(),
  };
}
