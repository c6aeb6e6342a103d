import type { ModelFailureCode, TokenUsage } from "../base/model.ts";
import type { Budget, Spent } from "./budget.ts";
import type { CheckResult } from "./checks.ts";
import type { StoredRequest } from "./conversation/entries.ts";
import type { DenialCode } from "./reasons.ts";
import type {
  Call,
  Child,
  ChildUsage,
  Compaction,
  Conversation,
  Cut,
  Failure,
  OpenAttempt,
  OutputLimit,
  Policy,
  Ref,
  Risk,
  RunContext,
  Terms,
  Told,
} from "./record.ts";

export type FailureCause = Pick<Failure, "code" | "detail" | "fingerprint" | "cause">;

/** The results of the guards that were asked, those that passed included. They are for the log: no edge reads them. */
type Guarded = { checks?: CheckResult[] };
type Refusal = FailureCause & Guarded;

/** It would be otherwise, or might be, but for a check that threw or did not answer in time. */
export type Unanswered = { unanswered?: boolean };

/** What an attempt came to. `attemptId` is for the log, where an outcome that comes late has to name its attempt. */
type Spending = { usage: TokenUsage; cost: number; attemptId?: string };

export interface Reviewer {
  id: string;
  roles?: readonly string[];
  tenant?: string;
}

/** The pipeline's verdict on one call. */
export type Screening = Guarded & {
  callId: string;
  tool: string;
  risk?: Risk;
  gated: boolean;
  args?: Ref;
  fingerprint?: string;
} & (
    | { denial: DenialCode; detail?: Ref; repeat: boolean }
    | ({ denial?: undefined; policy: string; idempotent: boolean; timeoutMs: number } & Pick<
        Call,
        "terms" | "isAutomatic" | "needs" | "transactional" | "deferral" | "child" | "logAt"
      >)
  );

export interface CallOutcome {
  callId: string;
  status: "succeeded" | "failed" | "unknown";
  result?: Ref;
  shown?: Ref;
  repeat?: boolean;
}

/** A deferred tool's `run` has returned, and its outcome is still to come. */
export interface HandedOff {
  callId: string;
  status: "pending";
}

/** What a child and its descendants came to. */
export interface Tally {
  spent: Spent;
  usage: ChildUsage;
  /** A call of theirs was given up, and its bill may still come. */
  hasLostCall?: boolean;
  /** Left out if they have no receipt and no unknown write. */
  writes?: Ref;
}

export type ProposedCall = Pick<Call, "toolCallId" | "tool" | "input" | "args" | "flaw"> & {
  /** In a fork's calls stage: the write that its origin made for this very item. */
  done?: Call;
};

/** A call that the provider made and answered itself, in the course of a reply. */
export type ProviderCall = Pick<Call, "toolCallId" | "tool" | "input" | "result"> & {
  status: "succeeded" | "failed" | "running";
};

/** The context package in use. `provenance` is given once, when the package is loaded. */
export type Packaged = { package?: RunContext["package"]; provenance?: Ref };

/** What each event says. Events are facts: what follows from them is for the chart to decide. */
export interface Facts {
  "request.admitted": Guarded & { input: Ref };
  "request.refused": Refusal;
  "input.incomplete": Refusal & { detail: Ref };
  "routes.assessed": Guarded & {
    eligible: string[];
    /** Without a router, the first eligible route is taken. */
    hasRouter: boolean;
    proposed?: string;
    safe?: string;
    /** What to ask the requester if the route stays ambiguous. */
    question?: Ref;
  };
  "route.reserved": { owner: string };
  "prompt.ready": Packaged & { prompt: Ref; told?: Told };
  "preparation.failed": FailureCause & {
    code: "context_unavailable" | "context_incomplete" | "config_unavailable";
    /** Of a package that was incomplete. */
    packageId?: string;
    provenance?: Ref;
  };
  "request.built": Guarded & {
    model: string;
    request: string;
    inputTokens: number;
    leastCost: number;
    /** After a cut-off: what the call needs in order to write more than it did then. */
    toWriteMore?: { tokens: number; cost: number };
    most?: OpenAttempt["most"];
    breakerOpen: boolean;
    /** Other calls have just been turned away, and this one would be too. */
    busy?: Pick<Facts["model.failed"], "code" | "retryAfterMs">;
    promptHash?: string;
    stored?: StoredRequest;
    /** The conversation with this request in it. A router's or a judge's request is no part of it. */
    conversation?: Conversation;
  };
  /** With `toSummarise`, the first of the cuts needs a model's summary of that text. */
  "request.oversized": { cuts: Cut[]; toSummarise?: Ref };
  "request.blocked": Refusal & Unanswered;
  "model.replied": Spending & { reply: Ref; providerCalls?: ProviderCall[] };
  "model.failed": Spending & {
    code: Exclude<ModelFailureCode, "model_refused"> | "credit_refused" | "meter_unavailable";
    detail?: Ref;
    retryAfterMs?: number;
    /** It was turned away at no cost, by a provider or a balance that is taken up with other calls. */
    isBusy?: boolean;
    /**
     * "fixed": the call ran into a limit of time or length that would be no higher next time.
     * "lowered": it was refused for Pawl's own output limit, which will be lower next time.
     */
    limit?: "fixed" | "lowered";
    outputLimit?: OutputLimit;
    /** The request was too large, and a compaction can bring it under this. */
    ceiling?: Compaction["ceiling"];
    /** What the model had said when the provider paused it, and the turn before that. */
    paused?: { reply: Ref; previous?: Ref };
  };
  "candidate.checked": Unanswered & {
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
    /** Of a fallback's candidate: the checks of the normal path that it fails, or that were left out. */
    lost?: string[];
  };
  "fallback.produced": { value: Ref };
  "fallback.delegated": { child: Child };
  "fallback.failed": { detail?: Ref };
  "calls.proposed": Packaged & { calls: ProposedCall[]; previous?: Ref };
  "calls.screened": Unanswered & { verdicts: Screening[] };
  /** "duplicate": another call has its `once` name. "cap_unavailable": the store did not say. */
  "call.reserved": { outcome: "held" | "duplicate" | "over_cap" | "cap_unavailable"; detail?: Ref };
  "calls.settled": { outcomes: (CallOutcome | HandedOff)[] };
  /** By a deferred call's token or, with `tally`, by the end of a child. */
  "call.completed": { outcome: CallOutcome; tally?: Tally; signature?: Ref };
  "child.moved": { callId: string; version: number; isWaiting: boolean };
  "receipt.arrived": { outcome: CallOutcome };
  "call.reconciled": { callId: string; happened: boolean; result?: Ref; operator?: Ref };
  "approver.notified": { request: number };
  "approver.failed": { request: number; code: "no_approver" | "approver_unavailable" | "approver_error" };
  "approval.decided": Guarded &
    Unanswered & {
      request: number;
      digest: string;
      decision: "approve" | "reject" | "revise" | "transfer";
      /** Left out for a standing policy. */
      reviewer?: Reviewer;
      /** The reviewer's id, as a payload. */
      signature?: Ref;
      note?: Ref;
      args?: Ref;
      /** The candidate as the reviewer corrected it. With `terms`, that has to be reviewed anew. */
      value?: Ref;
      terms?: Terms;
      to?: string;
      /** The policy's identity as defined now. Left out if the subject is no longer what was stored. */
      policy?: string;
      /** The hard check that the candidate no longer passes. */
      hardFailure?: FailureCause;
    };
  "clarification.answered": { answer: Ref; number?: number; signature?: Ref };
  "actor.faulted": Guarded & Unanswered & { detail?: Ref };
  "worker.lost": object;
  "deadline.passed": object;
  "run.cancelled": { code: "cancelled" | "superseded"; detail?: Ref; signature?: Ref };
  "run.steered": { message: Ref; signature?: Ref };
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
  /** The workflow's policy in the process that takes the step. A deploy may have changed it since the last one. */
  rules?: Policy;
};
