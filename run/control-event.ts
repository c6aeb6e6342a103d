import type { Json } from "../base/json.ts";
import type { TokenUsage } from "../base/model.ts";
import type { Budget, Spent } from "./budget.ts";
import type { CheckResult } from "./checks.ts";
import type { StoredRequest } from "./conversation/entries.ts";
import type { CallOutcome, EventType, Facts } from "./events.ts";
import type { Handover } from "./handover.ts";
import type { AttemptType, Degradation, Need, OpenRequest, Ref, Risk } from "./record.ts";
import type { State, TerminalState } from "./states.ts";

export type DecisionOwner = "harness" | "policy" | "reviewer" | "requester" | "operator" | "clock" | "tool";

/** Names the chart that made a decision. It changes when an edge is added, removed or given a new meaning. */
export const CHART_VERSION = "controlLoop@2";

/** `detail` is a check's message or an error's text, and `signature` the id of whoever decided, answered, steered or cancelled. */
export const EVIDENCE = [
  "input",
  "reply",
  "value",
  "detail",
  "answer",
  "message",
  "note",
  "signature",
  "args",
  "result",
  "operator",
  "provenance",
] as const;

/** The record of one decision. It holds codes and references, never prompts or replies. */
export interface ControlEvent {
  id: string;
  runId: string;
  correlationId: string;
  workflow: string;
  workflowVersion: number;
  harness: string;
  /** A "denial" and a "call" tell of one tool call. An "ignored" event changed nothing. */
  kind: "transition" | "call" | "denial" | "ignored";
  /** The number of the event in its run. An ignored event repeats that of the one before. */
  sequence: number;
  /** The id of the edge taken. */
  transition?: string;
  from: State;
  to: State;
  trigger: EventType;
  /** The version under which this was stored, and the one that it was decided from. */
  version: number;
  priorVersion: number;
  owner: DecisionOwner;
  reason: string;
  /** Under `no_progress`: the failure that kept coming back. */
  cause?: string;
  at: string;

  policy: string;
  stage?: string;
  route?: string;
  prompt?: Ref;
  context?: string;
  /** Where the package is loaded: its provenance. It is redacted, and gone once the payloads are. */
  provenance?: Json;
  /** The payload that holds `provenance`. The one that `evidence` names holds the true value. */
  redacted?: { provenance: Ref };
  candidate?: Ref;
  supersedes?: string;
  forkOf?: string;

  checks?: CheckResult[];
  fingerprint?: string;
  /**
   * `promptHash` is that of the system message, as `resolvedConfig` gives it. It and the fields of the stored request
   * are set where the attempt starts.
   */
  attempt?: Partial<StoredRequest> & {
    type: AttemptType;
    id?: string;
    model?: string;
    request?: string;
    promptHash?: string;
    consulting?: string;
  };
  usage?: TokenUsage;
  /** Of a reply that came too late to count. What any other cost shows in `budget`. */
  cost?: number;
  /** What had been spent. `limits` is given with the first event, and when they are tightened. */
  budget: { before: Spent; after: Spent; limits?: Budget };
  /** `changed` has the payloads of a candidate or of arguments, as they were shown and as the reviewer changed them. */
  approvals?: { id: string; digest?: string; decision?: string; reviewer?: string; changed?: { from: Ref; to: Ref } }[];
  call?: AuditedCall;
  outcome?: TerminalState;
  /** With the outcome `transferred`: who has the case now. */
  transfer?: Handover;
  /** With the outcome `degraded`: what the result lacks. */
  degraded?: Degradation;
  /** The payloads that the decision rests on. `harness.payloads` reads them. */
  evidence?: Partial<Record<(typeof EVIDENCE)[number], Ref>>;
  /** What a replay needs of this step, and no other field has. Its form may change with the stored format. */
  facts?: StepFacts;
  /** With `events_dropped`: how many. */
  count?: number;
}

/** Codes, numbers and refs only, like the rest of an event. */
export interface StepFacts {
  /** The data of the context package that was loaded. */
  context?: Ref;
  busy?: Facts["request.built"]["busy"];
  failure?: Pick<Facts["model.failed"], "retryAfterMs" | "isBusy" | "limit" | "outputLimit" | "ceiling"> & {
    paused?: Ref;
  };
  reservation?: { callId: string; needs: Need[]; outcome: Facts["call.reserved"]["outcome"] };
  /** Of a call whose outcome came from outside. */
  outcome?: CallOutcome;
  question?: Ref;
  requests?: AskedRequest[];
}

/** What an approval request asked, and of whom. */
export type AskedRequest = Pick<OpenRequest, "number" | "kind" | "subject" | "plan"> &
  Pick<OpenRequest["gate"], "role" | "by"> & { tool?: string; isRepeat?: true };

export interface AuditedCall {
  id: string;
  toolCallId: string;
  tool: string;
  risk?: Risk;
  status: "running" | "pending" | "unknown" | "succeeded" | "failed" | "denied";
  /** The run that the call started, the share of the budget that it got and, once it has ended, what it spent. */
  child?: { runId: string; share?: Spent; spent?: Spent };
  /** Redacted, and gone once the payloads are. Those that `refs` names hold the true values. */
  args?: Json;
  output?: Json;
  refs: { args: Ref; result?: Ref };
  /** The payloads that hold `args` and `output`. */
  redacted?: { args?: Ref; output?: Ref };
}
