import { isOutdatedApproval } from "../run/approval.ts";
import type { RunEvent } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";
import { refusalOf, requestOf } from "./standing.ts";

type Decided = RunEvent<"approval.decided">;

export function isDecisionValid(context: RunContext, event: Decided): boolean {
  return refusalOf(context, event) === undefined;
}

/** The approver answered for itself, beyond its authority. Unlike a person, it won't be back with a better answer. */
export function isApproverOverreaching(context: RunContext, event: Decided): boolean {
  return event.effectId !== undefined && !isDecisionValid(context, event);
}

export function isInvalidated(context: RunContext, event: Decided): boolean {
  return isOutdatedApproval(event, requestOf(context, event)) && isDecisionValid(context, event);
}

function isVote(context: RunContext, event: Decided): boolean {
  return event.decision === "approve" && isDecisionValid(context, event) && !isInvalidated(context, event);
}

/** The reviewer's correction has changed who has to approve it, or what follows from it. */
export function needsNewReview(context: RunContext, event: Decided): boolean {
  return event.terms !== undefined && event.hardFailure === undefined && isVote(context, event);
}

/** A candidate that now fails a hard check needs no more reviewers to find that out. */
export function isShortOfQuorum(context: RunContext, event: Decided): boolean {
  const request = requestOf(context, event);
  const isShort = (request?.votes?.length ?? 0) + 1 < (request?.gate.quorum ?? 1);
  return isShort && event.terms === undefined && event.hardFailure === undefined && isVote(context, event);
}

export function isApproved(context: RunContext, event: Decided): boolean {
  return isVote(context, event) && !isShortOfQuorum(context, event) && !needsNewReview(context, event);
}

export function failsHardCheckAgain(_: RunContext, event: Decided): boolean {
  return event.hardFailure !== undefined;
}

export function isRefused(context: RunContext, event: Decided): boolean {
  return event.decision === "reject" && isDecisionValid(context, event);
}

export function needsRevision(context: RunContext, event: Decided): boolean {
  return (event.decision === "revise" && isDecisionValid(context, event)) || isInvalidated(context, event);
}

export function isHandedOver(context: RunContext, event: Decided): boolean {
  return event.decision === "transfer" && isDecisionValid(context, event);
}

/** A valid decision that is about one call, and not about the whole run. */
export function decidesCall(context: RunContext, event: Decided): boolean {
  const isAboutCall = requestOf(context, event)?.kind === "call" && event.decision !== "transfer";
  return isAboutCall && isDecisionValid(context, event) && !isShortOfQuorum(context, event);
}

export function isAboutCalls({ requests }: RunContext): boolean {
  return requests?.[0]?.kind === "call";
}

export function hasOpenRequests({ requests }: RunContext): boolean {
  return requests !== undefined && requests.length > 0;
}
