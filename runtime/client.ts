import type { ControlEvent } from "../contract/control-event.ts";
import type { Result, RunView } from "../contract/result.ts";
import type { Workflow } from "../workflow/definition.ts";
import { openFor, type Viewer } from "./access.ts";
import {
  type ApprovalQuery,
  type Decision,
  type DecisionAnswer,
  decide,
  type ListedRequest,
  listApprovals,
} from "./approvals.ts";
import type { Engine } from "./engine.ts";
import { type Erased, erase } from "./erasure.ts";
import {
  type AnswerOutcome,
  answer,
  cancel,
  type ReconcileOutcome,
  type Reconciliation,
  reconcile,
} from "./interventions.ts";
import { historyOf, listRuns, payloadsOf, type RunQuery, type RunSummary } from "./records.ts";
import { type ConfigQuery, type ResolvedConfig, resolvedConfig } from "./resolved-config.ts";
import { viewOf } from "./results.ts";
import { type RunOptions, run, start } from "./starting.ts";
import { type StreamItem, type StreamOptions, streamOf } from "./stream.ts";
import { waitFor } from "./waiting.ts";

/** The calls on runs. Given an id alone, they can't know a run's types: name them, as in `wait<Invoice>(runId)`. */
export interface Client<GivenDecision = Omit<Decision, "reviewer">> {
  /** Drives the run here until it ends or waits. A workflow's id stands for its newest version. */
  run<In, T, D>(workflow: Workflow<In, T, D>, input: NoInfer<In>, options?: RunOptions): Promise<Result<T, D>>;
  run(workflow: string, input: unknown, options?: RunOptions): Promise<Result>;
  /** Sets the run going, and returns once it is stored. */
  start<In>(workflow: Workflow<In>, input: NoInfer<In>, options?: RunOptions): Promise<{ runId: string }>;
  start(workflow: string, input: unknown, options?: RunOptions): Promise<{ runId: string }>;
  /** The run as it is stored. It changes nothing, so a deadline that has passed may not have fired yet. */
  get<T = unknown, D = unknown>(runId: string): Promise<RunView<T, D>>;
  /** The result once the run ends or waits. It takes the run over if nobody holds it. */
  wait<T = unknown, D = unknown>(runId: string, options?: { signal?: AbortSignal }): Promise<Result<T, D>>;
  history(runId: string): Promise<ControlEvent[]>;
  /** The values behind refs in the run's events. What retention has removed is left out. For admins. */
  payloads(runId: string, refs: readonly string[]): Promise<Record<string, unknown>>;
  /** Events and provisional text as they happen, and then the result. */
  stream(runId: string, options?: StreamOptions): AsyncGenerator<StreamItem, void>;
  /** Gives the run as that leaves it: still "running" while a write in flight is waited for. */
  cancel(runId: string, options?: { note?: string }): Promise<RunView>;
  /** `questionNumber` keeps an answer that is delivered twice from being taken for the next question's. */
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
    list(query?: ApprovalQuery): Promise<ListedRequest[]>;
    decide(requestId: string, decision: GivenDecision): Promise<DecisionAnswer>;
  };
}

export function clientFor(engine: Engine, viewer: Viewer): Client<Partial<Decision>> {
  const { core } = engine;
  return {
    run: (workflow: Workflow | string, input: unknown, options?: RunOptions) =>
      core.serve(() => run({ engine, viewer, workflow, input, options })),
    start: (workflow: Workflow | string, input: unknown, options?: RunOptions) =>
      core.serve(() => start({ engine, viewer, workflow, input, options })),
    get: (runId) => core.serve(async () => (await viewOf(await openFor(core, viewer, runId))) as never),
    wait: (runId, options) => core.serve(() => waitFor(engine, viewer, runId, options?.signal) as never),
    history: (runId) => core.serve(() => historyOf(core, viewer, runId)),
    payloads: (runId, refs) => core.serve(() => payloadsOf(core, viewer, runId, refs)),
    stream: (runId, options) => streamOf(core, viewer, runId, options),
    cancel: (runId, options) => core.serve(() => cancel(engine, viewer, runId, options)),
    answer: (runId, text, options) => core.serve(() => answer(engine, viewer, runId, text, options)),
    reconcile: (runId, reconciliation) => core.serve(() => reconcile(engine, viewer, runId, reconciliation)),
    erase: (target) => core.serve(() => erase(core, viewer, target)),
    resolvedConfig: (workflow, query) => core.serve(() => resolvedConfig(core, viewer, workflow, query)),
    runs: { list: (query) => core.serve(() => listRuns(core, viewer, query)) },
    approvals: {
      list: (query) => core.serve(() => listApprovals(core, viewer, query)),
      decide: (requestId, decision) => core.serve(() => decide(engine, viewer, requestId, decision)),
    },
  };
}
