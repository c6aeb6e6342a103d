import type { TokenUsage } from "../../base/model.ts";

/**
 * US dollars for a million tokens, which is also millionths of a dollar for one. A tier's price is for the whole
 * call, once its input is more than `start` tokens.
 */
export type Rate = number | { base: number; tiers: readonly { start: number; price: number }[] };

export interface Rates {
  input: Rate;
  output: Rate;
  /** Default: `input`. */
  cacheRead?: Rate;
  /** Default: `input`. */
  cacheWrite?: Rate;
  /** Default: `cacheWrite`. */
  cacheWrite1h?: Rate;
  /** Default: `output`. */
  reasoning?: Rate;
  /** US dollars for a thousand calls, on top of their tokens. */
  calls?: number;
}

function rateAt(rate: Rate, inputTokens: number): number {
  if (typeof rate === "number") return rate;
  // Prices only rise from tier to tier, so the order of the tiers doesn't matter.
  return Math.max(rate.base, ...rate.tiers.map(({ start, price }) => (inputTokens > start ? price : 0)));
}

/** In whole millionths of a dollar, rounded up. */
export function costAt(rates: Rates, usage: TokenUsage): number {
  const { input, output, cacheRead = input, cacheWrite = input, cacheWrite1h = cacheWrite, reasoning = output } = rates;
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
  const { cacheWrite1hTokens = 0, reasoningTokens = 0 } = usage;
  const lines: [tokens: number, rate: Rate][] = [
    [inputTokens - cacheReadTokens - cacheWriteTokens, input],
    [cacheReadTokens, cacheRead],
    [cacheWriteTokens - cacheWrite1hTokens, cacheWrite],
    [cacheWrite1hTokens, cacheWrite1h],
    [outputTokens - reasoningTokens, output],
    [reasoningTokens, reasoning],
  ];
  const fee = (rates.calls ?? 0) * 1_000;
  const cost = lines.reduce((sum, [tokens, rate]) => sum + tokens * rateAt(rate, inputTokens), fee);
  // 100 tokens at 1.1 come to 110.00000000000001, and that is no reason to charge 111.
  return Math.ceil(Number(cost.toFixed(6)));
}
