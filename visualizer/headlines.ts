// An event in a few words, the same on the page and in the terminal.

import type { EdgeId } from "../machines/edges.ts";
import type { Budget, BudgetLine } from "../run/budget.ts";
import type { AuditedCall, ControlEvent } from "../run/control-event.ts";
import type { EventType } from "../run/events.ts";
import type { State } from "../run/states.ts";
import { childHeadline, LONG_WORK_HEADLINES } from "./long-work.ts";
import { DEFAULT_ROUTE } from "../workflow/definition.ts";
import { plural } from "./figures.ts";

/** Steps that every run takes, or that the events of the calls themselves tell better. */
// biome-ignore format: a list of names.
const ROUTINE: readonly string[] = [
  "prepare", "announce", "screen", "rescreen", "awaitDecisions", "dispatchReads", "dispatchWrite", "recordOutcomes",
  "returnOutcomes", "nextTurn", "endCallsStage", "reserve", "holdReservation", "completeCall",
  "noteChild", "resumeTurn", "reviewTurn",
] satisfies EdgeId[];

export function isRoutine({ kind, transition = "", route, approvals = [], usage }: ControlEvent): boolean {
  if (kind !== "transition" || usage || approvals.some(({ decision, digest }) => decision ?? digest)) return false;
  return ROUTINE.includes(transition) || (transition === "takeFirstRoute" && route === DEFAULT_ROUTE);
}

/** Edges that spend a line of the budget. */
const COUNTED: Partial<Record<EdgeId, [name: string, line: BudgetLine]>> = {
  invoke: ["Model call", "modelCalls"],
  repair: ["Repair", "repairs"],
  revise: ["Repair", "repairs"],
  replay: ["Replay", "replays"],
  repeatCalls: ["Replay", "replays"],
  wait: ["Back in line", "throttles"],
  retryCheck: ["Check asked again", "checkRetries"],
  regenerate: ["Regeneration", "regenerations"],
  reprepare: ["Fresh context", "reprepares"],
  replan: ["New plan", "replans"],
  reroute: ["Reroute", "reroutes"],
  takeOver: ["Takeover", "takeovers"],
};

const NO_ANSWER = "A check gave no answer";
const ONCE_FREE = "after any write in flight and any child run";
const VOTE = "Vote counted, and more are needed";

/** Edges that say more than the state that they lead to. */
const BY_EDGE: Partial<Record<EdgeId, string>> = {
  ...LONG_WORK_HEADLINES,
  admit: "Admitted",
  prepare: "Prompt ready",
  hearRouter: "The router replied",
  receiveReply: "The model replied",
  failAttempt: "The call failed",
  holdBack: "The call has to wait its turn",
  postponeRequest: NO_ANSWER,
  postponeVerdict: NO_ANSWER,
  postponeScreening: NO_ANSWER,
  postponeApproval: NO_ANSWER,
  postponeFault: NO_ANSWER,
  findDefect: "Checks failed",
  proposeCalls: "The model asked for tools",
  listCalls: "Calls listed",
  consultRouter: "A router is needed",
  consultJudge: "A judge is needed",
  passStage: "Stage passed",
  approveStage: "Stage approved",
  receiveFallback: "The fallback answered",
  receiveAnswer: "Question answered",
  announce: "Approver notified",
  holdReservation: "Reserved",
  approveByRule: "A rule decided",
  referToPerson: "Referred to a person",
  denyDuplicate: "Already done once",
  countVote: VOTE,
  countSiblingVote: VOTE,
  reviewCorrection: "Corrected, and waiting for a new approval",
  decideCall: "Request decided",
  decideSibling: "Request decided",
  denyUnansweredCall: "The approver gave no decision",
  denyOverreach: "The approver lacked the authority",
  expireCall: "Request expired",
  reconcile: "Reconciled by an operator",
  receiveLateReceipt: "A late receipt arrived",
  loseCalls: "Calls lost",
  deferCancellation: `To be cancelled ${ONCE_FREE}`,
  deferTransfer: `To be transferred ${ONCE_FREE}`,
  deferLifetime: `To fail ${ONCE_FREE}`,
  migrate: "Migrated",
  renewPrompt: "Starting from the new input",
};

const BY_STATE: Record<State, string> = {
  received: "Received",
  admitted: "Choosing a route",
  routed: "Routed",
  prepared: "Next turn",
  invoking: "Calling the model",
  validating: "Checking",
  recoverable: "Could not go on",
  fallingBack: "Falling back",
  screening: "Screening calls",
  reserving: "Checking the call against other runs",
  dispatching: "Dispatching calls",
  stopping: "Stopping its child runs",
  awaitingClarification: "Waiting for an answer",
  awaitingApproval: "Waiting for approval",
  awaitingCompletion: "Waiting for pending calls",
  awaitingReconciliation: "Waiting to hear whether a write happened",
  accepted: "Accepted",
  degraded: "Degraded",
  rejected: "Rejected",
  failed: "Failed",
  cancelled: "Cancelled",
  transferred: "Transferred",
};

const CALL_WORDS: Record<AuditedCall["status"], string> = {
  running: "called",
  pending: "is pending",
  succeeded: "returned",
  failed: "failed",
  unknown: "has an unknown outcome",
  denied: "denied",
};

const IGNORED_WORDS: Partial<Record<EventType, string>> = {
  "approval.decided": "a decision",
  "clarification.answered": "an answer",
  "run.steered": "a steering message",
  "call.completed": "a completion",
  "child.moved": "news of a child run",
  "run.cancelled": "a cancellation",
  "call.reconciled": "a reconciliation",
  "receipt.arrived": "a late receipt",
  "model.replied": "a late reply",
};

function aside({ transition, attempt, route, to, context }: ControlEvent): string | undefined {
  if (transition === "invoke")
    return [attempt?.model, attempt?.consulting && `as ${attempt.consulting}`, context && `context ${context}`]
      .filter(Boolean)
      .join(", ");
  return to === "routed" ? route : undefined;
}

export function headlineOf(event: ControlEvent, limits: Budget | undefined): { title: string; aside?: string } {
  const { kind, call, trigger, count, to, budget } = event;
  if (kind === "ignored")
    return { title: `Ignored ${count ? plural(count, "more event") : (IGNORED_WORDS[trigger] ?? trigger)}` };
  if (call)
    return {
      title: childHeadline(call) ?? `Tool ${call.tool} ${CALL_WORDS[call.status]}`,
      aside: [call.child?.runId ?? call.risk, call.id].filter(Boolean).join(", "),
    };
  const edge = event.transition as EdgeId;
  const [name, line] = COUNTED[edge] ?? [];
  const counted = line && `${name} ${budget.after[line] ?? 0} of ${limits?.[line]}`;
  return { title: counted ?? BY_EDGE[edge] ?? BY_STATE[to], aside: aside(event) };
}

export function limitsOf(events: readonly ControlEvent[]): Budget | undefined {
  return events.findLast(({ budget }) => budget.limits)?.budget.limits;
}

/** What the model call that this event closes cost. */
export function costOf({ cost, budget: { before, after } }: ControlEvent): number {
  return cost ?? (after.cost ?? 0) - (before.cost ?? 0);
}

/** Codes that a headline has already put in words. */
// biome-ignore format: a list of names.
const PLAIN_REASONS = [
  "request_valid", "prompt_ready", "request_cleared", "reply_received", "checks_passed", "fallback_ready",
  "question_answered", "approval_requested", "approval_granted", "approval_refused", "decision_recorded",
  "calls_proposed", "calls_cleared", "calls_settled", "call_succeeded", "outcome_reconciled", "cancelled",
  "approved_by_rule", "vote_recorded", "candidate_corrected", "call_pending", "call_completed", "completion_expired",
  "child_moved", "children_stopping", "turn_changed", "context_compacted", "summary_needed", "message_received",
];

/** Whether the reason says more than the headline and the checks do. */
export function needsReason({ reason, checks }: ControlEvent): boolean {
  return !PLAIN_REASONS.includes(reason) && !checks?.some(({ code }) => code === reason);
}

/** The payload with what a check, a provider or a person said. */
export function remarkOf({ evidence = {} }: ControlEvent): string | undefined {
  return evidence.detail ?? evidence.note ?? evidence.answer ?? evidence.message ?? evidence.operator;
}
