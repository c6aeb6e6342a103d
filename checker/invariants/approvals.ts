import { digestOf } from "../../contract/approval.ts";
import type { BoundCall, Grant, OpenRequest } from "../../contract/record.ts";
import { callsOf } from "../../contract/turn.ts";
import { expiresAt } from "../offers/decisions.ts";
import { approved, callIn, type Invariant, requestOf } from "./invariant.ts";

export const isSameCall = (a: Partial<BoundCall>, b: Partial<BoundCall>): boolean =>
  a.tool === b.tool && a.args === b.args && a.policy === b.policy;

export const approvalsFailClosed: Invariant = (transition) => {
  const { event, offer, before, after } = transition;
  const isExpiring = event.type === "deadline.passed" && !offer.endsLifetime;
  const expired = isExpiring ? before.context.requests?.filter((request) => expiresAt(request) <= event.atMs) : [];
  const answered = event.type === "approver.notified" || approved(transition) ? undefined : requestOf(transition);
  const decision = event.type === "approval.decided" && !offer.overreaches ? event.decision : undefined;
  if (decision === "transfer") return undefined;

  for (const { kind, callId, number } of [...(expired ?? []), ...(answered ? [answered] : [])]) {
    if (after.context.requests?.some((open) => open.number === number)) return "The request stays open.";
    if (kind === "call") {
      const call = callIn(after, callId);
      const isEdited = event.type === "approval.decided" && event.args !== undefined;
      const isClosed = isEdited ? call?.status === "proposed" && !call.grant && !call.args : call?.status === "denied";
      if (!isClosed) return `${call?.tool} was not approved, and is ${call?.status}.`;
    } else if (!isExpiring && decision !== "revise" && decision !== "approve" && after.state !== "rejected")
      return `The ${kind} was not approved, and the run is ${after.state}.`;
  }
  return undefined;
};

const OTHER = "something else";

function alterationsOf(request: OpenRequest): Record<string, Partial<OpenRequest>> {
  const [call = { tool: "", args: "", policy: "" }] = request.calls;
  return {
    subject: { subject: OTHER },
    evidence: { evidence: OTHER },
    policy: { policy: OTHER },
    plan: { plan: OTHER },
    role: { gate: { ...request.gate, role: OTHER } },
    version: { version: request.version + 1 },
    expiry: { expiresInMs: request.expiresInMs + 1 },
    tool: { calls: request.calls.toSpliced(0, 1, { ...call, tool: OTHER }) },
    arguments: { calls: request.calls.toSpliced(0, 1, { ...call, args: OTHER }) },
  };
}

export const requestsBindWhatIsShown: Invariant = ({ event, before, after, opened }) => {
  const { run, version, nowMs } = after.context;
  for (const request of opened) {
    const verdict =
      event.type === "calls.screened" ? event.verdicts.find(({ callId }) => callId === request.callId) : undefined;
    const given = (verdict && !verdict.denial && verdict.terms) || (event.type === "candidate.checked" && event.terms);
    const kept = request.kind === "waiver" ? before.context.waivable : undefined;
    const terms = kept?.terms || given || callIn(before, request.callId)?.terms;
    const isAsGiven =
      terms?.subject === request.subject &&
      terms.policy === request.policy &&
      terms.gate.role === request.gate.role &&
      terms.gate.by === request.gate.by &&
      expiresAt(request) === nowMs + terms.expiresInMs;
    if (!isAsGiven || request.version !== version) return "The request is not for what the reviewer has to see.";
    if (request.number <= (before.context.spent.approvals ?? 0))
      return "The request takes the number of an earlier one.";
  }
  const [request, sibling] = opened;
  if (sibling) return sibling.number === request?.number && "Two requests share a number.";
  if (!request) return undefined;
  const digest = digestOf(run, request);
  const loose =
    Object.entries(alterationsOf(request)).find(
      ([, change]) => digestOf(run, { ...request, ...change }) === digest,
    )?.[0] ?? ["id", "tenant", "salt"].find((field) => digestOf({ ...run, [field]: OTHER }, request) === digest);
  return loose && `The digest stays the same when the ${loose} changes.`;
};

export const grantsComeFromApprovals: Invariant = (transition) => {
  const { event, before, after } = transition;
  const request = approved(transition);
  const isGiven = (grant: Grant): boolean =>
    grant.request === request?.number &&
    grant.expiresAtMs === expiresAt(request) &&
    request.calls.some((call) => isSameCall(call, grant));

  const { plan } = after.context;
  if (plan && plan !== before.context.plan && !(plan.calls === request?.plan && plan.grants.every(isGiven)))
    return "A plan is covered by no approval.";
  if (plan && event.type === "calls.proposed") return "A plan's approval can be used again.";

  const unused = event.type === "calls.proposed" ? [...(before.context.plan?.grants ?? [])] : [];
  for (const { id, tool, grant, status } of callsOf(after.context)) {
    const was = callIn(before, id);
    if (status === "granted" && (!grant || was?.dispatches))
      return `${tool} counts as approved, with no unused approval.`;
    if (!grant || grant === was?.grant || (request?.callId === id && isGiven(grant))) continue;
    const at = unused.findIndex((planned) => planned.tool === tool && isSameCall(planned, grant));
    if (at < 0) return `${tool} holds an approval that nobody gave it.`;
    unused.splice(at, 1);
  }
  return undefined;
};
