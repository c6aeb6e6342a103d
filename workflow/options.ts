import type { Awaitable } from "../contract/awaitable.ts";
import type { Budget } from "../contract/budget.ts";
import type { Guards } from "../contract/guard.ts";
import type { LanguageModel, Message, ModelSettings, ToolChoice } from "../contract/model.ts";
import type { Reason } from "../contract/result.ts";
import type { Schema } from "../contract/schema.ts";
import type { ApprovalOptions, Caller, RunInfo, Scope, Verdict } from "../contract/scope.ts";
import type { Guardrails } from "../tools/guardrails.ts";
import type { AnyTool, DynamicTool, Risks, SdkTool } from "../tools/tool.ts";
import type { Check, CheckBuilder } from "./checks.ts";

// What users write. I is the parsed input, C the context's data, P the previous stage's value, T a stage's own.

export type Prompt<I, C, P> = (input: I, scope: Scope<I, C, P>) => Awaitable<string | readonly Message[]>;
export type Checks<T, S extends Scope> = (check: CheckBuilder<T, S>) => Check[];

/** What is known before the context is loaded. */
export type EarlyScope<I, P = unknown> = Omit<Scope<I, unknown, P>, "context">;

export interface ContextPackage<C> {
  /** Says which package this is, such as an index's version. It is recorded with every decision. */
  id: string;
  data: C;
  /** A package that is incomplete, or lacks something, is never sent. */
  complete?: boolean;
  missing?: readonly string[];
}

export interface Route<I = unknown, C = unknown, P = unknown> {
  /** What the router, and a requester who is asked, are told of it. */
  description?: string;
  /** Only `true` makes it eligible. */
  when?(input: I, scope: EarlyScope<I, P>): Awaitable<boolean>;
  /** Makes it a route for people: taking it transfers the run. */
  owner?: string;
  model?: LanguageModel;
  instructions?: string;
  prompt?: Prompt<I, C, P>;
  settings?: ModelSettings;
}

export interface Router<I = unknown> {
  model?: LanguageModel;
  /** What the router is shown of the request. Default: the input. */
  show?(input: I): unknown;
}

/** One bounded piece of work for a model. */
export interface Task<I, C, P, T> {
  /** Left out: plain text. */
  output?: Schema<unknown, T>;
  instructions?: string;
  prompt?: Prompt<I, C, P>;
  model?: LanguageModel;
  settings?: ModelSettings;
  /** Applies until the model has called a tool. */
  toolChoice?: ToolChoice;
  /** Without a router, the first that is eligible is taken. */
  routes?: Record<string, Route<I, C, P>>;
  router?: true | Router<I>;
  /** Where a request goes that the router can't place. Without one, the requester is asked. */
  safeRoute?: string;
  checks?: Checks<NoInfer<T>, Scope<I, C, P>>;
  approval?: ApprovalOptions<NoInfer<T>, Scope<I, C, P>>;
}

export interface PlannedCall {
  tool: string;
  args: unknown;
}

export interface CompletedCall extends PlannedCall {
  output: unknown;
}

export interface Stages<I, C, P> {
  /** A model's stage. It is offered the `tools` that it names, and no others. */
  model<T = string>(name: string, task: Task<I, C, P, T> & { tools?: readonly string[] }): Stages<I, C, T>;
  /** Runs a list of calls, with no model. If the stage before was reviewed, the reviewer saw this very list. */
  calls(
    name: string,
    list: (previous: P, scope: Scope<I, C, P>) => Awaitable<readonly PlannedCall[]>,
    options?: Pick<Task<I, C, P, CompletedCall[]>, "checks" | "approval">,
  ): Stages<I, C, CompletedCall[]>;
}

export interface Fallback<I, C, D> {
  label: string;
  preserves?: readonly string[];
  lost: readonly string[];
  /** What to tell the person who gets the result. */
  notice: string;
  /** The reason codes that trigger it. Default: all. */
  on?: readonly string[];
  /** Whether it still applies once a write has run. */
  afterWrites?: boolean;
  /** Left out: the workflow's own schema, with its hard, policy, review and transfer checks. */
  output?: Schema<unknown, D>;
  checks?: Checks<NoInfer<D>, Scope<I, C | undefined>>;
  /** With its own schema: the workflow's binding checks that have no meaning for that schema. */
  notApplicable?: readonly string[];
  run(scope: Scope<I, C | undefined> & { reason: Reason }): unknown;
}

export interface OutboundRequest {
  messages: readonly Message[];
  /** All the text in `messages`. */
  text: string;
  purpose: "answer" | "router" | "judge";
}

export interface WorkflowOptions<In, I, C, T, Last, D> extends Task<NoInfer<I>, NoInfer<C>, undefined, T> {
  id: string;
  /** What it is for. It heads the output of `pawl spec`. */
  description?: string;
  /** Default 1. A run resumes only under the version that it started with, or one that migrates from it. */
  version?: number;
  /** By the version that it migrates from: turns that version's input into this one's. */
  migrations?: Record<number, (input: never) => Awaitable<NoInfer<In>>>;
  input: Schema<In, I>;
  /** One that fails rejects the request; one that throws creates no run. */
  admission?: Guards<(input: NoInfer<I>, run: RunInfo) => Verdict>;
  /** One that fails puts its string to the requester as a question. */
  requires?: Guards<(input: NoInfer<I>, scope: EarlyScope<NoInfer<I>>) => Verdict>;
  /** They see each request before any model does, and one that fails rejects the run. */
  inputGuards?: Guards<(request: OutboundRequest, run: RunInfo) => Verdict>;
  /** `reason` is set when the package is rebuilt after a failure. */
  context?(input: NoInfer<I>, scope: EarlyScope<NoInfer<I>> & { reason?: Reason }): Awaitable<ContextPackage<C>>;
  /** In place of `prompt`, `output` and `checks`: several stages, under one budget. */
  stages?(stages: Stages<NoInfer<I>, NoInfer<C>, undefined>): Stages<NoInfer<I>, NoInfer<C>, Last>;

  tools?: Record<string, AnyTool>;
  dynamicTools?(
    caller: Caller & { signal: AbortSignal },
  ): Awaitable<Record<string, DynamicTool<never> | DynamicTool | SdkTool>>;
  /** The risks of tools that were defined elsewhere. */
  risks?: Risks;
  guardrails?: Guardrails;

  /** Reason codes after which another eligible route is tried. */
  rerouteOn?: readonly string[];
  fallback?: Fallback<NoInfer<I>, NoInfer<C>, D>;
  /** When no attempt is left, a reviewer may let a candidate through that failed only soft checks. */
  waiver?: true | { covers?: readonly string[]; notice?: string };
  /** Who takes over when the run can't finish. `dueInMs` defaults to a day. */
  transfer?: { owner: string; decision?: string; dueInMs?: number };
  clarification?: { expiresInMs?: number };
  reconciliation?: { expiresInMs?: number };
  budget?: Partial<Budget>;
  /** Asks the provider for a stream, so that `harness.stream` can show text as it arrives. */
  stream?: boolean;
}

export type LooseOptions = WorkflowOptions<unknown, unknown, unknown, unknown, unknown, unknown>;
