import type { ControlEvent } from "../../run/control-event.ts";
import type { Result, RunView, ToolCall } from "../../run/result.ts";
import type { CallsOf, Workflow } from "../../workflow/definition.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { openFor, type Viewer } from "./access.ts";
import {
  type ApprovalQuery,
  type Decision,
  type DecisionAnswer,
  decide,
  type ListedRequest,
  listApprovals,
} from "./approvals.ts";
import { type Erased, erase } from "./erasure.ts";
import type { StreamItem } from "./interleaver.ts";
import {
  type AnswerOutcome,
  answer,
  cancel,
  type ReconcileOutcome,
  type Reconciliation,
  reconcile,
} from "./interventions.ts";
import { type ModelCall, modelCallOf } from "./model-call.ts";
import { historyOf, listRuns, payloadsOf, type RunQuery, type RunSummary } from "./records.ts";
import { type ConfigQuery, type ResolvedConfig, resolvedConfig } from "./resolved-config.ts";
import { viewOf } from "./results.ts";
import { type RunOptions, run, start } from "./starting.ts";
import { type StreamOptions, streamOf } from "./stream.ts";
import { waitFor } from "./waiting.ts";

/** `Wanted`, while `W` is inferred from the whole argument. Within a union, it would get only one of two workflows. */
type Noting<W, Wanted> = [W] extends [never] ? W : Wanted;

/** The calls on runs. Given an id alone, they can't know a run's types: name them, as in `wait<Invoice>(runId)`. */
export interface Client<GivenDecision = Omit<Decision, "reviewer">, Call = ToolCall> {
  // `run` and `start` have no overload for an id. With one, the error for a wrong input would be about the overloads.

  /** Drives the run here until it ends or waits. A workflow's id stands for its newest version. */
  run<In = unknown, T = unknown, D = unknown, W = Workflow>(
    workflow: Noting<W, Workflow<In, T, D> | string>,
    input: NoInfer<In>,
    options?: RunOptions,
  ): Promise<Result<T, D, CallsOf<W>>>;
  /** Sets the run going, and returns once it is stored. */
  start<In = unknown>(
    workflow: Workflow<In> | string,
    input: NoInfer<In>,
    options?: RunOptions,
  ): Promise<{ runId: string }>;
  /** The run as it is stored. It changes nothing, so a deadline that has passed may not have fired yet. */
  get<T = unknown, D = unknown>(runId: string): Promise<RunView<T, D, Call>>;
  /** The result once the run ends or waits. It takes the run over if nobody holds it. */
  wait<T = unknown, D = unknown>(runId: string, options?: { signal?: AbortSignal }): Promise<Result<T, D, Call>>;
  history(runId: string): Promise<ControlEvent[]>;
  /** The values behind refs in the run's events. What retention has removed is left out. For admins. */
  payloads(runId: string, refs: readonly string[]): Promise<Record<string, unknown>>;
  /** What a model was sent in one attempt, and what it replied. `attemptId` is an event's `attempt.id`. For admins. */
  modelCall(runId: string, attemptId: string): Promise<ModelCall>;
  /** Events and provisional text as they happen, and then the result. */
  stream(runId: string, options?: StreamOptions): AsyncGenerator<StreamItem, void>;
  /** Gives the run as that leaves it: still "running" while a write in flight is waited for. */
  cancel(runId: string, options?: { note?: string }): Promise<RunView<unknown, unknown, Call>>;
  /** An answer that the run already has is `stale`. To give a later question the same one, pass its `questionNumber`. */
  answer(runId: string, answer: string, options?: { questionNumber?: number }): Promise<AnswerOutcome>;
  reconcile(runId: string, reconciliation: Reconciliation): Promise<ReconcileOutcome>;
  /** Removes every trace of a finished run, or of a tenant's finished runs. */
  erase(target: string | { tenant: string }): Promise<Erased>;
  resolvedConfig(workflow: Workflow | string, query?: ConfigQuery): Promise<ResolvedConfig>;
  runs: {
    /** Newest first. */
    list(query?: RunQuery): Promise<RunSummary[]>;
  };
  approvals: {
    /** Open requests, oldest first. */
    list(query?: ApprovalQuery): Promise<ListedRequest<Call>[]>;
    decide(requestId: string, decision: GivenDecision): Promise<DecisionAnswer>;
  };
}

export function clientFor(coordinator: Coordinator, viewer: Viewer): Client<Partial<Decision>> {
  const { env } = coordinator;
  return {
    run: (workflow, input, options) => env.serve(() => run({ coordinator, viewer, workflow, input, options }) as never),
    start: (workflow, input, options) => env.serve(() => start({ coordinator, viewer, workflow, input, options })),
    get: (runId) => env.serve(async () => (await viewOf(await openFor(env, viewer, runId))) as never),
    wait: (runId, options) => env.serve(() => waitFor(coordinator, viewer, runId, options?.signal) as never),
    history: (runId) => env.serve(() => historyOf(env, viewer, runId)),
    payloads: (runId, refs) => env.serve(() => payloadsOf(env, viewer, runId, refs)),
    modelCall: (runId, attemptId) => env.serve(() => modelCallOf(env, viewer, runId, attemptId)),
    stream: (runId, options) => streamOf(env, viewer, runId, options),
    cancel: (runId, options) => env.serve(() => cancel(coordinator, viewer, runId, options)),
    answer: (runId, text, options) => env.serve(() => answer(coordinator, viewer, runId, text, options)),
    reconcile: (runId, reconciliation) => env.serve(() => reconcile(coordinator, viewer, runId, reconciliation)),
    erase: (target) => env.serve(() => erase(env, viewer, target)),
    resolvedConfig: (workflow, query) => env.serve(() => resolvedConfig(env, viewer, workflow, query)),
    runs: { list: (query) => env.serve(() => listRuns(env, viewer, query)) },
    approvals: {
      list: (query) => env.serve(() => listApprovals(env, viewer, query)),
      decide: (requestId, decision) => env.serve(() => decide(coordinator, viewer, requestId, decision)),
    },
  };
}
