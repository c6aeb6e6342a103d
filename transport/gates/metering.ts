import type { TokenUsage } from "../../base/model.ts";
import type { Charge, Hold, Meter } from "./meter.ts";

/** "credit_held": the balance covers the call, once other calls have given back what they hold. */
export type HoldRefusal = "credit_refused" | "credit_held" | "meter_unavailable";

export type Metered<T> = { refused: HoldRefusal } | { refused?: undefined; outcome: T; charge: Charge };

/** What a hold comes to, and the least that a hold for the same request could. */
export interface HoldPrice {
  whole: number;
  least: number;
}

/** A meter may refuse for reasons of its own, whatever the balance. */
const MOST_TRIES = 3;

async function reserve(meter: Meter, hold: Hold, price: () => HoldPrice): Promise<HoldRefusal | undefined> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    if ((await meter.reserve(hold)) === true) return undefined;
    const balance = await meter.balance?.(hold.tenant ?? "");
    if (!balance) break;
    const { whole, least } = price();
    if (!(balance.available + balance.held >= least)) break;
    if (balance.held > 0 || balance.available < whole) return "credit_held";
    // The holds that stood in the way have closed since.
  }
  return "credit_refused";
}

/**
 * Runs `call` inside one hold, and knows nothing else about it. Retries happen in there, so they can't extend the hold.
 * The charge is handed back, not settled: it is first committed with the reply, so that a takeover can settle it too.
 */
export async function metered<T extends { usage: TokenUsage }>(
  meter: Meter,
  hold: Hold,
  price: () => HoldPrice,
  call: () => Promise<T>,
): Promise<Metered<T>> {
  const { usage: _most, expiresAtMs: _expiry, ...attempt } = hold;
  try {
    const refused = await reserve(meter, hold, price);
    if (refused) return { refused };
  } catch {
    // The hold may have been made, with only the answer lost. If this fails too, the hold expires.
    await meter.release(attempt).catch(() => {});
    return { refused: "meter_unavailable" };
  }
  const outcome = await call();
  return { outcome, charge: { ...attempt, usage: outcome.usage } };
}

export function settle(meter: Meter, { usage, ...attempt }: Charge): Promise<void> {
  return usage.inputTokens + usage.outputTokens === 0 ? meter.release(attempt) : meter.settle({ ...attempt, usage });
}
