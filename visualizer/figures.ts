// Amounts in words, the same on the page and in the terminal.

import type { TokenUsage } from "../base/model.ts";
import type { Usage } from "../run/result.ts";
import type { Pricing } from "../runtime/pricing.ts";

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
  return `${estimated ? "about " : ""}${plural(inputTokens, "token")} in${cached}, ${figure(outputTokens)} out${reasoning}`;
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1_000 });

export function duration(spanMs: number): string {
  const [unit, unitMs] = UNITS.find(([, size]) => spanMs >= size) ?? ["ms", 1];
  return `${Number((spanMs / unitMs).toFixed(1))} ${unit}`;
}

export type CostUnit = Pricing["unit"] | undefined;

/** Dollars are exact, so that the calls of a run add up to its total. */
export function costText(cost: number, unit: CostUnit): string {
  if (!unit) return plural(cost, "credit");
  return `$${(cost / 1e6).toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 6 })}`;
}

export function usageText(usage: Usage, unit: CostUnit): string {
  const { modelCalls, toolCalls, cost, activeMs } = usage;
  return [
    plural(modelCalls, "model call"),
    toolCalls > 0 && plural(toolCalls, "tool call"),
    modelCalls > 0 && tokensText(usage),
    cost > 0 && costText(cost, unit),
    duration(activeMs),
  ]
    .filter(Boolean)
    .join(" · ");
}

export function clipped(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
