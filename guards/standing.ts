import { DEFAULT_ROLE, digestOf, expiryOf, needsPerson } from "../run/approval.ts";
import type { Reviewer, RunEvent } from "../run/events.ts";
import type { OpenRequest, RunContext, RunIdentity } from "../run/record.ts";

// Whether a decision counts at all. The chart's guards rest on this, and so does the answer that a reviewer is given.

type Decided = RunEvent<"approval.decided">;

export type Refusal = "not_found" | "forbidden" | "already_decided" | "expired" | "stale";

export function requestOf({ requests }: RunContext, event: Decided): OpenRequest | undefined {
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
  const asksForPerson = needsPerson(gate) || duplicateOf !== undefined;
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
  if (event.digest !== digestOf(run, request)) return "stale";
  // Whoever has approved can still refuse or correct, but counts once.
  const isSecondVote = event.decision === "approve" && request.votes?.includes(event.signature ?? "");
  return isSecondVote && event.value === undefined ? "already_decided" : undefined;
}
