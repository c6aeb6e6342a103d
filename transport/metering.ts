import type { Charge, Hold, Meter } from "../contract/meter.ts";
import type { TokenUsage } from "../contract/model.ts";

export type Metered<T> =
  { refused: "credit_refused" | "meter_unavailable" } | { refused?: undefined; outcome: T; charge: Charge };

/**
 * Runs `call` inside one hold, and knows nothing else about it. Retries happen in there, so they can't extend the hold.
 * The charge is handed back, not settled: it is first committed with the reply, so that a takeover can settle it too.
 */
export async function metered<T extends { usage: TokenUsage }>(
  meter: Meter,
  hold: Hold,
  call: () => Promise<T>,
): Promise<Metered<T>> {
  const { usage: _most, expiresAtMs: _expiry, ...attempt } = hold;
  try {
    if ((await meter.reserve(hold)) !== true) return { refused: "credit_refused" };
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
