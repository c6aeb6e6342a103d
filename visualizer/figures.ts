// Amounts in words, the same on the page and in the terminal.

import type { TokenUsage } from "../base/model.ts";

export const figure = (amount: number): string => amount.toLocaleString("en-US");

export const plural = (amount: number, noun: string): string => `${figure(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** What a total includes, in brackets. */
function including(shares: Record<string, number | undefined>): string {
  const named = Object.entries(shares).flatMap(([name, tokens]) => (tokens ? `${figure(tokens)} ${name}` : []));
  return named.length > 0 ? ` (${named.join(", ")})` : "";
}

export function tokensText(usage: Partial<TokenUsage>): string {
  const { inputTokens = 0, outputTokens = 0, estimated } = usage;
  const cached = including({ "from cache": usage.cacheReadTokens, "to cache": usage.cacheWriteTokens });
  const reasoning = including({ reasoning: usage.reasoningTokens });
  return `${estimated ? "about " : ""}${figure(inputTokens)} tokens in${cached}, ${figure(outputTokens)} out${reasoning}`;
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1_000 });

export function duration(spanMs: number): string {
  const [unit, unitMs] = UNITS.find(([, size]) => spanMs >= size) ?? ["ms", 1];
  return `${Number((spanMs / unitMs).toFixed(1))} ${unit}`;
}
