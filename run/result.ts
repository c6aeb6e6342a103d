import type { Message, TokenShares } from "../base/model.ts";
import type { BudgetLine } from "./budget.ts";
import type { Handover } from "./handover.ts";
import type { DenialCode } from "./reasons.ts";

export interface Usage extends TokenShares {
  modelCalls: number;
  toolCalls: number;
  inputTokens: number;
  outputTokens: number;
  /** Some call's tokens were not reported, and are a guess. */
  estimated: boolean;
  /** In the price's credits, which under `listPrices` are millionths of a US dollar; 0 without prices. */
  cost: number;
  activeMs: number;
}

export interface Reason {
  code: string;
  message: string;
  /** Under `no_progress`, the failure that kept coming back. "earlier_turn" if a guard blocks the thread itself. */
  cause?: string;
  /** The line of the budget that allowed no further attempt. */
  exhausted?: BudgetLine;
}

/**
 * A call that has run. Where a type has the parameter `Call`, it takes a union of these with one member for each tool,
 * so that comparing `tool` narrows `args` and `output`.
 */
export interface ToolCall {
  tool: string;
  args: unknown;
  output: unknown;
}

export interface Write {
  /** A descendant's, or one that a fork has inherited, begins with that run's id and a colon, and `runId` then names the run. */
  callId: string;
  runId?: string;
  tool: string;
  args: unknown;
  idempotencyKey: string;
}

/** Proof that a write or an external call happened. */
export type Receipt<Call = ToolCall> = Call & ReceiptFacts;

export interface ReceiptFacts {
  /** A descendant's, or one that a fork has inherited, begins with that run's id and a colon, and `runId` then names the run. */
  callId: string;
  runId?: string;
  idempotencyKey: string;
  at: string;
  /** Left out where the tool's `auto` rule approved, which `byRule` then says. */
  approvalId?: string;
  byRule?: true;
  /** Left out where a rule or a standing policy approved. Under a quorum it is the last of `reviewers`. */
  reviewer?: string;
  reviewers?: string[];
  /** An operator vouched for it; the tool itself did not answer. */
  reconciled: boolean;
}

export interface UnknownWrite extends Write {
  /** Until then the tool may still be at work, and nobody can say that it didn't happen. */
  deadlineAt: string;
  /** What the tool threw, redacted. */
  error?: string;
}

export interface Denial {
  callId: string;
  tool: string;
  args: unknown;
  code: DenialCode;
  message: string;
  /** What the reviewer who refused it wrote. `message` has it too. */
  note?: string;
}

export interface Transfer extends Handover {
  evidence: { input: unknown; candidate?: unknown };
  /** The options with which a new run carries this case on: as this run's successor, or as its thread's next turn. */
  continueWith: { supersedes?: string; thread?: string; tenant?: string; actor?: string };
}

/** A run above a child run, with the call by which it started the next one down. */
export interface Ancestor {
  runId: string;
  workflow: string;
  callId: string;
}

/** Usage, receipts and unknown writes are those of the run and all its descendants. */
export interface RunFacts<Call = ToolCall> {
  runId: string;
  workflow: string;
  /** Only of a child run. The root comes first. */
  ancestors?: Ancestor[];
  /** Only of a fork: the run that it goes on from. Its receipts and unknown writes include that run's. */
  forkOf?: string;
  usage: Usage;
  receipts: Receipt<Call>[];
  denials: Denial[];
  /** Writes that may or may not have happened. */
  unknownWrites: UnknownWrite[];
  /** What the run adds to the conversation: its finished tool turns, and its answer if that was accepted. */
  messages: Message[];
}

/** A deferred call that has started, and waits for `harness.complete`. */
export interface AwaitedCall {
  runId: string;
  callId: string;
  toolCallId: string;
  tool: string;
  args: unknown;
  expiresAt: string;
  /** Only of a tool without a `run`, which the requester's client has to complete. */
  token?: string;
}

/**
 * What a run or its descendants wait for. Where that is several things, `on` is the first of those below. `askedBy` is
 * the descendant whose question it is.
 */
export type Wait = { status: "waiting"; expiresAt: string; pending?: AwaitedCall[] } & (
  | { on: "approval"; approvalIds: string[] }
  | { on: "clarification"; question: string; questionNumber: number; options?: string[]; askedBy?: string }
  | { on: "reconciliation" }
  | { on: "completion"; pending: AwaitedCall[] }
);

export type Outcome<T, D> =
  | { status: "accepted"; value: T }
  | {
      status: "degraded";
      partial: D;
      label: string;
      preserves: string[];
      lost: string[];
      notice: string;
      reason: Reason;
    }
  | Wait
  | ({ status: "transferred"; reason: Reason } & Transfer)
  | { status: "rejected" | "failed" | "cancelled"; reason: Reason };

/** How a run ended, or what it waits for. Only an accepted run has a `value`. */
export type Result<T = unknown, D = unknown, Call = ToolCall> = RunFacts<Call> & Outcome<T, D>;

/** A run as it stands, which may be in mid-flight. */
export type RunView<T = unknown, D = unknown, Call = ToolCall> = RunFacts<Call> &
  (Outcome<T, D> | { status: "running" });
