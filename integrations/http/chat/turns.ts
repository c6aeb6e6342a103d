import { unless } from "../../../base/errors.ts";
import type { Visit } from "../endpoint.ts";
import { isExposed } from "../exposure.ts";
import { inputIdOf } from "./ids.ts";
import { chatInput, type Said } from "./input.ts";
import { messagesIn } from "./workflow-input.ts";

// Reads what was said in a thread's turns.

export interface Turn {
  runId: string;
  workflow: string;
  messageIds: readonly string[];
}

/** The thread's current branch, oldest first, without the turns of workflows that are not exposed. */
export async function turnsOf(visit: Visit, id: string, actor = visit.login.actor): Promise<Turn[]> {
  const turns = await visit.client.threads.turns(id, { actor });
  return turns.filter(({ workflow }) => isExposed(visit, workflow));
}

export const unlessUnsupported = unless("threads_unsupported");

/** For what retention or erasure has removed, which leaves a gap in a chat and no more. */
export const unlessGone = unless("payload_erased", "run_not_found");

/** Whether the page's message with this id is in the turn's input. */
export function holds({ runId, messageIds }: Turn, id: string): boolean {
  return messageIds.includes(id) || (id.startsWith(runId) && /^-\d+$/.test(id.slice(runId.length)));
}

/** What a page could have sent of the turn's input. A system message that the host's code put there is left out. */
export async function saidInTurn({ client }: Visit, { runId, messageIds }: Turn): Promise<Said[]> {
  const messages = messagesIn(await client.threads.input(runId).catch(unlessGone));
  return messages.flatMap((given, at) => {
    const message = chatInput.element.safeParse(given).data;
    return message ? { id: messageIds[at] ?? inputIdOf(runId, at), message } : [];
  });
}
