import { dig } from "../base/json.ts";
import type { ModelRequest, TokenShares, TokenUsage } from "../base/model.ts";
import { sharesOf } from "../base/usage.ts";
import type { SpecUsage } from "./model-spec.ts";
import { BYTES_PER_TOKEN, estimateInputTokens } from "./token-estimate.ts";

export const NO_USAGE: TokenUsage = Object.freeze({ inputTokens: 0, outputTokens: 0, estimated: false });

/** The provider's figures where it gave any. Some say 0 when they don't know, so 0 counts only if it can be true. */
export function usageOf(reported: SpecUsage | undefined, request: ModelRequest, outputBytes: number): TokenUsage {
  const input = figure(reported?.inputTokens?.total);
  const visible = figure(reported?.outputTokens?.total);
  // Gemini and xAI leave reasoning out of the output, but count and bill it in the total.
  const output = input > 0 ? Math.max(visible, figure(reported?.raw?.total_tokens) - input) : visible;
  return {
    inputTokens: input || estimateInputTokens(request),
    outputTokens: output || Math.min(Math.ceil(outputBytes / BYTES_PER_TOKEN), request.maxOutputTokens ?? Infinity),
    estimated: input === 0 || (output === 0 && outputBytes > 0),
    ...(reported && reportedShares(reported, input, output, output - visible)),
  };
}

// Where the APIs put each share. Adapters drop some of them, and all are missing from a reply that one gave up on.
const pathsOf = (list: string): string[][] => list.split(/\s+/).map((path) => path.split("."));
const RAW_READS = pathsOf(`prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens
  cache_read_input_tokens cacheReadInputTokens cachedContentTokenCount`);
const RAW_WRITES = pathsOf(`prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens
  cache_creation_input_tokens cacheWriteInputTokens`);
const RAW_REASONING = pathsOf(`completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens
  output_tokens_details.thinking_tokens thoughtsTokenCount`);

function rawFigure(raw: unknown, paths: string[][]): number {
  return raw ? Math.max(...paths.map((path) => figure(dig(raw, ...path)))) : 0;
}

/** The AI SDK's usage has no field for these, so they come from Anthropic's or Bedrock's own. */
function hourLongWrites(raw: unknown): number {
  const details = dig(raw, "cacheDetails");
  if (!Array.isArray(details)) return figure(dig(raw, "cache_creation", "ephemeral_1h_input_tokens"));
  const hourLong = details.find((detail) => dig(detail, "ttl") === "1h");
  return figure(dig(hourLong, "inputTokens"));
}

/**
 * No share exceeds what it is part of, so a price can subtract them. OpenRouter counts the same tokens of Gemini's as
 * both read and written.
 */
function reportedShares(reported: SpecUsage, input: number, output: number, hiddenOutput: number): TokenShares {
  const { inputTokens, outputTokens, raw } = reported;
  const read = figure(inputTokens?.cacheRead) || rawFigure(raw, RAW_READS);
  const written = figure(inputTokens?.cacheWrite) || rawFigure(raw, RAW_WRITES);
  const reasoning = figure(outputTokens?.reasoning) || rawFigure(raw, RAW_REASONING) || hiddenOutput;
  const cacheReadTokens = Math.min(read, input);
  const cacheWriteTokens = Math.min(written, input - cacheReadTokens);
  return sharesOf({
    cacheReadTokens,
    cacheWriteTokens,
    cacheWrite1hTokens: Math.min(hourLongWrites(raw), cacheWriteTokens),
    reasoningTokens: Math.min(reasoning, output),
  });
}

function figure(value: unknown): number {
  return typeof value === "number" && Number.isFinite(value) && value > 0 ? Math.ceil(value) : 0;
}
