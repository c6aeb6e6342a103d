import { BY_RULE, digestOf, requestIdOf } from "../run/approval.ts";
import { type AuditedCall, CHART_VERSION, type ControlEvent, EVIDENCE } from "../run/control-event.ts";
import type { RunEvent } from "../run/events.ts";
import { handoverOf } from "../run/handover.ts";
import type { Call, RunContext, RunRecord } from "../run/record.ts";
import { isTerminal } from "../run/states.ts";
import { originOf } from "../run/lineage.ts";
import { childIdOf } from "../run/thread/ids.ts";
import { callsOf } from "../run/turn.ts";
import { CAUSE } from "./edges.ts";
import { askedIn, factsOfTrigger } from "./step-facts.ts";
import type { Move, Position } from "./stepper.ts";

// Turns the edges that a step took into the evidence that is stored with it.

type Decision = Pick<ControlEvent, "kind" | "owner" | "reason" | "sequence">;

let lastTime = { atMs: 0, iso: "" };

/** The events of one commit mostly share a millisecond, and formatting a date is slow. */
function isoOf(atMs: number): string {
  if (atMs !== lastTime.atMs || !lastTime.iso) lastTime = { atMs, iso: new Date(atMs).toISOString() };
  return lastTime.iso;
}

function describe(
  before: Position,
  after: Position,
  event: RunEvent,
  { kind, owner, reason, sequence }: Decision,
): ControlEvent {
  const { run, policy, version } = after.context;
  return {
    id: `${run.id}:${sequence}`,
    runId: run.id,
    correlationId: run.correlationId ?? run.id,
    workflow: run.workflow,
    workflowVersion: run.workflowVersion,
    harness: CHART_VERSION,
    kind,
    sequence,
    from: before.state,
    to: after.state,
    trigger: event.type,
    version,
    priorVersion: kind === "ignored" ? version : version - 1,
    owner,
    reason,
    at: isoOf(event.atMs),
    policy: policy.id,
    stage: policy.stages.length > 1 ? policy.stages[before.context.outputs.length] : undefined,
    route: after.context.route?.name,
    prompt: after.context.prompt,
    context: after.context.package?.id,
    candidate: after.context.candidate ?? after.context.reply,
    budget: { before: before.context.spent, after: after.context.spent, limits: undefined },
    // Set later, where they apply. Naming them here gives every event one shape, which is much faster to pack.
    transition: undefined,
    provenance: undefined,
    redacted: undefined,
    cause: undefined,
    fingerprint: undefined,
    supersedes: undefined,
    forkOf: undefined,
    call: undefined,
    outcome: undefined,
    transfer: undefined,
    degraded: undefined,
    evidence: undefined,
    approvals: undefined,
    checks: undefined,
    usage: undefined,
    attempt: undefined,
    facts: undefined,
  };
}

const evidenceNames = new Set<string>(EVIDENCE);

/** The payloads that an event refers to. */
function evidenceOf(event: RunEvent): ControlEvent["evidence"] {
  let evidence: Record<string, unknown> | undefined;
  for (const name in event) {
    const ref = evidenceNames.has(name) ? event[name as keyof RunEvent] : undefined;
    if (ref !== undefined) (evidence ??= {})[name] = ref;
  }
  return evidence;
}

function requestNamedBy({ run, requests }: RunContext, event: RunEvent): ControlEvent["approvals"] {
  if (!("request" in event) || typeof event.request !== "number") return undefined;
  const id = requestIdOf(run.id, event.request);
  if (event.type !== "approval.decided") return [{ id }];
  const decided = { id, decision: event.decision, reviewer: event.reviewer?.id };
  const [from, to] = [requests?.find(({ number }) => number === event.request)?.subject, event.value ?? event.args];
  return [from && to ? { ...decided, changed: { from, to } } : decided];
}

/** What the trigger itself said. It goes with the first edge that the trigger took. */
function addFacts(described: ControlEvent, context: RunContext, event: RunEvent): void {
  described.approvals = requestNamedBy(context, event);
  if ("checks" in event) described.checks = event.checks;
  // Every call that is cleared has passed the same guardrails. A denied one has its own event.
  if (event.type === "calls.screened") described.checks = event.verdicts.find(({ denial }) => !denial)?.checks;
  if (event.type === "calls.screened" && event.unanswered)
    described.checks = event.verdicts.find(({ checks }) => checks?.[0]?.status === "errored")?.checks;
  if (event.type === "preparation.failed") described.context = event.packageId ?? described.context;
  if ("usage" in event) described.usage = event.usage;
}

function describeEdge(before: Position, move: Move, event: RunEvent, sequence: number): ControlEvent {
  const { edge, context } = move;
  const { failure, run } = context;
  const only = edge.reasons[0];
  const hasFailure = only === CAUSE || edge.reasons.length > 1 || only === "no_progress";
  const reason = (hasFailure ? failure?.code : only) ?? CAUSE;
  const described = describe(before, move, event, { kind: "transition", owner: edge.owner, reason, sequence });
  described.transition = edge.id;
  if (hasFailure) {
    described.cause = failure?.cause;
    described.fingerprint = failure?.fingerprint;
  }
  if (before.state === "received") Object.assign(described, { supersedes: run.supersedes, forkOf: originOf(run) });
  if (before.state === "received" || context.limits !== before.context.limits) described.budget.limits = context.limits;
  if (isTerminal(move.state)) described.outcome = move.state;
  if (move.state === "transferred") described.transfer = handoverOf(context);
  if (move.state === "degraded") described.degraded = context.degraded;

  const attempt = context.attempt ?? before.context.attempt;
  if (attempt || context.attemptType !== before.context.attemptType) {
    const consulting = context.consulting ?? before.context.consulting;
    described.attempt = {
      type: context.attemptType,
      id: attempt?.id,
      model: attempt?.model,
      request: attempt?.request,
      promptHash: event.type === "request.built" ? event.promptHash : undefined,
      consulting,
    };
    if (event.type === "request.built" && context.attempt) Object.assign(described.attempt, event.stored);
  }
  return described;
}

/** What the edge has asked of people. */
function addAsked(described: ControlEvent, before: RunContext, { run, requests, question }: RunContext): void {
  if (question && question !== before.question) described.facts = { ...described.facts, question: question.text };
  const opened = requests?.filter(({ number }) => number > (before.spent.approvals ?? 0));
  if (!opened?.length) return;
  const named = opened.map((request) => ({ id: requestIdOf(run.id, request.number), digest: digestOf(run, request) }));
  // A correction closes one request and opens another on the same edge.
  described.approvals = [...(described.approvals ?? []), ...named];
  described.facts = { ...described.facts, requests: opened.map(askedIn) };
}

const CALL_REASONS = {
  running: "calls_cleared",
  pending: "call_pending",
  unknown: "outcome_unknown",
  succeeded: "call_succeeded",
  failed: "call_failed",
};

function audited({ run }: RunContext, call: Call, status: AuditedCall["status"]): AuditedCall {
  const { id, toolCallId, tool, risk, args, input, result, child } = call;
  const named: AuditedCall = { id, toolCallId, tool, risk, status, refs: { args: args ?? input, result } };
  if (child?.number) named.child = { runId: childIdOf(run, child.number), share: child.share, spent: child.spent };
  return named;
}

function guardrailsMetBy({ id }: Call, event: RunEvent): ControlEvent["checks"] {
  return event.type === "calls.screened" ? event.verdicts.find(({ callId }) => callId === id)?.checks : undefined;
}

/** Each dispatch, outcome and denial of a call is an event of its own. */
function describeCalls(before: Position, move: Move, event: RunEvent, sequence: number): ControlEvent[] {
  const earlier = new Map(callsOf(before.context).map((call) => [call.id, call.status]));
  const described: ControlEvent[] = [];
  for (const call of callsOf(move.context)) {
    const { status, grant, denial } = call;
    if (status === earlier.get(call.id) || !(status === "denied" || status in CALL_REASONS)) continue;
    const reason = denial ?? CALL_REASONS[status as keyof typeof CALL_REASONS];
    const decision = {
      kind: denial ? "denial" : "call",
      owner: move.edge.owner,
      reason,
      sequence: sequence + described.length,
    } as const;
    const request = grant?.request ?? before.context.requests?.find(({ callId }) => callId === call.id)?.number;
    const approvals =
      request === undefined || request === BY_RULE ? undefined : [{ id: requestIdOf(move.context.run.id, request) }];
    described.push({
      ...describe(move, move, event, decision),
      approvals,
      checks: guardrailsMetBy(call, event),
      call: audited(move.context, call, status as AuditedCall["status"]),
    });
  }
  return described;
}

/** No gate saw these, and no budget counts them. The record has none of them, so they are told of here alone. */
function describeProviderCalls(before: Position, move: Move, event: RunEvent, sequence: number): ControlEvent[] {
  if (event.type !== "model.replied" || !event.providerCalls) return [];
  return event.providerCalls.map((call, at) => ({
    ...describe(move, move, event, {
      kind: "call",
      owner: "tool",
      reason: CALL_REASONS[call.status],
      sequence: sequence + at,
    }),
    call: audited(
      move.context,
      { ...call, id: `p${before.context.spent.modelCalls}-${at + 1}`, risk: "read" },
      call.status,
    ),
  }));
}

export function describeMoves(record: RunRecord, event: RunEvent, moves: Move[]): ControlEvent[] {
  const events: ControlEvent[] = [];
  let before: Position = record;
  for (const move of moves) {
    const described = describeEdge(before, move, event, record.sequence + events.length + 1);
    if (before === record) {
      addFacts(described, record.context, event);
      described.evidence = evidenceOf(event);
      described.facts = factsOfTrigger(record.context, event);
    }
    addAsked(described, before.context, move.context);
    events.push(described);
    if (before === record) events.push(...describeProviderCalls(before, move, event, described.sequence + 1));
    if (before.context.turn !== move.context.turn)
      events.push(...describeCalls(before, move, event, described.sequence + 1));
    before = move;
  }
  return events;
}

export function describeIgnored(record: RunRecord, event: RunEvent, why: string): ControlEvent {
  const reason = event.type === "approval.decided" && why === "not_applicable" ? "decision_refused" : why;
  const described = describe(record, record, event, {
    kind: "ignored",
    owner: "harness",
    reason,
    sequence: record.sequence,
  });
  if (event.type === "receipt.arrived" || event.type === "call.completed") {
    const { callId, status, result } = event.outcome;
    const call = callsOf(record.context).find(({ id }) => id === callId);
    if (call) described.call = audited(record.context, { ...call, result }, status);
    return { ...described, evidence: result === undefined ? undefined : { result } };
  }
  if ("cost" in event) {
    described.cost = event.cost;
    described.attempt = { type: record.context.attemptType, id: event.attemptId };
  }
  // Its payloads are not kept, so it refers to none.
  addFacts(described, record.context, event);
  for (const approval of described.approvals ?? []) delete approval.changed;
  return described;
}
