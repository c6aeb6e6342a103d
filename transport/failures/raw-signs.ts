import { dig } from "../../base/json.ts";
import type { SpecUsage } from "../model-spec.ts";

// What the adapters leave out of a result, read from the raw body or chunk in OpenAI's two formats.

/** A refusal finishes with `stop`, like an answer. */
export function showsRefusal(raw: unknown): boolean {
  const choice = dig(raw, "choices", 0);
  if (dig(choice, "message", "refusal") || dig(choice, "delta", "refusal")) return true;
  const output = dig(raw, "output") ?? dig(raw, "response", "output");
  return Array.isArray(output) && output.some((item) => dig(item, "content", 0, "type") === "refusal");
}

/** A background response comes back at once, and would pass for an empty answer. */
export function showsPending(raw: unknown): boolean {
  const status = dig(raw, "status");
  return status === "queued" || status === "in_progress" || status === "cancelled";
}

/** OpenRouter follows a length stop with an error, which would make it look worth trying again. */
export function showsLengthStop(raw: unknown): boolean {
  return dig(raw, "choices", 0, "finish_reason") === "length";
}

/** The chunk with usage and no choices comes last. Snowflake gives no other sign that a stream is whole. */
export function isClosingChunk(raw: unknown): boolean {
  return dig(raw, "choices", "length") === 0 && Number(dig(raw, "usage", "completion_tokens")) > 0;
}

/** Usage in a body or chunk that the adapter gave up on, by the names of any of the APIs. */
export function usageIn(raw: unknown): SpecUsage | undefined {
  const usage = dig(raw, "usage") ?? dig(raw, "usageMetadata");
  if (!usage) return undefined;
  const sum = (names: string): { total: number } => ({
    total: names.split(" ").reduce((total, name) => total + (Number(dig(usage, name)) || 0), 0),
  });
  const cached = "cache_read_input_tokens cache_creation_input_tokens cacheReadInputTokens cacheWriteInputTokens";
  const isChat = dig(usage, "prompt_tokens") !== undefined;
  return {
    inputTokens: sum(isChat ? "prompt_tokens" : `input_tokens inputTokens promptTokenCount ${cached}`),
    outputTokens: sum(
      isChat ? "completion_tokens" : "output_tokens outputTokens candidatesTokenCount thoughtsTokenCount",
    ),
    raw: usage as SpecUsage["raw"],
  };
}
