import type { RunView } from "pawl";
import type { AttemptEntry } from "pawl/credits";
import type { Effect, OrderEffect } from "./effects.ts";
import { CALL_PRICE, isIdempotent, isRefused, tenantOf } from "./shop.ts";

/** What the store says once the faults are over. */
export interface Books {
  /** By order. Undefined: the run was acknowledged, and is gone. */
  runs: (RunView | undefined)[];
  accounts: { tenant: string; granted: number; available: number; held: number; attempts: AttemptEntry[] }[];
}

function grouped<T, K>(items: T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

function* writeFaults(order: number, run: RunView, effects: Effect[]): Generator<string> {
  const keys = effects.flatMap((effect) => (effect.kind === "write" ? [effect.key] : []));
  const payments = isIdempotent(order) ? new Set(keys).size : keys.length;
  if (payments > 1) yield `was paid ${payments} times`;
  if (payments > 0 && isRefused(order)) yield "was paid, though the manager refused";
  if (payments !== run.receipts.length) yield `has ${run.receipts.length} receipts for ${payments} payments`;
  if (payments === 0 && !isRefused(order) && run.usage.toolCalls < 2) yield "was approved and never paid";
}

function* chargeFaults(run: RunView, effects: Effect[], attempts: AttemptEntry[]): Generator<string> {
  const calls = effects.filter(({ kind }) => kind === "model").length;
  const exact = attempts.filter(({ state, estimated }) => state === "charged" && !estimated);
  if (calls > run.usage.modelCalls) yield `made ${calls} model calls and counted ${run.usage.modelCalls}`;
  if (calls > attempts.length) yield `made ${calls} model calls with ${attempts.length} holds`;
  if (exact.length > calls) yield `was charged for ${exact.length} replies to ${calls} model calls`;
  if (exact.length < 2) yield `used two replies and was charged for ${exact.length}`;
  if (exact.some(({ credits }) => credits !== CALL_PRICE)) yield "was charged a wrong amount";
  if (new Set(attempts.map(({ id }) => id)).size < attempts.length) yield "has two entries for one attempt";
}

/** Holds the store's account of things against the log of effects. No sentence means that all is well. */
export function judge({ runs, accounts }: Books, log: Effect[]): string[] {
  const effectsOf = grouped(
    log.filter((effect): effect is OrderEffect => "order" in effect),
    ({ order }) => order,
  );
  const attemptsOf = new Map(accounts.map(({ tenant, attempts }) => [tenant, grouped(attempts, ({ runId }) => runId)]));
  const runFaults = runs.flatMap((run, order) => {
    if (!run) return [`Order ${order} was acknowledged and is lost.`];
    const effects = effectsOf.get(order) ?? [];
    const faults = [
      ...(run.status === "accepted" ? [] : [`is ${run.status}${"reason" in run ? ` (${run.reason.code})` : ""}`]),
      ...writeFaults(order, run, effects),
      ...chargeFaults(run, effects, attemptsOf.get(tenantOf(order))?.get(run.runId) ?? []),
    ];
    return faults.map((fault) => `Order ${order} (${run.runId}) ${fault}.`);
  });
  const accountFaults = accounts.flatMap(({ tenant, granted, available, held, attempts }) => {
    const charged = attempts.reduce((sum, { state, credits }) => sum + (state === "charged" ? credits : 0), 0);
    const isBalanced = held === 0 && available === granted - charged;
    return isBalanced
      ? []
      : [`${tenant} was granted ${granted}, charged ${charged}, has ${available} and ${held} held.`];
  });
  return [...runFaults, ...accountFaults];
}
