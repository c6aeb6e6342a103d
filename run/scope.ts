import type { Awaitable } from "../base/awaitable.ts";
import type { Receipt, ToolCall } from "./result.ts";

/** Who a run is for. */
export interface Caller {
  tenant?: string;
  actor?: string;
  roles?: readonly string[];
}

/** What every function of a workflow is told. */
export interface RunInfo extends Caller {
  runId: string;
  /** The id of the run's thread, if it is in one. */
  thread?: string;
  roles: readonly string[];
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
}

export interface Scope<Input = unknown, Context = unknown, Previous = unknown, Call = ToolCall> extends RunInfo {
  input: Input;
  /** The `data` of the context package. */
  context: Context;
  /** The value of the stage before. */
  previous: Previous;
  answers: { question: string; answer: string }[];
  /** The messages that `steer` has brought, oldest first. */
  steers: string[];
  route?: string;
  receipts: Receipt<Call>[];
}

/** Only `true` passes. A string says what must change. */
export type Verdict = Awaitable<boolean | string>;

/** A function of what is to be approved. It is written as a method so that a tool of any arguments is still a `Tool`. */
export type Rule<Answer = unknown, Subject = unknown, S = Scope> = {
  rule(subject: Subject, scope: S): Awaitable<Answer>;
}["rule"];

/** Limits what a rule approves in any window of this length, across runs and workers. */
export interface Cap<Args = unknown> {
  /** Whose limit the call counts against. Default: one limit for the whole tenant. */
  per?: Rule<string | number, Args>;
  /** Default 1, which limits the number of calls. */
  amount?: Rule<number, Args>;
  max: number;
  windowMs: number;
}

export interface ToolApproval<Args = unknown> extends ApprovalOptions<Args> {
  /** Approves a call without a person, if `when` gives `true` and the call fits under the cap. */
  auto?: { when: Rule<boolean, Args>; cap?: Cap<Args> };
}

/** Who may approve, for how long, and what they are shown besides the subject itself. */
export interface ApprovalOptions<Subject = unknown, S = Scope> {
  /** Default "approver". A gate that names a role needs a person: a standing policy can't open it. */
  role?: string | Rule<string, Subject, S>;
  by?: "requester";
  /** How many different reviewers have to approve. Default 1. */
  quorum?: number | Rule<number, Subject, S>;
  expiresInMs?: number;
  evidence?(subject: Subject, scope: S): unknown;
}
