import type { Awaitable } from "../base/awaitable.ts";
import type { JsonSchema } from "../base/json.ts";
import type { ModelOutput } from "../base/prompt.ts";
import type { Schema } from "../base/schemas/schema.ts";
import type { Transaction } from "../run/transactions.ts";
import type { Budget } from "../run/budget.ts";
import type { Risk } from "../run/record.ts";
import type { Rule, RunInfo, ToolApproval } from "../run/scope.ts";

export interface ToolRun extends RunInfo {
  callId: string;
  toolCallId: string;
  /** The same for every dispatch of this call, and for no other call. Pass it to the service that you write to. */
  idempotencyKey: string;
  /** Tells the readers of a streamed run how far the call has got. The model never sees it, and it never throws. */
  progress(this: void, value: unknown): void;
}

export interface DeferredRun extends ToolRun {
  /** What `harness.complete` takes. It is the same for every dispatch of this call. Treat it as a password. */
  token: string;
}

export interface TransactionalRun extends ToolRun {
  /** What goes through it is committed when `run` returns, and rolled back if that throws. */
  tx: Transaction;
}

/** How long a call may stay pending. Default: a day. */
export type Deferral = true | { expiresInMs?: number };

/** How a tool is governed. */
export interface ToolPolicy<Args = unknown> {
  /** A write or an external call needs an approval. */
  risk: Risk;
  approval?: ToolApproval<Args>;
  /** Names the thing that may be done only once, for each tenant and tool: an order's id, say. */
  once?: Rule<string | number, Args>;
  /** Running it again with the same key has no second effect, so an unknown outcome may be repeated. */
  idempotent?: boolean;
  /** The same call with the same result is normal, as in polling, and no sign of going round in circles. */
  repeatable?: boolean;
  /** Its arguments leave your systems. Default: true for external, MCP and dynamic tools. */
  thirdParty?: boolean;
  /** Fields that may carry personal data to the third party, as dotted paths. */
  allowPersonalData?: readonly string[];
  /** Its outcome comes later, through `harness.complete`. */
  deferred?: Deferral;
  /** Default 60 s. For a deferred tool, it is how long `run` may take to hand the work on. */
  timeoutMs?: number;
  /** Change it to invalidate open approvals. */
  version?: string | number;
  /** What `resolve` scopes tools by. */
  domain?: string;
}

/** A tool that is known only at run time. Without a risk it counts as external, and goes to a person. */
export interface DynamicTool<Args = unknown, Output = unknown, Input = unknown> extends Partial<ToolPolicy<Args>> {
  description?: string;
  input: Schema<Input, Args> | JsonSchema;
  run(args: Args, run: ToolRun): Awaitable<Output>;
  /** What the model is shown in place of the output, such as an image. Receipts keep the output itself. */
  toModelOutput?(call: {
    input: Args;
    output: NoInfer<Output>;
    toolCallId: string;
  }): Awaitable<ModelOutput | undefined>;
}

/** `Args` is what its schema gives to `run`, `Output` what that returns, and `Input` what the schema takes. */
export interface Tool<Args = unknown, Output = unknown, Input = unknown> extends DynamicTool<Args, Output, Input> {
  risk: Risk;
}

/** A tool whose `run` only starts the work. Without a `run`, the requester's client does the work. */
export interface DeferredTool<Args = unknown, Output = unknown, Input = unknown>
  extends Omit<Tool<Args, Output, Input>, "run"> {
  deferred: Deferral;
  /** What a completion's `output` has to fit. Left out: anything. */
  output?: Schema<unknown, Output>;
  run?(args: Args, run: DeferredRun): unknown;
}

/** A write to the store's own Postgres database. It commits with its receipt, and so happens exactly once. */
export interface TransactionalTool<Args = unknown, Output = unknown, Input = unknown>
  extends Omit<Tool<Args, Output, Input>, "run" | "deferred"> {
  risk: "write";
  transactional: true;
  run(args: Args, run: TransactionalRun): Awaitable<Output>;
}

/** What `asTool` makes. `Call` are the calls that the child may make, whose receipts its parent gets. */
export interface ChildTool<Args = unknown, Output = unknown, Call = unknown> {
  description?: string;
  input: Schema<Args, unknown>;
  risk: "read";
  child: { workflow: ChildWorkflow; budget?: Partial<Budget> };
  /** Carries the types. It is never set. */
  readonly types?: { output: Output; call: Call };
}

/** As much of a workflow as a tool has to know. */
export interface ChildWorkflow {
  readonly id: string;
  readonly version: number;
  readonly definition: { budget: Budget; options: { budget?: Partial<Budget> } };
}

/** A tool as the AI SDK's `tool()` makes it. Its risk goes in the workflow's `risks`. */
export interface SdkTool {
  description?: string | ((options: never) => string);
  inputSchema: unknown;
  execute?: (input: never, options: never) => unknown;
  outputSchema?: unknown;
  needsApproval?: unknown;
  toModelOutput?: (options: never) => unknown;
  strict?: boolean;
  inputExamples?: readonly { input: unknown }[];
  providerOptions?: Record<string, object>;
  onInputStart?: (options: never) => unknown;
  onInputDelta?: (options: never) => unknown;
  onInputAvailable?: (options: never) => unknown;
  /** "provider" marks a tool that a provider defines, with the four fields below. */
  type?: string;
  id?: string;
  args?: Record<string, unknown>;
  isProviderExecuted?: boolean;
  supportsDeferredResults?: boolean;
}

/** Its `run` has the same signature as any other's, or one that is written in place would get no types for its parameters. */
export type AnyDeferredTool = Omit<DeferredTool, "run"> & Partial<Pick<DynamicTool, "run">>;
export type OwnTool = DynamicTool | AnyDeferredTool | ChildTool;
export type AnyTool = OwnTool | SdkTool;
export type Risks = Record<string, Risk | ToolPolicy>;

/** Thrown by a tool to say that it failed and that nothing happened. The model is shown the message. */
export class ToolFailure extends Error {
  override readonly name = "ToolFailure";
}

/** Goes by name, because a bundler or a config loader may hold a second copy of the class. */
export function isToolFailure(error: unknown): error is ToolFailure {
  return error instanceof Error && error.name === "ToolFailure";
}

export function isSdkTool(source: AnyTool): source is SdkTool {
  return "inputSchema" in source;
}

export function isTransactional(source: AnyTool): boolean {
  return (source as Partial<TransactionalTool>).transactional === true;
}

export const NEEDS_TRANSACTIONS =
  "is transactional. That needs `postgresStore`, with a pool of at least two connections.";

export function childOf(source: AnyTool): ChildTool["child"] | undefined {
  return isSdkTool(source) ? undefined : (source as Partial<ChildTool>).child;
}
