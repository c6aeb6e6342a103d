import { isObject } from "../../base/json.ts";
import type { Message } from "../../base/model.ts";

// A chat's input is a list of messages, or an object that has one as `messages`. Only what is new is stored with a run.
// Its workflow is given the thread's earlier words in front of that.

/** Marks the schema of a chat's messages. */
export const CHAT_INPUT = Symbol.for("pawl.chatInput");

export function isChatSchema(schema: unknown): boolean {
  const { shape } = schema as { shape?: { messages?: unknown } };
  return [schema, shape?.messages].some((each) => (each as Record<symbol, unknown> | undefined)?.[CHAT_INPUT] === true);
}

export function messagesInInput(input: unknown): Message[] | undefined {
  const messages = isObject(input) ? input.messages : input;
  return Array.isArray(messages) ? messages : undefined;
}

export function withEarlierWords(input: unknown, earlier: Message[]): unknown {
  const own = messagesInInput(input);
  if (!own) return input;
  return own === input ? earlier.concat(own) : { ...(input as object), messages: earlier.concat(own) };
}

/** A prompt's leading system messages, and the rest. The first belong to one request, and never join a thread. */
export function splitPreamble(prompt: Message[]): [preamble: Message[], rest: Message[]] {
  const at = prompt.findIndex(({ role }) => role !== "system");
  return at === -1 ? [prompt, []] : [prompt.slice(0, at), prompt.slice(at)];
}
