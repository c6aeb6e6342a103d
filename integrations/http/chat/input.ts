import { z } from "zod";
import { CHAT_INPUT } from "../../../run/thread/words.ts";
import { nameSchema } from "../../../runtime/api/access.ts";
import { Problem } from "../problems.ts";
import { attached } from "./files.ts";

const textPart = z.strictObject({ type: z.literal("text"), text: z.string() });
const filePart = z.strictObject({
  type: z.literal("file"),
  // A link would have the provider fetch whatever the caller names, with the host's account.
  data: z.string().regex(/^data:/, "Send the file itself, as a data URL"),
  mediaType: nameSchema(),
  filename: nameSchema().optional(),
});

const history = z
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

/** The input of a chat workflow: what was said so far. It has no room for system messages, tool calls or results. */
export const chatInput: typeof history = Object.assign(history, { [CHAT_INPUT]: true });

export type ChatInput = z.infer<typeof chatInput>;

export const approvalResponse = z.object({
  id: z.string(),
  approved: z.boolean().optional(),
  reason: z.string().optional(),
});

/** What a page has made of a call that it was given to run. */
export const toolOutput = z.object({
  token: z.string(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
});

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
  output: z.unknown().optional(),
  errorText: z.string().optional(),
  preliminary: z.boolean().optional(),
  providerExecuted: z.boolean().optional(),
  callProviderMetadata: z.object({ pawl: z.object({ token: z.string().optional() }).optional() }).optional(),
  approval: approvalResponse.optional(),
  data: z.unknown().optional(),
});

export const uiMessage = z.object({
  id: nameSchema(),
  role: z.enum(["system", "user", "assistant"]),
  parts: z.array(uiPart),
});

export type UiPart = z.infer<typeof uiPart>;
export type UiMessage = z.infer<typeof uiMessage>;

function wordsIn({ parts }: UiMessage): string {
  return parts.flatMap(({ type, text }) => (type === "text" && text?.trim() ? [text] : [])).join("\n\n");
}

/** A message with the id that the page has for it. */
export interface Said {
  id: string;
  message: ChatInput[number];
}

/** The client wrote it, so its words are kept and its claims of authority are not. */
export function saidIn(ui: UiMessage): Said {
  const { id, role, parts } = ui;
  const text = wordsIn(ui);
  const files = role === "user" ? parts.filter(({ type }) => type === "file").map(attached) : [];
  if (files.length > 0)
    return { id, message: { role: "user", content: text ? [...files, { type: "text", text }] : files } };
  if (!text || role === "system") throw new Problem("invalid_input", "The last message is empty.");
  return { id, message: { role, content: text } };
}

function isRefusal({ type, data }: UiPart): boolean {
  return type === "data-run" && ["rejected", "failed"].includes((data as { status?: string } | null)?.status ?? "");
}

/**
 * What is worth keeping of the messages before the new one. A page also shows those that got no answer, or a refusal.
 * Whatever was wrong with one of them would be wrong with every later request.
 */
export function historyIn(earlier: UiMessage[]): Said[] {
  const messages = earlier.filter(({ role }) => role !== "system");
  return messages.flatMap((message, at) => {
    const reply = message.role === "user" ? messages[at + 1] : message;
    if (reply?.role !== "assistant" || reply.parts.some(isRefusal)) return [];
    try {
      return saidIn(message);
    } catch (error) {
      if (error instanceof Problem) return [];
      throw error;
    }
  });
}
