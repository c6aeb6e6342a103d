import { DEFAULT_ROLE, digestOf, expiryOf } from "../contract/approval.ts";
import type { Reviewer, RunEvent } from "../contract/events.ts";
import type { OpenRequest, RunContext, RunIdentity } from "../contract/record.ts";

type Decided = RunEvent<"approval.decided">;

export type Refusal = "not_found" | "forbidden" | "already_decided" | "expired" | "stale";

function requestOf({ requests }: RunContext, event: Decided): OpenRequest | undefined {
  return requests?.find((request) => request.number === event.request);
}

/** Nobody reviews their own request, unless the gate is there to ask them. */
export function hasAuthority(
  { gate }: Pick<OpenRequest, "gate">,
  run: Pick<RunIdentity, "tenant" | "actor">,
  reviewer: Reviewer,
): boolean {
  if (reviewer.tenant !== run.tenant) return false;
  if (gate.by === "requester") return reviewer.id === run.actor;
  return reviewer.id !== run.actor && reviewer.roles?.includes(gate.role ?? DEFAULT_ROLE) === true;
}

/** A standing policy can refuse anything, but opens only a gate that asks for no person. */
function isWithinStandingPolicy({ gate, duplicateOf }: OpenRequest, { decision }: Decided): boolean {
  const asksForPerson = gate.role !== undefined || gate.by !== undefined || duplicateOf !== undefined;
  return decision === "reject" || (decision === "approve" && !asksForPerson);
}

/** Why a decision does not count, if it doesn't. Another tenant learns nothing, not even that the request exists. */
export function refusalOf(context: RunContext, event: Decided): Refusal | undefined {
  const { run, spent, lapsed } = context;
  const { reviewer } = event;
  if (event.request > (spent.approvals ?? 0)) return "not_found";
  if (reviewer?.tenant !== undefined && reviewer.tenant !== run.tenant) return "not_found";
  const request = requestOf(context, event);
  if (!request) return lapsed?.[event.request] ?? "already_decided";
  if (!(reviewer ? hasAuthority(request, run, reviewer) : isWithinStandingPolicy(request, event))) return "forbidden";
  if (event.atMs >= expiryOf(request)) return "expired";
  return event.digest === digestOf(run, request) ? undefined : "stale";
}

export function isDecisionValid(context: RunContext, event: Decided): boolean {
  return refusalOf(context, event) === undefined;
}

/** The approver answered for itself, beyond its authority. Unlike a person, it won't be back with a better answer. */
export function isApproverOverreaching(context: RunContext, event: Decided): boolean {
  return event.effectId !== undefined && !isDecisionValid(context, event);
}

/** The reviewer agreed to something that is no longer what would run. */
export function isInvalidated(context: RunContext, event: Decided): boolean {
  const isChanged = event.policy !== requestOf(context, event)?.policy;
  return event.decision === "approve" && isDecisionValid(context, event) && isChanged;
}

export function isApproved(context: RunContext, event: Decided): boolean {
  return event.decision === "approve" && isDecisionValid(context, event) && !isInvalidated(context, event);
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
  return requestOf(context, event)?.kind === "call" && event.decision !== "transfer" && isDecisionValid(context, event);
}

export function isAboutCalls({ requests }: RunContext): boolean {
  return requests?.[0]?.kind === "call";
}

export function hasOpenRequests({ requests }: RunContext): boolean {
  return requests !== undefined && requests.length > 0;
}
