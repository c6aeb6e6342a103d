import { z } from "zod";
import { nameSchema } from "../../../runtime/api/access.ts";
import type { Visit } from "../endpoint.ts";
import { Problem } from "../problems.ts";
import { exchangesOf } from "./exchanges.ts";
import { fileIn } from "./files.ts";
import { answerIdOf, parseMessageId } from "./ids.ts";
import type { Said } from "./input.ts";
import { assistantMessageOf } from "./stream.ts";
import { saidInTurn, type Turn, unlessGone } from "./turns.ts";

// A thread as the AI SDK's UI messages. It is built from inputs and runs, so nothing that a prompt added is in it.

export const shownMessages = z.array(
  z.object({
    id: z.string(),
    role: z.enum(["user", "assistant"]),
    parts: z.array(z.looseObject({ type: z.string() })),
  }),
);

export const chatPageSchema = z.object({
  messages: shownMessages.describe("The AI SDK's UI messages, oldest first."),
  before: z.string().optional().describe("Present if there are older turns."),
});

export const chatPageQuery = {
  limit: z.coerce.number().int().min(1).max(200).default(50).describe("How many turns."),
  before: nameSchema().optional().describe("The last page's `before`, or the id of an assistant message."),
};

interface Shown {
  id: string;
}

/** How many turns are read at once. */
const BATCH = 10;

function shown({ id, message: { role, content } }: Said): Shown & { role: string; parts: object[] } {
  if (typeof content === "string") return { id, role, parts: [{ type: "text", text: content }] };
  const parts = content.map((part) => {
    if (part.type === "text") return fileIn(part.text) ?? part;
    return { type: "file", url: part.data, mediaType: part.mediaType, filename: part.filename };
  });
  return { id, role, parts };
}

/** All that follows a turn's input: each question with its answer, and then the run's last message. */
async function repliesOf(visit: Visit, runId: string): Promise<Shown[]> {
  try {
    const exchanges = await exchangesOf(visit, runId);
    const replies: Shown[] = [];
    for (const [answers, { answer }] of exchanges.entries()) {
      const asked = { runId, answers };
      replies.push(await assistantMessageOf(visit, asked));
      if (answer) replies.push(shown({ id: answerIdOf(asked), message: { role: "user", content: answer } }));
    }
    return [...replies, await assistantMessageOf(visit, { runId, answers: exchanges.length })];
  } catch (error) {
    return unlessGone(error) ?? [];
  }
}

async function inBatches<T>(items: T[], read: (item: T) => Promise<Shown[]>): Promise<Shown[]> {
  const messages: Shown[][] = [];
  for (let at = 0; at < items.length; at += BATCH)
    messages.push(...(await Promise.all(items.slice(at, at + BATCH).map(read))));
  return messages.flat();
}

function messagesOf(visit: Visit, turns: Turn[]): Promise<Shown[]> {
  return inBatches(turns, async (turn) => {
    const [said, replies] = await Promise.all([saidInTurn(visit, turn), repliesOf(visit, turn.runId)]);
    return [...said.map(shown), ...replies];
  });
}

function placeOf(turns: Turn[], messageId: string): number {
  const { runId } = parseMessageId(messageId) ?? {};
  const at = turns.findIndex((turn) => turn.runId === runId);
  if (at === -1) throw new Problem("stale", "That message is no longer in the chat. Load the chat again.");
  return at;
}

export async function pageOf(
  visit: Visit,
  turns: Turn[],
  { limit, before }: { limit: number; before?: string },
): Promise<{ messages: Shown[]; before?: string }> {
  const end = before === undefined ? turns.length : placeOf(turns, before);
  const start = Math.max(0, end - limit);
  return {
    messages: await messagesOf(visit, turns.slice(start, end)),
    before: start > 0 ? turns[start]?.runId : undefined,
  };
}

const LONGEST_TITLE = 80;

/** The user's first words, or the name of the file that they sent in their place. */
export async function titleOf(visit: Visit, [first]: Turn[]): Promise<string | undefined> {
  const said = first && (await saidInTurn(visit, first)).find(({ message }) => message.role === "user");
  const parts: { text?: string; filename?: string }[] = said ? shown(said).parts : [];
  const words = parts.find(({ text }) => text?.trim())?.text ?? parts.find(({ filename }) => filename)?.filename;
  // By code points, so that no character is cut in half.
  const letters = Array.from(
    (words ?? "")
      .replaceAll(/\s+/g, " ")
      .trim()
      .slice(0, 4 * LONGEST_TITLE),
  );
  if (letters.length > LONGEST_TITLE) return `${letters.slice(0, LONGEST_TITLE - 1).join("")}…`;
  return letters.join("") || undefined;
}

/** A page that is further behind than this loads the chat anew. */
const MOST_ADDED_TURNS = 200;

/** What a page has of a chat. */
interface PageState {
  last: string;
  open: string[];
  since?: string;
  turns?: number;
}

/** It leaves out the inputs that the page has, so that a chat with photos is cheap to ask about. */
export async function changesOf(
  visit: Visit,
  turns: Turn[],
  { last, open, since, turns: count }: PageState,
): Promise<{ updated: Shown[]; added: Shown[] }> {
  const at = placeOf(turns, last);
  // Another device's turn may have come in before one that this page wrote.
  const hasGap = count !== undefined && at - (since === undefined ? -1 : placeOf(turns, since)) > count;
  if (hasGap || turns.length - at > MOST_ADDED_TURNS) throw new Problem("stale", "Load the chat again.");
  const wanted = new Set([last, ...open].map((id) => parseMessageId(id)?.runId));
  const known = turns.slice(0, at + 1).filter(({ runId }) => wanted.has(runId));
  const replies = await inBatches(known, ({ runId }) => repliesOf(visit, runId));
  const lastAt = replies.findIndex(({ id }) => id === last);
  const afterLast = lastAt === -1 ? [] : replies.slice(lastAt + 1);
  const added = [...afterLast, ...(await messagesOf(visit, turns.slice(at + 1)))];
  return { updated: replies.filter(({ id }) => open.includes(id)), added };
}
