import type { Call, RunContext } from "./record.ts";

// Readings of the current tool turn, on which guards, actions and actors must agree.

export function callsOf(context: RunContext): Call[] {
  return context.turn?.calls ?? [];
}

export function isSettled(call: Call): boolean {
  return call.status === "succeeded" || call.status === "failed" || call.status === "denied";
}

export function isWrite(call: Call): boolean {
  return call.risk !== "read";
}

/** Of a call that is running. Its failure says nothing of the dispatch before it, as a transaction's does. */
export function isRepeatedWrite(call: Call): boolean {
  return isWrite(call) && call.dispatches !== 1 && !call.transactional;
}

/** It has not been dispatched, and still may be. */
export function isUnstarted(call: Call): boolean {
  return call.dispatches === undefined && !isSettled(call);
}

const isGatedAndOpen = (call: Call): boolean => call.gated === true && !isSettled(call);

/** Gated calls run one at a time, in the order proposed. In a calls stage they wait for a pending read before them too. */
export function nextGatedCall(context: RunContext): Call | undefined {
  const isList = context.turn?.reply === undefined;
  const next = callsOf(context).find((call) => isGatedAndOpen(call) || (isList && call.status === "pending"));
  return next?.gated ? next : undefined;
}

/** The call whose reservation has been named, and not yet taken. */
export function reservingCall(context: RunContext): Call | undefined {
  const call = nextGatedCall(context);
  return call?.reservation && !call.reservation.isHeld ? call : undefined;
}

/** The reads that can run now, together. In a calls stage, a read that was listed after a write waits for it. */
export function readyReads(context: RunContext): Call[] {
  const calls = callsOf(context);
  const barrier = context.turn?.reply === undefined ? calls.find(isGatedAndOpen) : undefined;
  return calls.slice(0, barrier && calls.indexOf(barrier)).filter((call) => !call.gated && call.status === "ready");
}

export function callsWith(context: RunContext, status: Call["status"]): Call[] {
  return callsOf(context).filter((call) => call.status === status);
}

/** The calls whose child runs have started, and have not been heard to end. */
export function liveChildren(context: RunContext): Call[] {
  return callsWith(context, "pending").filter(({ child }) => child !== undefined);
}

export function hasWorkingChild(context: RunContext): boolean {
  return liveChildren(context).some(({ child }) => !child?.isWaiting);
}

/** The cleared calls that need an approval, and for which nobody has been asked yet. */
export function unaskedCalls(context: RunContext): Call[] {
  return callsWith(context, "ready").filter((call) => call.gated && !call.isAutomatic);
}

/** Whether the current stage is a list of calls, as opposed to a model's. */
export function isCallsStage({ turn, outputs, fallback }: RunContext): boolean {
  return turn !== undefined && turn.reply === undefined && turn.stage === outputs.length && !fallback;
}
