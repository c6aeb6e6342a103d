import type { Fact } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";
import { callsOf, callsWith, liveChildren } from "../run/turn.ts";
import { hasUnknownWrite, isEnding, isScreened, isWriteInFlight } from "./calls.ts";

export function hasPendingCalls(context: RunContext): boolean {
  return callsWith(context, "pending").length > 0;
}

export function hasLiveChildren(context: RunContext): boolean {
  return liveChildren(context).length > 0;
}

/** A write's receipt is worth waiting for, and no child may outlive its parent. */
export function mustWaitToEnd(context: RunContext): boolean {
  return isWriteInFlight(context) || hasLiveChildren(context);
}

/** A token may come back before `run` has returned, and still settles a write that has become unknown. */
export function completesCall(context: RunContext, { outcome, tally }: Fact<"call.completed">): boolean {
  const call = callsOf(context).find(({ id }) => id === outcome.callId);
  if (tally) return call?.child !== undefined && call.status === "pending";
  return call?.deferral !== undefined && ["running", "pending", "unknown"].includes(call.status);
}

/** Reports may overtake each other, and come more than once. */
export function isChildNews(context: RunContext, { callId, version }: Fact<"child.moved">): boolean {
  return liveChildren(context).some(({ id, child }) => id === callId && version > (child?.heardAt ?? 0));
}

/** Something has happened to the turn's calls since they were last screened. A candidate's review has no calls. */
export function hasTurnChanged(context: RunContext): boolean {
  return !isScreened(context) && (context.requests?.[0]?.kind ?? "call") === "call";
}

export function needsNoOperator(context: RunContext): boolean {
  return !hasUnknownWrite(context) || isEnding(context);
}
