import { type Message, type ModelReply, type ProviderOptions, textOf, toolCallsOf } from "../../base/model.ts";
import { withoutThinking } from "../../base/reasoning.ts";
import { assistantMessage } from "./replies.ts";
import { unbind } from "./unbinding.ts";

// A reply is stored as it came, because a provider wants all of it back on the next turn. Not all
// of its text is the answer, so whoever reads an answer does so through this file.

/** OpenAI's models say what they are about to do in messages of their own. The key varies: `azure`, say. */
export function isCommentary(labels: ProviderOptions | undefined): boolean {
  return labels !== undefined && Object.values(labels).some((label) => label?.phase === "commentary");
}

function withoutCommentary({ content }: ModelReply): ModelReply {
  return { content: content.filter((part) => !isCommentary(part.providerOptions)) };
}

/** Claude says "Let me search." before a tool that its provider runs. As with any tool, the answer comes after it. */
function afterProviderCalls({ content }: ModelReply): ModelReply {
  const lastText = content.findLastIndex((part) => part.type === "text" && part.text.trim() !== "");
  const lastCall = content.findLastIndex(
    (part, at) => at < lastText && part.type === "tool-call" && part.providerExecuted,
  );
  return { content: content.slice(lastCall + 1) };
}

/** The text of a reply, without commentary and reasoning. */
export function answerOf(reply: ModelReply): string {
  return withoutThinking(textOf(afterProviderCalls(withoutCommentary(reply))));
}

/** What a reader of the stream is left with. Beside tool calls, commentary is all that a model says. */
export function shownTextOf(reply: ModelReply): string {
  return toolCallsOf(reply).length > 0 || reply.paused ? withoutThinking(textOf(reply)) : answerOf(reply);
}

/** The reasoning that the provider gave apart from the text, with a blank line between its blocks. */
export function reasoningOf({ content }: ModelReply): string {
  return content.flatMap((part) => (part.type === "reasoning" && part.text ? part.text : [])).join("\n\n");
}

/** An accepted reply, for a later run's prompt. */
export function acceptedMessages(reply: ModelReply): Message[] {
  const text = answerOf(reply);
  // A turn with the provider's tools stays whole, since a later question may be about what they found.
  if (text === textOf(afterProviderCalls(reply)) && textOf(withoutCommentary(reply)) === textOf(reply))
    return [assistantMessage(reply)];
  const rest = reply.content.filter((part) => part.type !== "text");
  // Item ids and signatures stand for the text as it was, and would bring it back or be refused.
  return unbind([assistantMessage({ content: [...rest, { type: "text", text }] })], "start");
}
