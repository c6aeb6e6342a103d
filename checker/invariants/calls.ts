import type { Call } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import { isTransactionalCall, isWriteCall, type Transition } from "../transition.ts";
import { toolNamed } from "../world.ts";
import { isSameCall } from "./approvals.ts";
import { callIn, type Invariant } from "./invariant.ts";

const hasResult = (call: Call | undefined): boolean =>
  call?.status === "succeeded" || call?.status === "failed" || call?.status === "denied";

export const gatedCallsNeedApproval: Invariant = ({ world, event, before, started }) => {
  for (const call of started) {
    const was = callIn(before, call.id);
    if (was?.status === "running") continue;
    const tool = toolNamed(world, before.context, call.tool);
    const verdict =
      event.type === "calls.screened" ? event.verdicts.find(({ callId }) => callId === call.id) : undefined;
    if (!tool || !verdict || verdict.denial) return `${call.tool} runs without having been cleared.`;
    const needsGrant = tool.risk !== "read" || tool.gated;
    if (!was?.grant) {
      if (needsGrant) return `${call.tool} runs without an approval.`;
    } else if (!isSameCall(was.grant, verdict) || !isSameCall(was.grant, call))
      return `${call.tool} runs as something other than what was approved.`;
    else if (needsGrant && event.atMs >= was.grant.expiresAtMs)
      return `${call.tool} runs on an approval that has expired.`;
  }
  return undefined;
};

/** What the event shows to have become of a call that was dispatched. */
function reportedStatusOf(transition: Transition, was: Call): string {
  const { event } = transition;
  if (event.type === "call.reconciled" && event.callId === was.id) return event.happened ? "succeeded" : "failed";
  // A token is the same for every dispatch, and so speaks for them all.
  if (event.type === "call.completed" && event.outcome.callId === was.id) return event.outcome.status;
  const outcomes =
    event.type === "calls.settled" ? event.outcomes : event.type === "receipt.arrived" ? [event.outcome] : [];
  const status = outcomes.find(({ callId }) => callId === was.id)?.status ?? "unknown";
  // "Nothing happened" from a second dispatch says nothing of the first, unless the store has looked for its receipt.
  const isOfRepeat = status === "failed" && isWriteCall(transition, was) && was.dispatches !== 1;
  return isOfRepeat && !isTransactionalCall(transition, was) ? "unknown" : status;
}

export const writesRunOnce: Invariant = (transition) => {
  const { world, event, before, after, started } = transition;
  for (const call of started) {
    const was = callIn(before, call.id);
    if (call.dispatches !== (was?.dispatches ?? 0) + 1) return `A dispatch of ${call.tool} is not counted.`;
    if (!was?.dispatches) continue;
    if (was.status !== "running" || reportedStatusOf(transition, was) !== "unknown")
      return `${call.tool} runs again after its outcome was known.`;
    const { idempotent, transactional } = toolNamed(world, before.context, call.tool) ?? {};
    if (isWriteCall(transition, call) && !idempotent && !transactional)
      return `${call.tool} is not idempotent, and runs a second time.`;
  }
  const calls = callsOf(after.context);
  if (event.type === "calls.proposed") {
    const ids = [...callsOf(before.context), ...calls].map(({ id }) => id);
    return new Set(ids).size < ids.length && "Two calls share an id, and so an idempotency key.";
  }
  const reopened = callsOf(before.context).find(
    (was) => hasResult(was) && callIn(after, was.id)?.status !== was.status,
  );
  return reopened && `The result of ${reopened.tool} is changed after the fact.`;
};

export const unknownWritesAreReconciled: Invariant = (transition) => {
  const { before, after, event, offer } = transition;
  const { ruledOut = [], wrote } = after.context;
  const isEnding = isTerminal(after.state) || after.state === "stopping";
  if (offer.ruledOut && !(wrote && ruledOut.some(({ result }) => result !== undefined)))
    return "A receipt that proves an operator wrong is dropped.";
  if (event.type === "call.reconciled" && !event.happened && !ruledOut.some(({ callId }) => callId === event.callId))
    return "The operator's ruling is not kept, so no receipt could correct it.";
  for (const was of callsOf(before.context)) {
    if (!["running", "pending", "unknown"].includes(was.status) || !isWriteCall(transition, was)) continue;
    const [outcome, status] = [reportedStatusOf(transition, was), callIn(after, was.id)?.status];
    const isStillOut =
      outcome === "unknown" && (status === "running" || (status === "pending" && was.status === status));
    // A run that does not wait for a write that it has handed on does not know what becomes of it.
    const isLeft = outcome === "pending" && status === "unknown" && isEnding;
    if (status !== outcome && !isStillOut && !isLeft)
      return `The outcome of ${was.tool} is ${outcome}, and it is recorded as ${status}.`;
    if (status === "unknown" && after.state !== "awaitingReconciliation" && !isEnding)
      return `The run goes on without knowing whether ${was.tool} happened.`;
  }
  return undefined;
};

export const writesKeepTheirOrder: Invariant = ({ world, before, after, started }) => {
  if (started.length === 0) return undefined;
  const calls = callsOf(after.context);
  const isGated = ({ tool }: Call): boolean => toolNamed(world, before.context, tool)?.gated ?? true;
  for (const call of started) {
    const earlier = calls.slice(0, calls.indexOf(call)).filter(isGated);
    if (isGated(call) && (started.length > 1 || earlier.some(({ status }) => status !== "succeeded")))
      return `${call.tool} runs beside another call, or after an earlier one that has not succeeded.`;
    if (after.context.turn?.reply === undefined && !earlier.every(hasResult))
      return `${call.tool} runs ahead of its place in the list.`;
    const isBehindPending = calls.slice(0, calls.indexOf(call)).some(({ status }) => status === "pending");
    if (after.context.turn?.reply === undefined && isGated(call) && isBehindPending)
      return `${call.tool} runs while an earlier call of the list is pending.`;
  }
  return undefined;
};
