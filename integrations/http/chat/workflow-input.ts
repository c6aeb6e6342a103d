import { jsonSchemaOf } from "../../../base/schemas/schema.ts";
import type { Workflow } from "../../../workflow/definition.ts";
import { Problem } from "../problems.ts";
import type { ChatInput, Said } from "./input.ts";

// A chat's workflow takes a list of messages, an object with that list as `messages`, or only the user's words.

type Form = "list" | "object" | "words";

const forms = new WeakMap<Workflow, Form>();

function findForm({ definition }: Workflow): Form {
  const { input } = definition.options;
  if ((input as { shape?: { messages?: unknown } }).shape?.messages) return "object";
  const { type, properties } = jsonSchemaOf(input) ?? {};
  if (type === "string") return "words";
  return typeof properties === "object" && properties && "messages" in properties ? "object" : "list";
}

function formOf(workflow: Workflow): Form {
  const form = forms.get(workflow) ?? findForm(workflow);
  forms.set(workflow, form);
  return form;
}

export function takesOnlyWords(workflow: Workflow): boolean {
  return formOf(workflow) === "words";
}

function wordsOf({ content }: ChatInput[number]): string {
  if (typeof content === "string") return content;
  const texts = content.map((part) => {
    if (part.type === "text") return part.text;
    throw new Problem("invalid_input", "This workflow takes only text.");
  });
  return texts.join("\n\n");
}

export function inputFor(workflow: Workflow, said: Said[], fields: object): { input: unknown; messageIds: string[] } {
  const messages = said.map(({ message }) => message);
  const messageIds = said.map(({ id }) => id);
  const form = formOf(workflow);
  if (form === "words") return { input: messages.map(wordsOf).join("\n\n"), messageIds: messageIds.slice(-1) };
  return { input: form === "list" ? messages : { ...fields, messages }, messageIds };
}

/** The messages in a turn's input, whichever form it has. The host's own code may have given it anything. */
export function messagesIn(input: unknown): unknown[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  const list = Array.isArray(input) ? input : (input as { messages?: unknown } | null | undefined)?.messages;
  return Array.isArray(list) ? list : [];
}
