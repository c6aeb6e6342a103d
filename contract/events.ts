import type { Budget } from "./budget.ts";
import type { CheckResult } from "./checks.ts";
import type { ModelFailureCode, TokenUsage } from "./model.ts";
import type { DenialCode } from "./reasons.ts";
import type { Call, Failure, Policy, Ref, Risk, RunContext, Terms } from "./record.ts";

export type Blame = Pick<Failure, "code" | "detail" | "fingerprint">;

/** With the result of the guard that objected, where one did. */
type Refusal = Blame & { checks?: CheckResult[] };

export interface Reviewer {
  id: string;
  roles?: readonly string[];
  tenant?: string;
}

/** The pipeline's verdict on one call. */
export type Screening = {
  callId: string;
  tool: string;
  risk?: Risk;
  gated: boolean;
  args?: Ref;
  fingerprint?: string;
} & (
  | { denial: DenialCode; detail?: Ref; repeat: boolean; checks?: CheckResult[] }
  | { denial?: undefined; policy: string; idempotent: boolean; timeoutMs: number; terms?: Terms }
);

export interface CallOutcome {
  callId: string;
  status: "succeeded" | "failed" | "unknown";
  result?: Ref;
  shown?: Ref;
  repeat?: boolean;
}

export type ProposedCall = Pick<Call, "toolCallId" | "tool" | "input" | "args">;

/** What each event says. Events are facts: what follows from them is for the chart to decide. */
export interface Facts {
  "request.admitted": { input: Ref };
  "request.refused": Refusal;
  "input.incomplete": Refusal & { detail: Ref };
  "routes.assessed": {
    eligible: string[];
    /** Without a router, the first eligible route is taken. */
    hasRouter: boolean;
    proposed?: string;
    safe?: string;
    /** What to ask the requester if the route stays ambiguous. */
    question?: Ref;
  };
  "route.reserved": { owner: string };
  "prompt.ready": { prompt: Ref; package?: RunContext["package"] };
  "preparation.failed": Blame & { code: "context_unavailable" | "context_incomplete" | "config_unavailable" };
  "request.built": {
    model: string;
    request: string;
    inputTokens: number;
    leastCost: number;
    breakerOpen: boolean;
    promptHash?: string;
  };
  "request.blocked": Refusal;
  "model.replied": { reply: Ref; usage: TokenUsage; cost: number };
  "model.failed": {
    code: Exclude<ModelFailureCode, "model_refused"> | "credit_refused" | "meter_unavailable";
    detail?: Ref;
    retryAfterMs?: number;
    usage: TokenUsage;
    cost: number;
  };
  "candidate.checked": {
    checks: CheckResult[];
    /** Left out where nobody will be shown the candidate: it is malformed, rejected, or only to be repaired. */
    value?: Ref;
    /** The messages and the fingerprint of the decisive failures. */
    detail?: Ref;
    fingerprint?: string;
    /** Given where a review or a waiver may follow. */
    terms?: Terms;
    /** The next judge whose opinion is missing. */
    judge?: string;
    /** Given with `terms`: the judges that a failure kept from being asked. */
    unheard?: Omit<CheckResult, "status">[];
  };
  "fallback.produced": { value: Ref };
  "fallback.failed": { detail?: Ref };
  "calls.proposed": { calls: ProposedCall[]; previous?: Ref; package?: RunContext["package"] };
  "calls.screened": { verdicts: Screening[] };
  "calls.settled": { outcomes: CallOutcome[] };
  "receipt.arrived": { outcome: CallOutcome };
  "call.reconciled": { callId: string; happened: boolean; result?: Ref; operator?: Ref };
  "approver.notified": { request: number };
  "approver.failed": { request: number; code: "no_approver" | "approver_unavailable" | "approver_error" };
  "approval.decided": {
    request: number;
    digest: string;
    decision: "approve" | "reject" | "revise" | "transfer";
    /** Left out for a standing policy. */
    reviewer?: Reviewer;
    /** The reviewer's id, as a payload. */
    signature?: Ref;
    note?: Ref;
    args?: Ref;
    to?: string;
    /** The policy's identity as defined now. Left out if the subject is no longer what was stored. */
    policy?: string;
    /** The hard check that the candidate no longer passes. */
    hardFailure?: Blame;
  };
  "clarification.answered": { answer: Ref; number?: number; signature?: Ref };
  "actor.faulted": { detail?: Ref };
  "worker.lost": object;
  "deadline.passed": object;
  "run.cancelled": { code: "cancelled" | "superseded"; detail?: Ref; signature?: Ref };
  "run.migrated": { workflowVersion: number; input?: Ref; policy: Policy };
}

export type EventType = keyof Facts;

/** An event as an actor or a caller states it. */
export type Fact<T extends EventType = EventType> = { [K in T]: { type: K; caps?: Partial<Budget> } & Facts[K] }[T];

/** An event as the chart gets it. Time arrives here, so that a step depends on nothing else. */
export type RunEvent<T extends EventType = EventType> = Fact<T> & {
  atMs: number;
  /** From an actor: the effect that this is the result of, and how long it took. */
  effectId?: number;
  tookMs?: number;
};
