/// <reference lib="es2024.string" />

import type { Message, ToolOutput } from "../../base/model.ts";
import { isPlainObject } from "../../base/options.ts";

// Providers refuse some things that a prompt or a tool can easily produce. Past requests are read back through this
// file, so it is part of the format.

const NO_OUTPUT = "(no output)";

/** With U+FFFD for each half of a surrogate pair, such as `slice` leaves of an emoji. It is not valid UTF-8. */
export function wellFormed<T>(value: T): T {
  if (typeof value === "string") return value.toWellFormed() as T;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [key.toWellFormed(), wellFormed(member)]),
  ) as T;
}

function withoutEmptyText(output: ToolOutput): ToolOutput {
  if (output.type === "text" || output.type === "error-text")
    return output.value.trim() === "" ? { ...output, value: NO_OUTPUT } : output;
  if (output.type !== "content") return output;
  const value = output.value.filter((item) => item.type !== "text" || item.text.trim() !== "");
  return value.length > 0 ? { ...output, value } : { type: "text", value: NO_OUTPUT };
}

/** A chat's history tells of approvals too. A provider hears only of those that it asked for itself. */
function isForProvider(part: { type: string; providerExecuted?: boolean }): boolean {
  return !part.type.startsWith("tool-approval") || (part.type.endsWith("response") && part.providerExecuted === true);
}

function cleaned(message: Message): Message {
  if (typeof message.content === "string") return message;
  if (message.role === "user")
    return { ...message, content: message.content.filter((part) => part.type !== "text" || part.text !== "") };
  const content = (message.content as Extract<Message, { role: "tool" }>["content"])
    .filter(isForProvider)
    .map((part) => (part.type === "tool-result" ? { ...part, output: withoutEmptyText(part.output) } : part));
  return { ...message, content } as Message;
}

/** The messages as providers take them. The results of one reply's calls have to come in one message. */
export function sendable(messages: Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of wellFormed(messages).map(cleaned)) {
    const last = joined.at(-1);
    if (message.role === "tool" && last?.role === "tool")
      joined[joined.length - 1] = { ...message, content: last.content.concat(message.content) };
    else joined.push(message);
  }
  return joined;
}
