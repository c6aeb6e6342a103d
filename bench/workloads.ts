// The work that every contestant does: the same requests, rules, model and tool.

import { isDeepStrictEqual } from "node:util";

export const WORKLOADS = ["w", "approval", "short-loop", "loop"] as const;
export type Workload = (typeof WORKLOADS)[number];

export interface Ticket {
  id: number;
  topic: string;
  text: string;
}

export interface Answer {
  ticketId: number;
  reply: string;
}

export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
}

/** Each method takes one run from its request to its answer. */
export interface Contestant {
  w?(ticket: Ticket): Promise<Answer>;
  approval?(ticket: Ticket): Promise<Answer>;
  loop?(ticket: Ticket): Promise<Answer>;
  close(): Promise<void>;
}

/** Where a contestant keeps its runs. `address` is a URL or a file's path. */
export interface StoreSetup {
  store: "memory" | "sqlite" | "redis" | "postgres";
  fsync: boolean;
  address: string;
}

export const SHORT_LOOP_TURNS = 10;
export const LOOP_TURNS = 100;
export const LONG_LOOP_TURNS = 1_000;

/** Made-up words, as a repeated character would flatter a store that compresses. */
function words(length: number, seed: number): string {
  let state = seed;
  const letter = () => "etaoinshrdlucmfwyp    "[(state = (state * 48_271) % 2_147_483_647) % 22];
  return Array.from({ length }, letter).join("");
}

const [QUESTION, DRAFT, REPLY] = [words(960, 1), words(970, 2), words(970, 3)];
const PAGES = Array.from({ length: LONG_LOOP_TURNS }, (_, page) => words(200, page + 4));

export const ticketFor = (id: number): Ticket => ({ id, topic: "billing", text: QUESTION });
export const isRight = (answer: Answer, { id }: Ticket) => isDeepStrictEqual(answer, { ticketId: id, reply: REPLY });

export const INSTRUCTIONS = { billing: "Answer this billing question.", general: "Answer this question." };
export const FEEDBACK = "The answer is for another ticket.";

export const isAdmissible = (ticket: Ticket) => ticket.text.length > 0;
export const isBilling = (ticket: Ticket) => ticket.topic === "billing";
export const promptFor = (ticket: Ticket) => `${ticket.id}: ${ticket.text}`;
export const isForTicket = (answer: Answer, ticket: Ticket) => answer.ticketId === ticket.id;

/** What has been called so far. A contestant that skips or repeats a call is caught by these. */
export const calls = { model: 0, tool: 0 };

/** The model of W. It answers for the wrong ticket until it is told so. */
export async function answeringModel(prompt: string, lastMessage: string): Promise<string> {
  calls.model++;
  const ticketId = Number.parseInt(prompt, 10);
  return JSON.stringify(
    lastMessage.includes(FEEDBACK) ? { ticketId, reply: REPLY } : { ticketId: ticketId + 1, reply: DRAFT },
  );
}

export const loop = { turns: LOOP_TURNS };

/** The model of the tool loop. It asks for one page a turn, and only goes on if it is shown the last. */
export async function readingModel(
  prompt: string,
  pagesRead: number,
  lastMessage: string,
): Promise<{ page: number } | string> {
  calls.model++;
  if (pagesRead > 0 && !lastMessage.includes(PAGES[pagesRead - 1]!)) throw new Error("A tool's result was lost.");
  if (pagesRead < loop.turns) return { page: pagesRead };
  return JSON.stringify({ ticketId: Number.parseInt(prompt, 10), reply: REPLY });
}

export function lookup({ page }: { page: number }): string {
  calls.tool++;
  return PAGES[page]!;
}
