import { stringify } from "../../base/json.ts";
import type { AssistantPart, Message } from "../../base/model.ts";
import { unbind } from "./unbinding.ts";

// Checks see a candidate's value, and nothing else that a model says: not its words beside a tool
// call, its reasoning, the prose around its JSON, or the fields that a schema strips. Where a check
// could refuse those, a result leaves them out. The run's own conversation keeps them.

function isUnchecked({ type }: AssistantPart): boolean {
  return type !== "tool-call" && type !== "tool-result";
}

function withoutWords(message: Message): Message[] {
  if (message.role !== "assistant") return [message];
  if (typeof message.content === "string") return [];
  const content = message.content.flatMap((part): AssistantPart[] => {
    // Some providers refuse a tool call that comes back without any reasoning.
    if (part.type === "reasoning") return [{ ...part, text: "[withheld]" }];
    return isUnchecked(part) ? [] : [part];
  });
  return content.some(({ type }) => type === "tool-call") ? [{ ...message, content }] : [];
}

function hasWords({ role, content }: Message): boolean {
  return role === "assistant" && (typeof content === "string" || content.some(isUnchecked));
}

/** The accepted answer as the checks saw it. */
export function checkedAnswer(value: unknown, isText: boolean): Message {
  const text = isText && typeof value === "string" ? value : stringify(value);
  return { role: "assistant", content: [{ type: "text", text }] };
}

/** Tool turns with only their calls and results. */
export function screenedTurns(turns: Message[]): Message[] {
  // Item ids and signatures stand for the text as it was, and would bring it back or be refused.
  return turns.some(hasWords) ? unbind(turns, "start").flatMap(withoutWords) : turns;
}
