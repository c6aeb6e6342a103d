import { expiryOf, isOutdatedApproval } from "../run/approval.ts";
import type { Fact, Screening } from "../run/events.ts";
import { isSteered } from "../run/needs.ts";
import type { DenialCode } from "../run/reasons.ts";
import type { Call, Grant, RunContext } from "../run/record.ts";
import { isSettled, unaskedCalls } from "../run/turn.ts";
import { closeDecided, closeExpired, closeForRevision } from "./approval.ts";
import { grantsOf, openRequest } from "./requests.ts";
import { changeCalls, deny, giveUpOn, withdrawCalls } from "./turn.ts";
import { inOrder, type Update } from "./update.ts";

/** Each grant of an approved plan goes to one call, and is then gone. */
export function openTurn(context: RunContext, event: Fact<"calls.proposed">): Update {
  const { calls, previous } = event;
  const { callCount = 0, outputs, reply } = context;
  const grants = reply === undefined ? [...(context.plan?.grants ?? [])] : [];
  const proposed = calls.map(({ done, ...call }, index): Call => {
    if (done) return done;
    const at = grants.findIndex((grant) => grant.tool === call.tool && grant.args === call.args);
    const [grant] = at < 0 ? [] : grants.splice(at, 1);
    return { ...call, id: `c${callCount + index + 1}`, status: "proposed", grant };
  });
  const opened: Update = {
    turn: { previous, stage: outputs.length, reply, calls: proposed },
    callCount: callCount + calls.length,
    conversation: context.conversation && { ...context.conversation, lacksTurn: true },
    package: event.package ?? context.package,
    attemptType: "turn",
    plan: undefined,
    sent: undefined,
    // The model has answered it, so it is part of the conversation now.
    feedback: undefined,
    failure: undefined,
  };
  return isSteered(context) ? inOrder({ ...context, ...opened }, withdrawCalls) : opened;
}

/** A paused reply is a turn without calls, so the replay that follows goes on from it. */
export function keepPaused(context: RunContext, { paused }: Fact<"model.failed">): Update {
  if (!paused) return {};
  return openTurn(
    { ...context, reply: paused.reply },
    { type: "calls.proposed", calls: [], previous: paused.previous },
  );
}

export const warnOfRepetition = (): Update => ({ warned: true });
export const noteProgress = (): Update => ({ warned: undefined });

export function awaitScreening(): Update {
  return { screened: undefined };
}

/** Why a grant does not cover the call as it stands now, if it doesn't. */
function flawOf(grant: Grant, call: Call, nowMs: number): DenialCode | undefined {
  if (grant.tool !== call.tool || grant.args !== call.args || grant.policy !== call.policy)
    return "approval_invalidated";
  return nowMs < grant.expiresAtMs ? undefined : "approval_expired";
}

function applyVerdict(call: Call, verdict: Screening, nowMs: number): Call {
  const { tool, risk, gated, args, fingerprint } = verdict;
  const known = { ...call, tool, risk, gated, args, fingerprint };
  if (verdict.denial) return { ...deny(known, verdict.denial, verdict.detail), repeat: verdict.repeat };
  const { policy, idempotent, transactional, timeoutMs, terms, isAutomatic, deferral, child, logAt } = verdict;
  // What has been reserved is what has to be closed, whatever the rules would say now.
  const needs = call.reservation ? call.needs : verdict.needs;
  const cleared = { ...known, policy, idempotent, transactional, timeoutMs, needs, deferral, child, logAt };
  if (!call.grant) return { ...cleared, status: "ready", terms, isAutomatic };
  const flaw = flawOf(call.grant, cleared, nowMs);
  return flaw ? deny(cleared, flaw) : { ...cleared, status: gated ? "granted" : "ready" };
}

export function recordScreening(context: RunContext, { verdicts }: Fact<"calls.screened">): Update {
  const byCall = new Map(verdicts.map((verdict) => [verdict.callId, verdict]));
  const changed = changeCalls(context, (call) => {
    const verdict = byCall.get(call.id);
    // A message or a completion may have withdrawn the call while it was screened.
    return verdict && !isSettled(call) ? applyVerdict(call, verdict, context.nowMs) : call;
  });
  return { ...changed, screened: true };
}

export function requestCallApprovals(context: RunContext): Update {
  const unasked = unaskedCalls(context);
  return inOrder(
    context,
    ...unasked.map(({ id, toolCallId, terms }) => (current: RunContext) => {
      return terms ? openRequest(current, terms, { kind: "call", callId: id, toolCallId }) : {};
    }),
    (current) =>
      changeCalls(current, (call) => (unasked.includes(call) ? { ...call, status: "asked", terms: undefined } : call)),
  );
}

function changeAskedCall(context: RunContext, number: number, close: Update, change: (call: Call) => Call): Update {
  const callId = context.requests?.find((request) => request.number === number)?.callId;
  return inOrder({ ...context, ...close }, (current) =>
    changeCalls(current, (call) => (call.id === callId ? change(call) : call)),
  );
}

export function decideCall(context: RunContext, event: Fact<"approval.decided">): Update {
  const request = context.requests?.find(({ number }) => number === event.request);
  if (!request) return {};
  const isInvalidated = isOutdatedApproval(event, request);
  const close = isInvalidated ? closeForRevision(context, event) : closeDecided(context, event);
  return changeAskedCall(context, event.request, close, (call) => {
    if (isInvalidated) return deny(call, "approval_invalidated");
    if (event.decision === "approve") return { ...call, status: "granted", grant: grantsOf(request, event)[0] };
    if (event.decision === "reject") return deny(call, "approval_refused", event.note);
    if (event.args === undefined) return deny(call, "revision_requested", event.note);
    // New arguments start at the top of the pipeline, and need an approval of their own.
    return { ...call, status: "proposed", input: event.args, args: undefined, revised: true, referral: undefined };
  });
}

export function denyUnanswered(context: RunContext, event: Fact<"approver.failed" | "approval.decided">): Update {
  const isDuplicate = context.requests?.some(({ number, duplicateOf }) => number === event.request && duplicateOf);
  const code = event.type === "approver.failed" ? event.code : isDuplicate ? "duplicate_call" : "approver_error";
  return changeAskedCall(context, event.request, closeDecided(context, event), (call) => deny(call, code));
}

export function denyExpired(context: RunContext): Update {
  const expired = new Set(
    context.requests?.filter((request) => expiryOf(request) <= context.nowMs).map(({ callId }) => callId),
  );
  return inOrder(context, closeExpired, (current) =>
    changeCalls(current, (call) => (expired.has(call.id) ? deny(call, "approval_expired") : call)),
  );
}

/** Every call gets a result, also when the run leaves the turn unfinished. What is in flight becomes unknown. */
export function abandonTurn(context: RunContext): Update {
  return changeCalls(context, (call) => {
    if (isSettled(call) || call.status === "unknown") return call;
    // A child is stopped, and then reports for itself.
    if (call.status === "pending") return call.child ? call : giveUpOn(call);
    return call.status === "running" ? { ...call, status: "unknown" } : deny(call, "call_abandoned");
  });
}
