import { dig } from "../base/json.ts";
import type { ModelSettings } from "../base/model.ts";

// Provider options that let a call write more than `maxOutputTokens`. A package reads them under
// several keys, one of them any name that its user gave it, so every key is looked at.

/** What Anthropic's package allows when thinking is enabled without a budget. */
const DEFAULT_THINKING_TOKENS = 1_024;

function largest({ providerOptions }: ModelSettings, read: (options: unknown) => unknown[]): number {
  if (!providerOptions) return 0;
  const found = Object.values(providerOptions).flatMap(read);
  return Math.max(0, ...found.filter((tokens) => typeof tokens === "number"));
}

function budgetIn(thinking: unknown): unknown {
  return dig(thinking, "budgetTokens") ?? (dig(thinking, "type") === "enabled" && DEFAULT_THINKING_TOKENS);
}

/** The thinking that Anthropic's and Bedrock's packages allow on top of `maxOutputTokens`. */
export function thinkingTokens(settings: ModelSettings): number {
  return largest(settings, (options) => [dig(options, "thinking"), dig(options, "reasoningConfig")].map(budgetIn));
}

/** An output limit that OpenAI's packages send in place of `maxOutputTokens`, or 0. */
export function limitInOptions(settings: ModelSettings): number {
  const names = ["maxCompletionTokens", "max_completion_tokens", "max_tokens"];
  return largest(settings, (options) => names.map((name) => dig(options, name)));
}

/** The most that a call can write, for a credit hold. */
export function boundOutputTokens(settings: ModelSettings): number {
  return Math.max(settings.maxOutputTokens ?? 0, limitInOptions(settings)) + thinkingTokens(settings);
}
