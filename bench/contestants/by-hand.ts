// What Pawl does for its user, and the peers leave to theirs. Each function is one durable step, so W takes three:
// the fewest with which a crash repeats at most one model call.

import { z } from "zod";
import {
  answeringModel,
  FEEDBACK,
  INSTRUCTIONS,
  isAdmissible,
  isBilling,
  isForTicket,
  type Message,
  promptFor,
  type Ticket,
} from "../workloads.ts";

export const schema = {
  ticket: z.object({ id: z.number(), topic: z.string(), text: z.string() }),
  answer: z.object({ ticketId: z.number(), reply: z.string() }),
  lookup: z.object({ page: z.number() }),
};
export const messageSchema = z.object({ role: z.enum(["system", "user", "assistant", "tool"]), content: z.string() });
const MOST_MESSAGES = 6;

/** Admits, routes and prepares. */
export function prepare(ticket: Ticket): Message[] {
  if (!isAdmissible(ticket)) throw new Error("The ticket is empty.");
  return [
    { role: "system", content: isBilling(ticket) ? INSTRUCTIONS.billing : INSTRUCTIONS.general },
    { role: "user", content: promptFor(ticket) },
  ];
}

/** Invokes and validates. It gives the answer, or the messages that ask for a repair. */
export async function attempt(ticket: Ticket, messages: Message[]) {
  if (messages.length > MOST_MESSAGES) throw new Error("No repair is left.");
  const content = await answeringModel(messages[1]!.content, messages.at(-1)!.content);
  const answer = schema.answer.parse(JSON.parse(content));
  if (isForTicket(answer, ticket)) return { answer, repair: [] };
  const repair: Message[] = [
    { role: "assistant", content },
    { role: "user", content: FEEDBACK },
  ];
  return { answer: undefined, repair };
}
