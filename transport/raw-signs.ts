import { dig, type SpecUsage } from "./model-spec.ts";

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

/** Usage in a body or chunk that the adapter gave up on. */
export function usageIn(raw: unknown): SpecUsage | undefined {
  const usage = dig(raw, "usage") as { prompt_tokens?: number; completion_tokens?: number } | undefined;
  return usage
    ? { inputTokens: { total: usage.prompt_tokens }, outputTokens: { total: usage.completion_tokens }, raw: usage }
    : undefined;
}
