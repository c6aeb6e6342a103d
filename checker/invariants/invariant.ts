import { type Call, type OpenRequest, type RunRecord, SUMMARISER } from "../../run/record.ts";
import type { State } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import { quorumOf } from "../gates.ts";
import type { Line } from "../lines.ts";
import type { Transition } from "../transition.ts";

// No invariant imports from guards/ or actions/. Each says in its own terms what those must bring about.

/** Something of note about a transition: an invariant that it breaks, or a part of the workflow that it reaches. */
export interface Mark {
  name: string;
  message?: string;
  /** What follows a breach of one of Pawl's own invariants means nothing, and may never end. */
  isFatal?: boolean;
}

/** Gives what is wrong with a transition, or something falsy. */
export type Invariant = (transition: Transition) => string | false | undefined;

export function took({ moves }: Transition, from: State, to: State): boolean {
  return moves.some((move) => move.from === from && move.to === to);
}

export function entered({ moves }: Transition, state: State): boolean {
  return moves.some(({ from, to }) => to === state && from !== state);
}

/** The run gives up its normal path for its fallback. It also comes back to that state, from a fallback's child. */
export const fallsBack = (transition: Transition): boolean => took(transition, "recoverable", "fallingBack");

/** Reading a limit makes the checker try the step with that line spent, so it is read only where it matters. */
export function leftOf({ before, after }: Transition, line: Line, when: "before" | "after"): number {
  const { spent, lent } = (when === "before" ? before : after).context;
  return (before.context.limits[line] ?? Infinity) - (spent[line] ?? 0) - (lent?.[line] ?? 0);
}

/** The run gives up on a summary, and goes back to its own request. */
export function forgoesSummary({ event, before, after }: Transition): boolean {
  const isDropped = before.context.consulting === SUMMARISER && after.context.consulting === undefined;
  return isDropped && event.type !== "model.replied" && after.state === "prepared" && !after.context.failure;
}

/** The children that had started before the transition, and whose end it does not report. */
export function childrenLeft({ before, event }: Transition): Call[] {
  const ended = event.type === "call.completed" && event.tally ? event.outcome.callId : undefined;
  return callsOf(before.context).filter(({ id, child, status }) => child && status === "pending" && id !== ended);
}

/** The codes that a workflow may know the transition's failure by. One that makes no progress has two. */
export function causesOf({ moves, offer }: Transition): (string | undefined)[] {
  const failing = moves.find(({ to }) => to === "recoverable");
  return [failing?.reason, failing?.cause, offer.recurs ? "no_progress" : undefined];
}

export function callIn({ context }: RunRecord, id: string | undefined): Call | undefined {
  return callsOf(context).find((call) => call.id === id);
}

/** The open request that the event is about. */
export function requestOf({ event, before }: Transition): OpenRequest | undefined {
  return "request" in event ? before.context.requests?.find(({ number }) => number === event.request) : undefined;
}

/** The request that the event says yes to, with authority and under unchanged rules. */
export function voted(transition: Transition): OpenRequest | undefined {
  const { event, offer } = transition;
  if (event.type !== "approval.decided" || event.decision !== "approve" || offer.overreaches) return undefined;
  const request = requestOf(transition);
  return request?.policy === event.policy && !event.hardFailure ? request : undefined;
}

/** The event is a vote that leaves its request short of the quorum. */
export function isShortVote(transition: Transition): boolean {
  const request = voted(transition);
  return request !== undefined && !opensReview(transition) && (request.votes?.length ?? 0) + 1 < quorumOf(request.gate);
}

const opensReview = ({ event }: Transition): boolean => event.type === "approval.decided" && event.terms !== undefined;

/** The request that the event approves for good: it is the last vote that was needed, and asks for no new review. */
export function approved(transition: Transition): OpenRequest | undefined {
  return isShortVote(transition) || opensReview(transition) ? undefined : voted(transition);
}

/** The event's verdict is put off, so nothing that would follow from it has to. */
export function isPostponed({ before, after }: Transition): boolean {
  return after.context.retryAtMs !== undefined && after.context.retryAtMs !== before.context.retryAtMs;
}
