import type { ControlEvent } from "../../run/control-event.ts";
import type { Result, RunView, ToolCall } from "../../run/result.ts";
import type { CallsOf, Workflow } from "../../workflow/definition.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { type RunTree, treeOf } from "../family/tree.ts";
import { openFor, type Viewer } from "./access.ts";
import {
  type ApprovalQuery,
  type Decision,
  type DecisionAnswer,
  decide,
  defectIn,
  type ListedRequest,
  listApprovals,
} from "./approvals.ts";
import { type BatchInputs, type BatchItem, type BatchOptions, batch } from "./batches.ts";
import { type Completion, type CompletionAnswer, complete, defectInCompletion } from "./completions.ts";
import { type Erased, erase, eraseOneThread } from "./erasure.ts";
import { type ForkOptions, fork } from "./forks.ts";
import {
  type AnswerOutcome,
  answer,
  cancel,
  type ReconcileOutcome,
  type Reconciliation,
  reconcile,
  type SteerOutcome,
  steer,
} from "./interventions.ts";
import { lend } from "./loan.ts";
import { type ModelCall, modelCallOf } from "./model-call.ts";
import { freeName, holderOfName, type OnceHolder, type OnceName } from "./once.ts";
import { historyOf, listRuns, payloadsOf, type RunQuery, type RunSummary } from "./records.ts";
import { type InboxQuery, type InboxSummary, summariseInbox } from "./reports/inbox-summary.ts";
import { reportUsage, type UsageQuery, type UsageReport } from "./reports/usage.ts";
import { type ConfigQuery, type ResolvedConfig, resolvedConfig } from "./resolved-config.ts";
import { viewWithInputOf } from "./results.ts";
import { completionTokenOf, type Standing, standingOf } from "./standing.ts";
import { type RunOptions, run, start } from "./starting.ts";
import { type Streamer, streamOf } from "./stream.ts";
import {
  type DroppedWrite,
  droppedWritesOf,
  inputOf,
  listThreads,
  type MessageQuery,
  messagesOf,
  type ThreadMessage,
  type ThreadOwner,
  type ThreadQuery,
  type ThreadSummary,
  type TurnSummary,
  turnsOf,
} from "./threads.ts";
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
  /**
   * Starts a new run that goes on from where an ended one stopped, with a new budget. It knows that run's writes, and
   * inherits no approval. Returns once it is stored.
   */
  fork(runId: string, options?: ForkOptions): Promise<{ runId: string }>;
  /**
   * Runs each input, and gives the results in the same order. Under the same `key` it carries on where it stopped. An
   * `Error` among the inputs, as for a line that could not be read, is given back in its place.
   */
  batch<In = unknown, T = unknown, D = unknown, W = Workflow>(
    workflow: Noting<W, Workflow<In, T, D> | string>,
    inputs: BatchInputs<NoInfer<In>>,
    options: BatchOptions,
  ): AsyncGenerator<BatchItem<Result<T, D, CallsOf<W>>>, void>;
  /**
   * The run as it is stored. It changes nothing, so a deadline that has passed may not have fired yet. `input` is what
   * the workflow's schema gave, and a run that was not admitted has none.
   */
  get<T = unknown, D = unknown, In = unknown>(runId: string): Promise<RunView<T, D, Call> & { input?: In }>;
  /** The result once the run ends or waits. It takes the run over if nobody holds it. */
  wait<T = unknown, D = unknown>(runId: string, options?: { signal?: AbortSignal }): Promise<Result<T, D, Call>>;
  history(runId: string): Promise<ControlEvent[]>;
  /** The values behind refs in the run's events. What retention has removed is left out. For admins. */
  payloads(runId: string, refs: readonly string[]): Promise<Record<string, unknown>>;
  /** What a model was sent in one attempt, and what it replied. `attemptId` is an event's `attempt.id`. For admins. */
  modelCall(runId: string, attemptId: string): Promise<ModelCall>;
  /** Events and provisional text as they happen, and then the result. */
  stream: Streamer;
  /** Gives the run as that leaves it: still "running" while a write in flight, here or in a descendant, is waited for. */
  cancel(runId: string, options?: { note?: string }): Promise<RunView<unknown, unknown, Call>>;
  /** An answer that the run already has is `stale`. To give a later question the same one, pass its `questionNumber`. */
  answer(runId: string, answer: string, options?: { questionNumber?: number }): Promise<AnswerOutcome>;
  /** Has the model see a message before the run can be accepted. It withdraws what the model proposed before it. */
  steer(runId: string, message: string): Promise<SteerOutcome>;
  /** Gives a deferred call its outcome. */
  complete(token: string, completion: Completion): Promise<CompletionAnswer>;
  /** Why `complete` would answer "invalid", if it would. It changes nothing. */
  defectInCompletion(token: string, completion: Completion): Promise<string | undefined>;
  /** The run and all its descendants, with what each may spend and has spent. */
  tree(runId: string): Promise<RunTree>;
  /** Whose the run is, and whether anybody drives it. It changes nothing. */
  standing(runId: string): Promise<Standing>;
  /** The token of a deferred call, for completing it in its tool's place. For admins. */
  completionToken(runId: string, callId: string): Promise<string>;
  reconcile(runId: string, reconciliation: Reconciliation): Promise<ReconcileOutcome>;
  /** Removes every trace of a finished run, or of the finished runs and the threads of a tenant or of one actor. */
  erase(target: string | ThreadOwner): Promise<Erased>;
  resolvedConfig(workflow: Workflow | string, query?: ConfigQuery): Promise<ResolvedConfig>;
  /** What model calls used and cost. It reads the log of each run that was live in the span. */
  usage(query?: UsageQuery): Promise<UsageReport>;
  runs: {
    /** Newest first. */
    list(query?: RunQuery): Promise<RunSummary[]>;
  };
  /** What tools with `once` have done. For admins. */
  once: {
    get(thing: OnceName): Promise<OnceHolder | undefined>;
    /** Lets the thing be done once more. */
    free(thing: OnceName): Promise<"freed" | "not_found">;
  };
  threads: {
    /** The most recently used first. */
    list(query?: ThreadQuery): Promise<ThreadSummary[]>;
    /** What was said, turn by turn, with tool calls and their results. A thread that doesn't exist has none. */
    messages(id: string, query?: MessageQuery): Promise<ThreadMessage[]>;
    /** The thread's runs, oldest first, without those that were superseded. */
    turns(id: string, owner?: ThreadOwner): Promise<TurnSummary[]>;
    /** A turn's own input, without the thread's earlier messages. */
    input(runId: string): Promise<unknown>;
    /** The writes that happened, or may have, in the turns that this one superseded. Nothing has undone them. */
    droppedWrites(runId: string): Promise<DroppedWrite[]>;
    /** Removes every trace of a thread and its runs. If some are live, it removes the finished turns. For admins. */
    erase(id: string, owner?: ThreadOwner): Promise<Erased>;
  };
  approvals: {
    /** Open requests, oldest first. */
    list(query?: ApprovalQuery): Promise<ListedRequest<Call>[]>;
    /** For each workflow, how many requests are open and which is the oldest. The longest wait comes first. */
    summary(query?: InboxQuery): Promise<InboxSummary[]>;
    decide(requestId: string, decision: GivenDecision): Promise<DecisionAnswer>;
    /** Why `decide` would answer "invalid" to this correction, if it would. It changes nothing. */
    defectIn(requestId: string, decision: GivenDecision): Promise<string | undefined>;
  };
}

export function clientFor(coordinator: Coordinator, viewer: Viewer): Client<Partial<Decision>> {
  const { env } = coordinator;
  return {
    ...lend(env, viewer),
    run: (workflow, input, options) => env.serve(() => run({ coordinator, viewer, workflow, input, options }) as never),
    start: (workflow, input, options) => env.serve(() => start({ coordinator, viewer, workflow, input, options })),
    fork: (runId, options) => env.serve(() => fork(coordinator, viewer, runId, options)),
    batch: (workflow, inputs, options) => batch(coordinator, viewer, workflow, inputs, options) as never,
    get: (runId) => env.serve(async () => (await viewWithInputOf(await openFor(env, viewer, runId))) as never),
    wait: (runId, options) => env.serve(() => waitFor(coordinator, viewer, runId, options?.signal) as never),
    history: (runId) => env.serve(() => historyOf(env, viewer, runId)),
    payloads: (runId, refs) => env.serve(() => payloadsOf(env, viewer, runId, refs)),
    modelCall: (runId, attemptId) => env.serve(() => modelCallOf(env, viewer, runId, attemptId)),
    stream: (runId, options) => streamOf(env.root, viewer, runId, options),
    cancel: (runId, options) => env.serve(() => cancel(coordinator, viewer, runId, options)),
    answer: (runId, text, options) => env.serve(() => answer(coordinator, viewer, runId, text, options)),
    steer: (runId, message) => env.serve(() => steer(coordinator, viewer, runId, message)),
    complete: (token, completion) => env.serve(() => complete(coordinator, viewer, token, completion)),
    defectInCompletion: (token, completion) => env.serve(() => defectInCompletion(env, viewer, token, completion)),
    tree: (runId) => env.serve(async () => treeOf(await openFor(env, viewer, runId))),
    standing: (runId) => env.serve(() => standingOf(env, viewer, runId)),
    completionToken: (runId, callId) => env.serve(() => completionTokenOf(env, viewer, runId, callId)),
    reconcile: (runId, reconciliation) => env.serve(() => reconcile(coordinator, viewer, runId, reconciliation)),
    erase: (target) => env.serve(() => erase(env, viewer, target)),
    resolvedConfig: (workflow, query) => env.serve(() => resolvedConfig(env, viewer, workflow, query)),
    usage: (query) => env.serve(() => reportUsage(env, viewer, query)),
    runs: { list: (query) => env.serve(() => listRuns(env, viewer, query)) },
    once: {
      get: (thing) => env.serve(() => holderOfName(env, viewer, thing)),
      free: (thing) => env.serve(() => freeName(env, viewer, thing)),
    },
    threads: {
      list: (query) => env.serve(() => listThreads(env, viewer, query)),
      messages: (id, query) => env.serve(() => messagesOf(env, viewer, id, query)),
      turns: (id, owner) => env.serve(() => turnsOf(env, viewer, id, owner)),
      input: (runId) => env.serve(() => inputOf(env, viewer, runId)),
      droppedWrites: (runId) => env.serve(() => droppedWritesOf(env, viewer, runId)),
      erase: (id, owner) => env.serve(() => eraseOneThread(env, viewer, id, owner)),
    },
    approvals: {
      list: (query) => env.serve(() => listApprovals(env, viewer, query)),
      summary: (query) => env.serve(() => summariseInbox(env, viewer, query)),
      defectIn: (requestId, decision) => env.serve(() => defectIn(env, viewer, requestId, decision)),
      decide: (requestId, decision) => env.serve(() => decide(coordinator, viewer, requestId, decision)),
    },
  };
}
