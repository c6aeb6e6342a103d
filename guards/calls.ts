import { shortfall } from "../run/budget.ts";
import type { RunEvent } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";
import { callsOf, callsWith, isSettled, isWrite, nextGatedCall, readyReads, unaskedCalls } from "../run/turn.ts";

export { isCallsStage } from "../run/turn.ts";

export function isScreened({ screened }: RunContext): boolean {
  return screened === true;
}

export function hasReadyReads(context: RunContext): boolean {
  return readyReads(context).length > 0;
}

export function hasUnaskedCalls(context: RunContext): boolean {
  return unaskedCalls(context).length > 0;
}

/** Screening has just held the grant against what is about to run, and denied the call if they differ. */
export function isNextCallGranted(context: RunContext): boolean {
  return nextGatedCall(context)?.status === "granted";
}

export function isNextCallAutomatic(context: RunContext): boolean {
  const call = nextGatedCall(context);
  return call?.status === "ready" && call.isAutomatic === true;
}

export function isNextCallReserved(context: RunContext): boolean {
  return nextGatedCall(context)?.reservation?.isHeld === true;
}

/** Nothing is reserved while a person decides, so that a request which is refused has kept nobody else waiting. */
export function needsReservation(context: RunContext): boolean {
  const hasNeeds = isNextCallGranted(context) && nextGatedCall(context)?.needs !== undefined;
  return (hasNeeds || isNextCallAutomatic(context)) && !isNextCallReserved(context);
}

export const isReserved = (_: RunContext, { outcome }: RunEvent<"call.reserved">): boolean => outcome === "held";
export const isNameTaken = (_: RunContext, { outcome }: RunEvent<"call.reserved">): boolean => outcome === "duplicate";

export function isTurnComplete(context: RunContext): boolean {
  return callsOf(context).every(isSettled);
}

/** One new result is enough to show that the run is getting somewhere. */
export function isGoingInCircles(context: RunContext): boolean {
  return (
    context.turn?.reply !== undefined &&
    callsOf(context).length > 0 &&
    callsOf(context).every((call) => call.repeat || call.denial === "earlier_call_failed")
  );
}

export function wasWarned({ warned }: RunContext): boolean {
  return warned === true;
}

export function isWriteInFlight(context: RunContext): boolean {
  return callsWith(context, "running").some(isWrite);
}

export function isDispatchOver(context: RunContext): boolean {
  return callsWith(context, "running").length === 0;
}

export function hasUnknownWrite(context: RunContext): boolean {
  return callsWith(context, "unknown").some(isWrite);
}

/** A call with an unknown outcome runs again only where a second run can do no harm. */
export function mayRepeatCalls(context: RunContext): boolean {
  const unknown = callsWith(context, "unknown");
  if (unknown.length === 0 || unknown.some((call) => isWrite(call) && !call.idempotent && !call.transactional))
    return false;
  const owed = callsOf(context).filter((call) => !isSettled(call) && call.status !== "pending").length;
  return shortfall(context, { replays: 1, toolCalls: owed, activeMs: 1 }) === undefined;
}

export function isTransactionOpen(context: RunContext): boolean {
  return callsWith(context, "running").some(({ transactional, isClosing }) => transactional && !isClosing);
}

/**
 * A repeat would find out what became of it. Where there is to be none, the store is asked, and never an operator. Once
 * it has been asked it may hold the call's failure, so no repeat follows even if the budget has room for one again.
 */
export function mustCloseTransaction(context: RunContext): boolean {
  const inDoubt = callsWith(context, "unknown").find(({ transactional }) => transactional);
  return inDoubt !== undefined && (inDoubt.isClosing === true || isEnding(context) || !mayRepeatCalls(context));
}

/** Before its deadline a tool may still be at work, so nobody can know that it did nothing. */
export function isReconciliationValid(context: RunContext, event: RunEvent<"call.reconciled">): boolean {
  const call = callsWith(context, "unknown").find(({ id }) => id === event.callId);
  return call !== undefined && (event.happened || event.atMs >= (call.deadlineAtMs ?? 0));
}

/** A late "nothing happened" speaks for one dispatch only, so it settles a call that had no other. */
export function settlesUnknownWrite(context: RunContext, { outcome }: RunEvent<"receipt.arrived">): boolean {
  const call = callsWith(context, "unknown").find(({ id }) => id === outcome.callId);
  return (
    call !== undefined && (outcome.status === "succeeded" || (outcome.status === "failed" && call.dispatches === 1))
  );
}

/** The write that an operator ruled out has happened after all. */
export function contradictsOperator(
  { ruledOut }: RunContext,
  { outcome }: RunEvent<"receipt.arrived" | "call.completed">,
): boolean {
  const isRuledOut = ruledOut?.some(({ callId, result }) => callId === outcome.callId && result === undefined);
  return isRuledOut === true && outcome.status === "succeeded";
}

export const isEnding = ({ ending }: RunContext): boolean => ending !== undefined;
export const isCancelPending = ({ ending }: RunContext): boolean => ending === "cancelled";
export const isFailurePending = ({ ending }: RunContext): boolean => ending === "failed";
export const isTransferPending = ({ ending }: RunContext): boolean => ending === "transferred";
