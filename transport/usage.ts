import type { ModelRequest, TokenUsage } from "../base/model.ts";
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
  };
}

function figure(value: unknown): number {
  return typeof value === "number" && Number.isFinite(value) && value > 0 ? Math.ceil(value) : 0;
}
