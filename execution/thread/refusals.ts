import type { Message } from "../../base/model.ts";
import type { Failure, RunContext } from "../../run/record.ts";
import { isTerminal, type State } from "../../run/states.ts";
import type { WithdrawnEntry } from "../../run/thread/entries.ts";
import type { Said } from "../../run/thread/log.ts";
import type { Thread } from "./thread.ts";

// Each request of a thread holds all earlier turns, so one thing that can't be sent would fail every later turn too.
// Two rules prevent that. A turn that may have ended because of its own content is left out. And what joined without
// having been sent, such as a turn that met an outage, is withdrawn when a later turn fails in a way that points to it.

/** The `cause` of a block by an input guard that also objects to the thread without the new prompt. */
export const EARLIER_TURN = "earlier_turn";

const REFUSALS = ["provider_rejected", "request_too_large", "model_refused"];

function failuresOf({ failure, origin }: RunContext): Failure[] {
  return [failure, origin].filter((each) => each !== undefined);
}

function wasRefused(context: RunContext): boolean {
  return failuresOf(context).some(({ code, cause = "" }) => REFUSALS.includes(code) || REFUSALS.includes(cause));
}

/** Tokens that its children used say nothing about its own length. */
const wasTooLong = (context: RunContext): boolean =>
  !context.lent?.tokens && failuresOf(context).some((each) => each.exhausted === "tokens");

export function endedWithoutReply(state: State, { reply, turn, outputs }: RunContext): boolean {
  return isTerminal(state) && !reply && !turn && outputs.length === 0;
}

export function hasFiles(messages: Message[]): boolean {
  return messages.some(
    ({ content }) => Array.isArray(content) && content.some(({ type }) => type === "file" || type === "image"),
  );
}

/** Whether the run may have ended because of something in its conversation. */
export function wouldSpoilThread(state: State, context: RunContext): boolean {
  if (!isTerminal(state)) return false;
  if (wasRefused(context)) return true;
  // An input guard, or the budget, would not let its prompt or its latest tool results be sent.
  const { conversation } = context;
  return (!conversation || conversation.lacksTurn === true) && (state === "rejected" || wasTooLong(context));
}

/** Of what the thread held before a run that got no reply, what may be to blame. */
function suspectsIn(said: Said[], state: State, context: RunContext): Said[] {
  const untried = said.slice(said.findLastIndex(({ base, isUntried }) => base !== undefined && !isUntried) + 1);
  // No request has held the last answer either.
  if (context.failure?.cause === EARLIER_TURN) return untried.length > 0 ? untried : said.slice(-1);
  if (wasRefused(context)) return untried;
  if (wouldSpoilThread(state, context)) return untried.filter(({ chains }) => chains.length === 0);
  // Some servers answer a broken image as they would an outage.
  return context.conversation && state !== "cancelled" ? untried.filter((each) => each.hasFiles) : [];
}

export function withdrawnEntry(context: RunContext, state: State, thread: Thread): WithdrawnEntry | undefined {
  if (!endedWithoutReply(state, context)) return undefined;
  const suspects = suspectsIn(thread.log.saidUpTo(thread.baseOf(context)), state, context);
  return suspects.length > 0
    ? { kind: "withdrawn", runId: context.run.id, said: suspects.map(({ at }) => at) }
    : undefined;
}
