import { z } from "zod";
import { nameSchema } from "../../../runtime/api/access.ts";
import { Problem } from "../problems.ts";

const textPart = z.strictObject({ type: z.literal("text"), text: z.string() });
const filePart = z.strictObject({
  type: z.literal("file"),
  // A link would have the provider fetch whatever the caller names, with the host's account.
  data: z.string().regex(/^data:/, "Send the file itself, as a data URL"),
  mediaType: nameSchema(),
  filename: nameSchema().optional(),
});

/** The input of a chat workflow: what was said so far. It has no room for system messages, tool calls or results. */
export const chatInput = z
  .array(
    z.discriminatedUnion("role", [
      z.strictObject({
        role: z.literal("user"),
        content: z.union([z.string().min(1), z.array(z.discriminatedUnion("type", [textPart, filePart])).min(1)]),
      }),
      z.strictObject({ role: z.literal("assistant"), content: z.string().min(1) }),
    ]),
  )
  .refine((messages) => messages.at(-1)?.role === "user", "The last message must be the user's");

export type ChatInput = z.infer<typeof chatInput>;

// Of the AI SDK's UIMessage, only what is read here. All else is dropped.
const uiPart = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  mediaType: z.string().optional(),
  filename: z.string().optional(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  input: z.unknown().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});

export const uiMessage = z.object({
  id: nameSchema(),
  role: z.enum(["system", "user", "assistant"]),
  parts: z.array(uiPart),
});

export type UiPart = z.infer<typeof uiPart>;
export type UiMessage = z.infer<typeof uiMessage>;

export function wordsIn({ parts }: UiMessage): string {
  return parts.flatMap(({ type, text }) => (type === "text" && text?.trim() ? [text] : [])).join("\n\n");
}

function said(message: UiMessage): ChatInput {
  const { role, parts } = message;
  const text = wordsIn(message);
  if (role === "system") return [];
  const files = parts
    .filter(({ type }) => type === "file" && role === "user")
    .map(({ url = "", mediaType = "", filename }) => ({ type: "file" as const, data: url, mediaType, filename }));
  if (files.length > 0) return [{ role: "user", content: text ? [...files, { type: "text", text }] : files }];
  return text ? [{ role, content: text }] : [];
}

/** The client wrote this history, so its words are kept and its claims of authority are not. */
export function inputFrom(messages: UiMessage[]): ChatInput {
  if (messages.slice(-1).flatMap(said).length === 0) throw new Problem("invalid_input", "The last message is empty.");
  const input = messages.flatMap(said);
  const linked = input.flatMap(({ content }) => (typeof content === "string" ? [] : content));
  if (linked.some((part) => part.type === "file" && !part.data.startsWith("data:")))
    throw new Problem("invalid_input", "Send each file itself, as a data URL.");
  return input;
}
