import type { TokenShares, TokenUsage } from "./model.ts";

/** The stored log lists them in this order, so a new one goes last. */
export const TOKEN_SHARES = [
  "cacheReadTokens",
  "cacheWriteTokens",
  "reasoningTokens",
  "cacheWrite1hTokens",
] as const satisfies (keyof TokenShares)[];

/** The shares of some usages together. One that is zero is left out, so that it takes no room in a store. */
export function sharesOf(...usages: TokenShares[]): TokenShares {
  const shares: TokenShares = {};
  for (const usage of usages) {
    for (const name of TOKEN_SHARES) if (usage[name]) shares[name] = (shares[name] ?? 0) + usage[name];
  }
  return shares;
}

export function addUsage(total: TokenUsage, more: TokenUsage): TokenUsage {
  return {
    inputTokens: total.inputTokens + more.inputTokens,
    outputTokens: total.outputTokens + more.outputTokens,
    estimated: total.estimated || more.estimated,
    ...sharesOf(total, more),
  };
}
