import type { TokenShares, TokenUsage } from "../../base/model.ts";

/**
 * The dearest way in which a call can use up to so many tokens, and its cost.
 *
 * The provider decides afterwards which tokens were cached or spent on reasoning, and only the price knows which kind
 * is dearest. Where each kind has a rate, no mix costs more than the dearest kind alone, so it is enough to try each
 * kind of input with each kind of output. A tier is covered too, since it depends only on the totals.
 *
 * The one-hour cache is tried even if the request doesn't ask for it, because middleware on the model may.
 */
export function dearest(most: TokenUsage, costOf: (usage: TokenUsage) => number): { usage: TokenUsage; cost: number } {
  const { inputTokens, outputTokens } = most;
  const inputs: TokenShares[] = [
    {},
    { cacheWriteTokens: inputTokens },
    { cacheWriteTokens: inputTokens, cacheWrite1hTokens: inputTokens },
    { cacheReadTokens: inputTokens },
  ];
  const outputs: TokenShares[] = [{}, { reasoningTokens: outputTokens }];
  let found = { usage: most, cost: -1 };
  for (const output of outputs) {
    for (const input of inputs) {
      const usage = { ...most, ...input, ...output };
      const cost = costOf(usage);
      if (cost > found.cost) found = { usage, cost };
    }
  }
  return found;
}
