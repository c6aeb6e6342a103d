import {
  type LanguageModel,
  type Message,
  type ModelRequest,
  type ProviderOptions,
  partsOf,
  type ToolResultPart,
} from "../base/model.ts";

// OpenAI and Gemini cache the start of a request by themselves. Anthropic does so only when it is asked.

function isMarked({ providerOptions }: { providerOptions?: ProviderOptions }): boolean {
  const { cacheControl, cache_control } = providerOptions?.anthropic ?? {};
  return cacheControl !== undefined || cache_control !== undefined;
}

function hasMarkedOutput({ output }: ToolResultPart): boolean {
  return isMarked(output as object) || (output.type === "content" && output.value.some(isMarked));
}

export function hasCacheMarks(messages: Message[]): boolean {
  const parts = messages.flatMap((message): (Message | ReturnType<typeof partsOf>[number])[] => [
    message,
    ...partsOf(message),
  ]);
  return parts.some((part) => isMarked(part) || ("output" in part && hasMarkedOutput(part)));
}

/**
 * The request's provider options, with Anthropic's cache turned on if a later request is likely to extend this one.
 * Writing to the cache costs a quarter more than plain input, so a request that no turn can follow goes without.
 *
 * The mark is on the request and not on its last message, from which it would have to move on each turn. Whoever sets
 * marks of their own gets no other: a request may have only four.
 */
export function withPromptCache(
  model: LanguageModel,
  request: ModelRequest,
  { hasOwnMarks, isInThread }: { hasOwnMarks: boolean; isInThread: boolean },
): ProviderOptions | undefined {
  const { providerOptions, tools, toolChoice } = request;
  const mayBeExtended = isInThread || (tools !== undefined && toolChoice !== "none");
  const isWanted =
    mayBeExtended && request.promptCache !== false && !hasOwnMarks && !isMarked(request) && !tools?.some(isMarked);
  if (!isWanted || !model.provider.startsWith("anthropic")) return providerOptions;
  return { ...providerOptions, anthropic: { ...providerOptions?.anthropic, cacheControl: { type: "ephemeral" } } };
}
