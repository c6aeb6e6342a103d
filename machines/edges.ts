import type { DecisionOwner } from "../run/control-event.ts";
import type { ReasonCode } from "../run/reasons.ts";

/** What a model may contribute to a decision. It never makes one. */
export type Influence =
  | "none"
  | "picks among eligible routes"
  | "proposes a candidate"
  | "proposes tool calls"
  | "gives an opinion"
  | "writes a summary";

/** Stands for the code of the failure at hand: a check's, a guard's, or a classified fault's. */
export const CAUSE = "(cause)";

export interface EdgeContract {
  id: string;
  owner: DecisionOwner;
  influence: Influence;
  reasons: (ReasonCode | typeof CAUSE)[];
}

type Row = [owner: DecisionOwner, influence: Influence, ...reasons: EdgeContract["reasons"]];

const ROUTES = "picks among eligible routes";
const CANDIDATE = "proposes a candidate";
const CALLS = "proposes tool calls";

const rows = {
  admit: ["policy", "none", "request_valid"],
  refuseRequest: ["policy", "none", "invalid_input", CAUSE],

  askForInput: ["harness", "none", CAUSE],
  lackInput: ["harness", "none", CAUSE],
  transferUnroutable: ["harness", "none", "no_eligible_route"],
  rejectUnroutable: ["harness", "none", "no_eligible_route"],
  takeFirstRoute: ["harness", "none", "first_eligible"],
  takeProposedRoute: ["harness", ROUTES, "route_proposed"],
  consultRouter: ["harness", "none", "router_needed"],
  takeSafeRoute: ["harness", "none", "safe_route"],
  askForRoute: ["harness", "none", "route_ambiguous"],
  lackRoute: ["harness", "none", "route_ambiguous"],

  prepare: ["harness", "none", "prompt_ready"],
  transferToPeople: ["policy", "none", "human_route"],
  listCalls: ["harness", "none", "calls_proposed"],
  failPreparation: ["harness", "none", "context_unavailable", "context_incomplete"],

  renewPrompt: ["harness", "none", "run_migrated"],
  postponeRequest: ["harness", "none", "check_unavailable"],
  forgoBlockedSummary: ["policy", "none", "summary_forgone"],
  blockRequest: ["policy", "none", CAUSE],
  failResolution: ["harness", "none", "config_unavailable"],
  consultSummariser: ["harness", "none", "summary_needed"],
  compact: ["harness", "none", "context_compacted"],
  lackCompaction: ["harness", "none", "budget_exhausted", CAUSE],
  rebuildRequest: ["requester", "none", "message_received"],
  lackBudget: ["harness", "none", "budget_exhausted", CAUSE],
  refuseRepetition: ["harness", "none", "no_progress"],
  tripBreaker: ["harness", "none", "breaker_open"],
  holdBack: ["harness", "none", CAUSE],
  invoke: ["harness", "none", "request_cleared"],

  hearRouter: ["harness", ROUTES, "reply_received"],
  hearSummariser: ["harness", "writes a summary", "reply_received"],
  receiveReply: ["harness", CANDIDATE, "reply_received"],
  failAttempt: ["harness", "none", CAUSE],
  loseAttempt: ["clock", "none", "worker_lost"],

  proposeCalls: ["harness", CALLS, "calls_proposed"],
  postponeVerdict: ["harness", "none", "check_unavailable"],
  rejectCandidate: ["policy", CANDIDATE, "model_refused", CAUSE],
  transferCandidate: ["policy", "gives an opinion", CAUSE],
  withdrawCandidate: ["requester", "none", "message_received"],
  findDefect: ["harness", "gives an opinion", CAUSE],
  consultJudge: ["harness", "none", "judge_needed"],
  requestReview: ["policy", "gives an opinion", "approval_requested"],
  lackReview: ["harness", "none", "budget_exhausted"],
  degrade: ["harness", "none", CAUSE],
  passStage: ["harness", CANDIDATE, "checks_passed"],
  accept: ["harness", CANDIDATE, "checks_passed"],

  replay: ["clock", "none", CAUSE],
  wait: ["clock", "none", CAUSE],
  repair: ["harness", "none", CAUSE],
  regenerate: ["harness", "none", CAUSE],
  retrySmaller: ["harness", "none", CAUSE],
  forgoSummary: ["harness", "none", "summary_forgone"],
  reprepare: ["harness", "none", CAUSE],
  replan: ["harness", "none", CAUSE],
  clarify: ["harness", "none", CAUSE],
  reroute: ["harness", "none", CAUSE],
  fallBack: ["policy", "none", "no_progress", CAUSE],
  requestWaiver: ["policy", "none", "no_progress", CAUSE],
  transferStuck: ["policy", "none", "no_progress", CAUSE],
  fail: ["harness", "none", "no_progress", CAUSE],

  receiveFallback: ["harness", "none", "fallback_ready"],
  delegateFallback: ["harness", "none", "call_pending"],
  failFallback: ["harness", "none", "fallback_failed"],

  postponeScreening: ["harness", "none", "check_unavailable"],
  screen: ["policy", CALLS, "calls_screened"],
  putOffScreening: ["harness", "none", "call_pending"],
  failScreening: ["harness", "none", "config_unavailable"],
  rescreen: ["reviewer", "none", "decision_recorded"],
  stopTurn: ["harness", "none", "children_stopping"],
  askOperatorLater: ["harness", "none", "outcome_unknown"],
  awaitBudget: ["harness", "none", "call_pending"],
  lackCallBudget: ["harness", "none", "budget_exhausted"],
  dispatchReads: ["harness", CALLS, "calls_cleared"],
  reserve: ["harness", CALLS, "reservation_needed"],
  requestCallApprovals: ["policy", CALLS, "approval_requested"],
  dispatchWrite: ["harness", CALLS, "calls_cleared"],
  awaitDecisions: ["harness", "none", "approval_requested"],
  awaitCompletions: ["harness", "none", "call_pending"],
  endFallbackChild: ["harness", "none", "calls_settled"],
  endCallsStage: ["harness", "none", "calls_settled"],
  stopCircling: ["harness", "none", "no_progress"],
  warnOfCircling: ["harness", "none", "calls_repeated"],
  nextTurn: ["harness", "none", "calls_settled"],

  denyDuplicate: ["policy", "none", "duplicate_call"],
  referToPerson: ["policy", "none", "rule_overridden"],
  approveByRule: ["policy", "none", "approved_by_rule"],
  holdReservation: ["harness", "none", "reservation_held"],

  recordOutcomes: ["tool", "none", "calls_settled"],
  loseCalls: ["clock", "none", "worker_lost"],
  loseTransaction: ["clock", "none", "worker_lost"],
  closeTransaction: ["harness", "none", "outcome_unknown"],
  stopDispatch: ["harness", "none", "children_stopping"],
  finishCancelling: ["requester", "none", "cancelled", "superseded"],
  finishFailing: ["clock", "none", "lifetime_exceeded", "worker_lost"],
  finishTransferring: ["reviewer", "none", "reviewer_transferred"],
  repeatCalls: ["harness", "none", "outcome_unknown"],
  askOperator: ["harness", "none", "outcome_unknown"],
  returnOutcomes: ["harness", "none", "calls_settled"],

  cancelAfterChildren: ["requester", "none", "cancelled", "superseded"],
  failAfterChildren: [
    "harness",
    "none",
    "lifetime_exceeded",
    "reconciliation_expired",
    "worker_lost",
    "user_code_fault",
  ],
  transferAfterChildren: ["reviewer", "none", "reviewer_transferred"],

  resumeTurn: ["harness", "none", "turn_changed"],

  releaseOperator: ["harness", "none", "turn_changed"],
  reconcile: ["operator", "none", "outcome_reconciled"],
  receiveLateReceipt: ["tool", "none", "outcome_reconciled"],
  stopUnreconciled: ["clock", "none", "reconciliation_expired"],
  expireReconciliation: ["clock", "none", "reconciliation_expired"],

  receiveAnswer: ["requester", "none", "question_answered"],
  expireQuestion: ["clock", "none", "clarification_expired"],

  reviewTurn: ["harness", "none", "turn_changed"],
  withdrawReview: ["requester", "none", "message_received"],
  announce: ["harness", "none", "approval_announced"],
  denyUnansweredCall: ["harness", "none", "decision_recorded"],
  transferUnanswered: ["harness", "none", "no_approver", "approver_unavailable", "approver_error"],
  rejectUnanswered: ["harness", "none", "no_approver", "approver_unavailable", "approver_error"],
  denyOverreach: ["harness", "none", "decision_recorded"],
  transferOverreach: ["harness", "none", "approver_error"],
  rejectOverreach: ["harness", "none", "approver_error"],
  countVote: ["reviewer", "none", "vote_recorded"],
  reviewCorrection: ["reviewer", "none", "candidate_corrected"],
  decideCall: ["reviewer", "none", "decision_recorded"],
  postponeApproval: ["harness", "none", "check_unavailable"],
  rejectOnRecheck: ["policy", "none", CAUSE],
  approveDegraded: ["reviewer", "none", "approval_granted"],
  approveStage: ["reviewer", "none", "approval_granted"],
  approve: ["reviewer", "none", "approval_granted"],
  revise: ["reviewer", "none", "revision_requested", "approval_invalidated"],
  lackRevision: ["reviewer", "none", "revision_requested", "approval_invalidated"],
  refuse: ["reviewer", "none", "approval_refused"],
  expireCall: ["clock", "none", "approval_expired"],
  transferExpired: ["clock", "none", "approval_expired"],
  cancelExpired: ["clock", "none", "approval_expired"],

  countSiblingVote: ["reviewer", "none", "vote_recorded"],
  decideSibling: ["reviewer", "none", "decision_recorded"],
  deferTransfer: ["reviewer", "none", "reviewer_transferred"],
  handOver: ["reviewer", "none", "reviewer_transferred"],
  deferCancellation: ["requester", "none", "cancelled", "superseded"],
  cancel: ["requester", "none", "cancelled", "superseded"],
  deferLifetime: ["clock", "none", "lifetime_exceeded"],
  expireLifetime: ["clock", "none", "lifetime_exceeded"],
  takeOver: ["clock", "none", "worker_lost"],
  stopAfterTakeovers: ["clock", "none", "worker_lost"],
  exhaustTakeovers: ["clock", "none", "worker_lost"],
  overruleOperator: ["tool", "none", "outcome_reconciled"],
  completeCall: ["tool", "none", "call_completed"],
  completeAfterAll: ["tool", "none", "outcome_reconciled"],
  expireCompletion: ["clock", "none", "completion_expired"],
  noteChild: ["harness", "none", "child_moved"],
  steer: ["requester", "none", "message_received"],
  postponeFault: ["harness", "none", "check_unavailable"],
  retryCheck: ["clock", "none", "check_unavailable"],
  stopAfterFault: ["harness", "none", "user_code_fault"],
  fault: ["harness", "none", "user_code_fault"],
  migrate: ["operator", "none", "run_migrated"],
} satisfies Record<string, Row>;

export type EdgeId = keyof typeof rows;

/** The contract of each edge: who decides, what a model may contribute, and the reasons that it can give. */
export const edge = Object.fromEntries(
  Object.entries<Row>(rows).map(([id, [owner, influence, ...reasons]]) => [id, { id, owner, influence, reasons }]),
) as Record<EdgeId, EdgeContract>;
