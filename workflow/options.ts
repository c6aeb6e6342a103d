import type { Awaitable } from "../base/awaitable.ts";
import type { LanguageModel, Message, ModelSettings, ToolChoice } from "../base/model.ts";
import type { Guards } from "../base/named-guards.ts";
import type { PromptMessage } from "../base/prompt.ts";
import type { Schema } from "../base/schemas/schema.ts";
import type { Budget } from "../run/budget.ts";
import type { Reason, ToolCall } from "../run/result.ts";
import type { ApprovalOptions, Caller, RunInfo, Scope, Verdict } from "../run/scope.ts";
import type { Guardrails } from "../tools/guardrails.ts";
import type { CallOf, Tools } from "../tools/inference.ts";
import type { AnyDeferredTool, ChildWorkflow, DynamicTool, Risks, SdkTool } from "../tools/tool.ts";
import type { Check, CheckBuilder } from "./checks.ts";
import type { CheckedCalls, CheckedName } from "./inference.ts";

// What users write. I is the parsed input, C the context's data, P the previous stage's value, T a stage's own.
// `Given` are the workflow's tools, and `Call` the union of their calls.

export type Prompt<I = unknown, C = unknown, P = unknown, Call = ToolCall> = (
  input: I,
  scope: Scope<I, C, P, Call>,
) => Awaitable<string | readonly PromptMessage[]>;
export type Checks<T, S extends { input: unknown } = Scope> = (check: CheckBuilder<T, S>) => Check[];

/** What is known before the context is loaded. */
export type EarlyScope<I = unknown, P = unknown, Call = ToolCall> = Omit<Scope<I, unknown, P, Call>, "context">;

export interface ContextPackage<C> {
  /** Says which package this is, such as an index's version. It is recorded with every decision. */
  id: string;
  data: C;
  /** Where the data came from, in any form. It is recorded with the id, and never sent to a model. */
  provenance?: unknown;
  /** A package that is incomplete, or lacks something, is never sent. */
  complete?: boolean;
  missing?: readonly string[];
}

export interface Route<I = unknown, C = unknown, P = unknown, Call = ToolCall> {
  /** What the router, and a requester who is asked, are told of it. */
  description?: string;
  /** Only `true` makes it eligible. */
  when?(input: I, scope: EarlyScope<I, P, Call>): Awaitable<boolean>;
  /** Makes it a route for people: taking it transfers the run. */
  owner?: string;
  model?: LanguageModel;
  instructions?: string;
  prompt?: Prompt<I, C, P, Call>;
  settings?: ModelSettings;
}

export interface Router<I = unknown> {
  model?: LanguageModel;
  /** What the router is shown of the request. Default: the input. */
  show?(input: I): unknown;
}

/** One bounded piece of work for a model. `Raw` is what its schema takes, and `Chosen` the tool that it must call. */
export interface Task<I, C, P, T, Given = Tools, Raw = unknown, Chosen = string> {
  /** Left out: plain text. */
  output?: Schema<Raw, T>;
  instructions?: string;
  prompt?: Prompt<I, C, P, CallOf<Given>>;
  model?: LanguageModel;
  settings?: ModelSettings;
  /** Applies until the model has called a tool. */
  toolChoice?: Extract<ToolChoice, string> | { tool: CheckedName<Chosen, Given> };
  /** Without a router, the first that is eligible is taken. */
  routes?: Record<string, Route<I, C, P, CallOf<Given>>>;
  router?: true | Router<I>;
  /** Where a request goes that the router can't place. Without one, the requester is asked. */
  safeRoute?: string;
  checks?: Checks<NoInfer<T>, Scope<I, C, P, CallOf<Given>>>;
  approval?: ApprovalOptions<NoInfer<T>, Scope<I, C, P, CallOf<Given>>>;
}

/** `Raw` is what the last stage's schema takes, which a fallback without a schema of its own has to give. */
export interface Stages<I, C, P, Given = Tools, Raw = unknown> {
  /** A model's stage. It is offered the `tools` that it names, and no others. */
  model<T = string, TRaw = T, Name extends string = never, Chosen extends string = never>(
    name: string,
    task: Task<I, C, P, T, Given, TRaw, Chosen> & { tools?: readonly CheckedName<Name, Given>[] },
  ): Stages<I, C, T, Given, TRaw>;
  /** Runs a list of calls, with no model. If the stage before was reviewed, the reviewer saw this very list. */
  calls<const List>(
    name: string,
    list: (previous: P, scope: Scope<I, C, P, CallOf<Given>>) => CheckedCalls<List, Given>,
    options?: Pick<Task<I, C, P, CallOf<Given>[], Given>, "checks" | "approval">,
  ): Stages<I, C, CallOf<Given>[], Given, readonly unknown[]>;
  /** Carries the types. It is never set. */
  readonly types?: { value: P; raw: Raw };
}

/** `Raw` is what its schema takes, and `Returned` what `run` gives. */
export interface Fallback<I, C, D, Call = ToolCall, Raw = unknown, Returned = unknown> {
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
  output?: Schema<Raw, D>;
  checks?: Checks<NoInfer<D>, Scope<I, C | undefined, unknown, Call>>;
  /** With its own schema: the workflow's binding checks that have no meaning for that schema. */
  notApplicable?: readonly string[];
  /** Give either this or a `workflow`. */
  run?(scope: FallbackScope<I, C, Call>): Returned;
  /** A child run, whose accepted value is the fallback's. It gets what is left of the budget, or `budget` if that is less. */
  workflow?: ChildWorkflow;
  /** That run's input. Default: this run's own. */
  input?(scope: FallbackScope<I, C, Call>): unknown;
  budget?: Partial<Budget>;
}

type FallbackScope<I, C, Call> = Scope<I, C | undefined, unknown, Call> & { reason: Reason };

export interface OutboundRequest {
  messages: readonly Message[];
  /** All the text in `messages`, that of attached text files included. */
  text: string;
  purpose: "answer" | "router" | "judge" | "summary";
}

/** The parameters after `D` are there for inference: `workflow` describes them. */
export interface WorkflowOptions<
  In = unknown,
  I = In,
  C = unknown,
  T = unknown,
  Last = unknown,
  D = unknown,
  Given = Tools,
  Raw = unknown,
  LastRaw = unknown,
  FallbackRaw = unknown,
  Returned = unknown,
  Chosen = string,
> extends Task<NoInfer<I>, NoInfer<C>, undefined, T, Given, Raw, Chosen> {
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
  requires?: Guards<(input: NoInfer<I>, scope: EarlyScope<NoInfer<I>, unknown, CallOf<Given>>) => Verdict>;
  /** They see each request before any model does, and one that fails rejects the run. */
  inputGuards?: Guards<(request: OutboundRequest, run: RunInfo) => Verdict>;
  /** `reason` is set when the package is rebuilt after a failure. */
  context?(
    input: NoInfer<I>,
    scope: EarlyScope<NoInfer<I>, unknown, CallOf<Given>> & { reason?: Reason },
  ): Awaitable<ContextPackage<C>>;
  /** In place of `prompt`, `output` and `checks`: several stages, under one budget. */
  stages?(stages: Stages<NoInfer<I>, NoInfer<C>, undefined, Given>): { readonly types?: { value: Last; raw: LastRaw } };

  tools?: Tools;
  dynamicTools?(
    caller: Caller & { signal: AbortSignal },
  ): Awaitable<Record<string, DynamicTool<never> | DynamicTool | AnyDeferredTool | SdkTool>>;
  /** The risks of tools that were defined elsewhere. */
  risks?: Risks;
  guardrails?: Guardrails;

  /** Reason codes after which another eligible route is tried. */
  rerouteOn?: readonly string[];
  fallback?: Fallback<NoInfer<I>, NoInfer<C>, D, CallOf<Given>, FallbackRaw, Returned>;
  /** When no attempt is left, a reviewer may let a candidate through that failed only soft checks. */
  waiver?: true | { covers?: readonly string[]; notice?: string };
  /** Who takes over when the run can't finish. `dueInMs` defaults to a day. */
  transfer?: { owner: string; decision?: string; dueInMs?: number };
  clarification?: { expiresInMs?: number };
  reconciliation?: { expiresInMs?: number };
  budget?: Partial<Budget>;
  /** On by default. `atTokens` is the size of request at which to compact, in place of an eighth of the `tokens` budget. */
  compaction?: boolean | { atTokens?: number };
  /** Asks the provider for a stream, so that `harness.stream` can show text as it arrives. */
  stream?: boolean;
}

export type LooseOptions = WorkflowOptions<unknown, unknown, unknown, unknown, unknown, unknown>;
