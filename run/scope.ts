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
  route?: string;
  receipts: Receipt<Call>[];
}

/** Only `true` passes. A string says what must change. */
export type Verdict = Awaitable<boolean | string>;

/** Who may approve, for how long, and what they are shown besides the subject itself. */
export interface ApprovalOptions<Subject = unknown, S = Scope> {
  /** Default "approver". A gate that names a role needs a person: a standing policy can't open it. */
  role?: string;
  by?: "requester";
  expiresInMs?: number;
  evidence?(subject: Subject, scope: S): unknown;
}
