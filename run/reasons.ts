import type { ModelFailureCode } from "../base/model.ts";

export const MODEL_FAILURES: Record<ModelFailureCode, string> = {
  provider_unavailable: "The provider could not be reached, or had a passing fault.",
  rate_limited: "The provider asked for fewer requests.",
  model_timeout: "The model did not answer in time.",
  reply_interrupted: "The reply broke off before its end.",
  reply_cut_off: "The reply stopped at the length limit.",
  reply_malformed: "The provider or its package could not make sense of the model's reply.",
  tool_choice_ignored: "The model had to call a tool, and did not.",
  quota_exhausted: "The provider account is out of credit, or over its spending limit or daily quota.",
  request_too_large: "The request does not fit the model's context.",
  model_refused: "The model, or the provider's filter, refused.",
  provider_unauthorized: "The provider did not accept the credentials.",
  provider_rejected: "The provider rejected the request.",
  call_aborted: "The model call was stopped.",
};

/** Why a tool call was not run. The model is given the same sentence. */
export const DENIALS = {
  guardrail_blocked: "A guardrail blocked this call.",
  approval_refused: "A reviewer refused.",
  revision_requested: "A reviewer asked for changes.",
  no_approver: "This needs approval, and there is nobody to ask.",
  approver_unavailable: "This needs approval, and no approver was available.",
  approver_error: "This needs approval, and the approver gave no valid answer.",
  approval_expired: "The approval request expired.",
  approval_invalidated: "What was to be approved changed after the request was made.",
  invalid_call: "The arguments are not valid.",
  unknown_tool: "There is no such tool.",
  already_denied: "This very call has already been denied.",
  duplicate_call: "This has already been done or asked for, and must not be repeated.",
  earlier_call_failed: "This call was not run, because an earlier one was denied or failed.",
  steered: "This call was not run, because a new message arrived first. Make it again if it is still wanted.",
  call_abandoned: "This call was not run, because the run could not go on with it.",
} as const;

export type DenialCode = keyof typeof DENIALS;

/** Why a run stopped or had to recover. A failed check or guard gives its own code instead. */
export const FAILURES = {
  invalid_input: "The input does not match the workflow's schema.",
  no_eligible_route: "No route is eligible for this request.",
  route_ambiguous: "More than one route could serve this request.",
  human_route: "This route belongs to people.",
  context_unavailable: "The context could not be loaded.",
  context_incomplete: "The context is incomplete.",
  config_unavailable: "The model, the tools or a file for the request could not be had.",
  breaker_open: "The circuit breaker for this model is open.",
  credit_refused: "The tenant has too little credit for this call.",
  meter_unavailable: "The meter could not be reached, so the call was not made.",
  ...MODEL_FAILURES,
  check_unavailable: "A check threw or did not answer in time, and is asked again.",
  worker_lost: "The worker that was driving the run stopped.",
  invalid_json: "The reply holds no single, complete JSON value.",
  schema_mismatch: "The reply does not match the output schema.",
  empty_reply: "The reply is empty.",
  unexpected_calls: "The reply calls a tool, and this workflow has none. Answer without one.",
  leaked_call: "The reply has a tool call written out as text, so nothing ran.",
  plan_blocked: "The plan leads to a call that could never run.",
  calls_incomplete: "A planned call was denied or failed.",
  budget_exhausted: "The run's budget is spent.",
  no_progress: "Another attempt would repeat an earlier one.",
  fallback_failed: "The fallback threw, or did not answer in time.",
  reviewer_transferred: "A reviewer handed the case over.",
  clarification_expired: "Nobody answered the question in time.",
  reconciliation_expired: "Nobody said in time whether the write happened.",
  lifetime_exceeded: "The run outlived its lifetime.",
  user_code_fault: "A function of the workflow threw, hung, or returned something unusable.",
  cancelled: "The run was cancelled.",
  superseded: "A newer run replaced this one.",
} as const;

export type FailureCode = keyof typeof FAILURES;

/** Why a run moved on. */
export const ADVANCES = {
  request_valid: "Identity, input and authority are valid.",
  first_eligible: "The route is the first, or the only one, that is eligible.",
  route_proposed: "The router or the requester picked an eligible route.",
  safe_route: "The request is ambiguous, so it takes the safe route.",
  router_needed: "A model is asked to pick among the eligible routes.",
  judge_needed: "A model is asked for its opinion of the candidate.",
  prompt_ready: "Prompt and context are ready.",
  request_cleared: "Input guards passed, and the budget covers the call.",
  reply_received: "The reply belongs to the current attempt.",
  checks_passed: "Every check passed.",
  fallback_ready: "The fallback gave a candidate.",
  question_answered: "The requester answered.",
  approval_requested: "A person has to decide.",
  approval_announced: "The approver knows of the request.",
  approval_granted: "The request was approved.",
  decision_recorded: "A tool call's approval was decided.",
  calls_proposed: "Tool calls were proposed.",
  calls_screened: "The calls went through validation and guardrails.",
  reservation_needed: "The call has to be held against the tool's rules across runs before it may start.",
  reservation_held: "Nobody else can now do the same thing.",
  approved_by_rule: "The tool's rule approved the call, and no person was asked.",
  rule_overridden: "The call does not fit under its cap, or the store could not say, so a person has to decide.",
  vote_recorded: "A reviewer approved, and the request needs more of them.",
  candidate_corrected: "A reviewer corrected the candidate, which has to be reviewed anew.",
  calls_cleared: "The calls may run.",
  calls_settled: "The calls have their outcomes.",
  calls_repeated: "The calls only repeated earlier ones, and the model is told so.",
  call_pending: "The call has started, and its outcome comes later.",
  call_completed: "A pending call got its outcome.",
  completion_expired: "A pending call got no outcome in time.",
  child_moved: "A child run has begun to wait, or is at work again.",
  children_stopping: "The run is to end, and its children have to end first.",
  turn_changed: "Something has happened to the turn's calls while the run waited.",
  context_compacted: "Old tool results were left out of the conversation, to make room.",
  summary_forgone: "No summary could be had, and the run goes on without one.",
  summary_needed: "A model is asked to summarise the start of the conversation, to make room.",
  message_received: "A message came for the model, which has to see it before the run can be accepted.",
  call_succeeded: "The tool returned a result.",
  call_failed: "The tool failed, and nothing happened.",
  outcome_unknown: "The tool threw, timed out or lost its worker, so it may or may not have acted.",
  outcome_reconciled: "An operator or a late receipt said what happened.",
  run_migrated: "The run moved to a newer version of its workflow.",
} as const;

/** Why an event changed nothing. */
export const IGNORED = {
  run_ended: "The run had already ended.",
  effect_closed: "The work that this answers was no longer open.",
  not_applicable: "The run's state has no use for this event.",
  decision_refused: "The decision was late, stale, a duplicate, or without authority.",
  events_dropped: "More events were ignored than a run keeps.",
} as const;

const REASONS = { ...ADVANCES, ...FAILURES, ...DENIALS, ...IGNORED };

export type ReasonCode = keyof typeof REASONS;

/** The meaning of one of Pawl's own codes. */
export function describeReason(code: string): string | undefined {
  return Object.hasOwn(REASONS, code) ? REASONS[code as ReasonCode] : undefined;
}
