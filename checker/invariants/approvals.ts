import { BY_RULE, digestOf } from "../../run/approval.ts";
import type { BoundCall, Call, Grant, OpenRequest } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import { quorumOf } from "../gates.ts";
import { expiresAt } from "../offers/decisions.ts";
import { approved, callIn, type Invariant, isPostponed, isShortVote, requestOf } from "./invariant.ts";

export const isSameCall = (a: Partial<BoundCall>, b: Partial<BoundCall>): boolean =>
  a.tool === b.tool && a.args === b.args && a.policy === b.policy;

export const approvalsFailClosed: Invariant = (transition) => {
  if (isPostponed(transition)) return undefined;
  const { event, offer, before, after } = transition;
  const isExpiring = event.type === "deadline.passed" && !offer.endsLifetime;
  const expired = isExpiring ? before.context.requests?.filter((request) => expiresAt(request) <= event.atMs) : [];
  const answered =
    event.type === "approver.notified" || approved(transition) || isShortVote(transition)
      ? undefined
      : requestOf(transition);
  const decision = event.type === "approval.decided" && !offer.overreaches ? event.decision : undefined;
  if (decision === "transfer") return undefined;
  // A refusal is an answer. Where there was none, the case goes to the owner if there is one.
  const ending = decision === undefined && transition.world.definition.options.transfer ? "transferred" : "rejected";

  for (const { kind, callId, number } of [...(expired ?? []), ...(answered ? [answered] : [])]) {
    if (after.context.requests?.some((open) => open.number === number)) return "The request stays open.";
    if (kind === "call") {
      const call = callIn(after, callId);
      const isEdited = event.type === "approval.decided" && event.args !== undefined;
      const isClosed = isEdited ? call?.status === "proposed" && !call.grant && !call.args : call?.status === "denied";
      if (!isClosed) return `${call?.tool} was not approved, and is ${call?.status}.`;
    } else if (!isExpiring && decision !== "revise" && decision !== "approve" && after.state !== ending)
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
    ...(request.gate.needsPerson && { quorum: { gate: { ...request.gate, quorum: quorumOf(request.gate) + 1 } } }),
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
    const given = (verdict && !verdict.denial && verdict.terms) || ("terms" in event && event.terms);
    const kept = request.kind === "waiver" ? before.context.waivable : undefined;
    const terms = kept?.terms || given || callIn(before, request.callId)?.terms;
    const isAsGiven =
      terms?.subject === request.subject &&
      terms.policy === request.policy &&
      terms.gate.role === request.gate.role &&
      terms.gate.by === request.gate.by &&
      terms.gate.quorum === request.gate.quorum &&
      terms.gate.needsPerson === request.gate.needsPerson &&
      terms.plan === request.plan &&
      terms.calls === request.calls &&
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

/** Takes the grant out of those that are left, and says whether it was among them. */
function useUp(unused: Grant[], grant: Grant): boolean {
  const at = unused.findIndex(
    (other) => isSameCall(other, grant) && other.request === grant.request && other.expiresAtMs === grant.expiresAtMs,
  );
  return at >= 0 && unused.splice(at, 1).length > 0;
}

/** Grants are counted: however they pass from an approval to a plan to a call, none is made or copied. */
export const grantsComeFromApprovals: Invariant = (transition) => {
  const { event, before, after } = transition;
  const request = approved(transition);
  const given =
    request?.calls.map((call) => ({ ...call, request: request.number, expiresAtMs: expiresAt(request) })) ?? [];

  const { plan } = after.context;
  if (plan && plan !== before.context.plan) {
    if (plan.calls !== request?.plan) return "A plan is covered by no approval.";
    if (!plan.grants.every((grant) => useUp(given, grant))) return "A plan holds more than its approval gave.";
  }
  if (plan && event.type === "calls.proposed") return "A plan's approval can be used again.";

  const planned = event.type === "calls.proposed" ? [...(before.context.plan?.grants ?? [])] : [];
  for (const { id, tool, grant, status } of callsOf(after.context)) {
    const was = callIn(before, id);
    if (status === "granted" && (!grant || was?.dispatches))
      return `${tool} counts as approved, with no unused approval.`;
    // What a rule may approve has an invariant of its own.
    if (!grant || grant === was?.grant || grant.request === BY_RULE) continue;
    if (grant.tool !== tool || !useUp(request?.callId === id ? given : planned, grant))
      return `${tool} holds an approval that nobody gave it, or that another call has used.`;
  }
  return undefined;
};

/** Nothing that was shown, approved or prepared for the old input carries over to the new one. */
export const migrationsVoidApprovals: Invariant = ({ event, before, after }) => {
  const { input, requests = [], plan, waivable, consulting, prompt } = after.context;
  if (event.type !== "run.migrated" || input === before.context.input) return undefined;
  if (waivable || requests.some(({ outdated }) => !outdated)) return "A request about the old input can be approved.";
  const isUnused = ({ grant, status, dispatches }: Call): boolean =>
    grant !== undefined && status !== "denied" && !dispatches;
  if (plan || callsOf(after.context).some(isUnused)) return "An approval for the old input can be used.";
  return after.state === "prepared" && !consulting && prompt && "A prompt from the old input is about to be sent.";
};
