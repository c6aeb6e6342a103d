import { CAUSE, type EdgeId, edge } from "../../machines/edges.ts";
import { describeReason } from "../../run/reasons.ts";
import { isTerminal, isWaiting } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import { nextDeadline, waitEndsAt } from "../offers/index.ts";
import type { Offer } from "../offers/offer.ts";
import { type Invariant, isPostponed, isShortVote, requestOf } from "./invariant.ts";

/** Whatever an outward actor will act on is in the record, and has its control event, in the step that opens its work. */
export const evidenceComesFirst: Invariant = ({ before, after, moves, events, started, opened }) => {
  let state = before.state;
  for (const { from, to } of moves) {
    if (from !== state) return `The control events jump from ${state} to ${from}.`;
    state = to;
  }
  if (moves.length === 0 || state !== after.state) return `No control event leads to ${after.state}.`;
  if ((after.context.attempt !== undefined) !== (after.effect?.actor === "invocation"))
    return "A model call and its recorded attempt don't go together.";
  if (callsOf(after.context).some(({ status }) => status === "running") !== (after.effect?.actor === "dispatch"))
    return "A dispatch and the calls recorded as running don't go together.";
  if (started.some(({ id, status }) => !events.some(({ call }) => call?.id === id && call.status === status)))
    return "A call is dispatched without a control event.";
  const announced = events.flatMap(({ approvals = [] }) => approvals.filter(({ digest }) => digest));
  return announced.length < opened.length && "An approval request is opened without a control event.";
};

export const oneWinner: Invariant = (transition) => {
  const { before, after, event, events } = transition;
  const { version } = before.context;
  if (
    after.context.version !== version + 1 ||
    events.some((it) => it.version !== version + 1 || it.priorVersion !== version)
  )
    return "The step is not tied to the version that it was decided from.";
  if (
    after.sequence !== before.sequence + events.length ||
    events.some((it, at) => it.sequence !== before.sequence + at + 1)
  )
    return "The control events are not numbered in order.";
  if (after.effect && after.effect.id === before.effect?.id) {
    if (event.effectId !== undefined) return "The effect is still open, so its result would count twice.";
    if (event.type === "worker.lost") return "The lost worker's result would still count.";
  }
  const staysOpen = event.type === "approver.notified" || isPostponed(transition) || isShortVote(transition);
  const number = staysOpen ? undefined : requestOf(transition)?.number;
  return after.context.requests?.some((open) => open.number === number) && "The request can be decided a second time.";
};

/** For offers that are void for one of these reasons. A deadline that is overdue may still move the run. */
export function changesNothing(...reasons: Offer["void"][]): Invariant {
  return ({ offer, event, before, after, applied, events, moves }) => {
    if (!reasons.includes(offer.void)) return undefined;
    const isOverdue = !isTerminal(before.state) && (offer.endsLifetime || nextDeadline(before) <= event.atMs);
    const isUnmoved = isOverdue ? moves.every(({ trigger }) => trigger === "deadline.passed") : after === before;
    if (applied || !isUnmoved) return "It had to be ignored, and it changed the run.";
    return events.at(-1)?.kind !== "ignored" && "It was ignored without being recorded.";
  };
}

export const endsClean: Invariant = ({ after: { state, effect, context }, moves }) => {
  if (!isTerminal(state)) return undefined;
  if (effect || context.requests) return `The run is ${state} with work or a request still open.`;
  if (callsOf(context).some(({ status }) => !["succeeded", "failed", "denied", "unknown"].includes(status)))
    return `The run is ${state} with a call that has no result.`;
  if (moves.at(-1)?.outcome !== state) return "The last control event does not name the outcome.";
  if (state === "transferred" && (context.failure?.owner ?? context.policy.transfer?.owner) === undefined)
    return "The run is transferred to nobody.";
  return state !== "accepted" && !context.failure && `The run is ${state} without a reason.`;
};

export const noDeadEnd: Invariant = ({ after }) => {
  const { state, effect, context } = after;
  if (isTerminal(state)) return undefined;
  if (context.retryAtMs !== undefined) return effect && "The run has work open while it is postponed.";
  // A child has a lifetime of its own, and then reports.
  const hasChild = callsOf(context).some(({ child, status }) => child && status === "pending");
  if (state === "stopping") return !hasChild && "The run is stopping, and has no child to wait for.";
  if (state === "awaitingCompletion" && hasChild) return undefined;
  if (isWaiting(state) || state === "recoverable") {
    if (!Number.isFinite(state === "awaitingCompletion" ? nextDeadline(after) : waitEndsAt(after)))
      return `The run waits in ${state} with no deadline.`;
    const isUntold = state === "awaitingApproval" && !effect && context.requests?.some(({ announced }) => !announced);
    return isUntold && "The run waits for a decision that nobody was asked for.";
  }
  return !effect && `The run is in ${state} with no work open, so nothing will move it.`;
};

export const edgesKeepTheirContracts: Invariant = ({ moves }) => {
  for (const { transition, owner, reason, from, to } of moves) {
    const contract = edge[transition as EdgeId] as (typeof edge)[EdgeId] | undefined;
    if (contract?.owner !== owner) return `The edge from ${from} to ${to} has no contract.`;
    const reasons: string[] = contract.reasons;
    if (reason === CAUSE || !(reasons.includes(reason) || reasons.includes(CAUSE)))
      return `The edge ${transition} gives the reason ${reason}, which its contract does not list.`;
    if (!reasons.includes(CAUSE) && !describeReason(reason)) return `The reason ${reason} has no meaning.`;
  }
  return undefined;
};

export const identityIsFixed: Invariant = ({ before, after, events }) => {
  const [was, is] = [before.context.run, after.context.run];
  if (was.id !== is.id || was.tenant !== is.tenant || was.actor !== is.actor) return "The run changed hands.";
  return events.some(({ runId }) => runId !== was.id) && "A control event belongs to another run.";
};
