import type { ProviderOptions } from "../base/model.ts";
import { dig } from "../base/json.ts";

// A router or a judge is sent the same data as the answer's model, so what the provider options say
// of storage, region, routing and identity must hold for it too. An option that Pawl doesn't know
// may be one of those, and is kept. Names are compared without case and underscores.

const namesIn = (list: string): Set<string> => new Set(list.toLowerCase().split(/\s+/));

/** These would join the answer's conversation, give the call tools, or shape its reply. */
const OF_THE_ANSWER = namesIn(
  `conversation previousResponseId previousInteractionId cachedContent container contextManagement
  instructions systemInstruction background cacheControl
  tools toolChoice toolConfig allowedTools parallelToolCalls disableParallelToolUse maxToolCalls
  mcpServers searchParameters webSearchOptions plugins
  prediction logitBias stop n responseFormat responseModalities modalities audio imageConfig grammar
  guidedJson guidedRegex guidedChoice guidedGrammar jsonSchema maxTokens maxCompletionTokens taskBudget`,
);

/** Another model may refuse these. */
const OF_THE_MODEL = namesIn(
  `thinking thinkingConfig reasoning reasoningConfig reasoningEffort reasoningSummary reasoningFormat
  reasoningMode reasoningContext forceReasoning effort textVerbosity verbosity include logprobs
  topLogprobs serviceTier speed anthropicBeta additionalModelRequestFields structuredOutputMode
  systemMessageMode promptCacheRetention fallbacks models`,
);

/** Claude refuses such a budget beside the forced tool with which some packages ask for JSON. */
function isThinkingBudget(name: string, value: unknown): boolean {
  return (name === "thinking" || name === "reasoningconfig") && dig(value, "type") === "enabled";
}

/** The share of an answer's provider options that a router's or a judge's call is sent. */
export function inheritedOptions(
  providerOptions: ProviderOptions | undefined,
  isSameModel: boolean,
): ProviderOptions | undefined {
  const isInherited = ([key, value]: [string, unknown]): boolean => {
    const name = key.replaceAll("_", "").toLowerCase();
    if (OF_THE_ANSWER.has(name) || isThinkingBudget(name, value)) return false;
    return isSameModel || !OF_THE_MODEL.has(name);
  };
  const inherited = Object.entries(providerOptions ?? {}).flatMap(([provider, options]) => {
    const kept = Object.entries(options ?? {}).filter(isInherited);
    return kept.length > 0 ? [[provider, Object.fromEntries(kept)] as const] : [];
  });
  return inherited.length > 0 ? Object.fromEntries(inherited) : undefined;
}
