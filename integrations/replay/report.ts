import type { Json } from "../../base/json.ts";
import type { Result, RunView } from "../../run/result.ts";
import type { State } from "../../run/states.ts";
import type { Client } from "../../runtime/api/client.ts";

/** "diverged": the replay needed something that the recording lacks, so nobody knows how it would have ended. */
export type ReplayVerdict = "same" | "changed" | "diverged";

/** A point in a replay. `runId` is the replayed run or one of its descendants. */
export interface ReplayPlace {
  runId: string;
  workflow: string;
  stage?: string;
  state: State;
  /** The number of the event in the replay's history. */
  sequence: number;
}

/** Where a replay diverged, or else where it first went another way. */
export interface ReplayDifference extends ReplayPlace {
  /** "path" and "result" go with `changed`. The others name what a replay that diverged was waiting for. */
  kind: "request" | "limit" | "tool" | "approval" | "answer" | "context" | "reservation" | "path" | "result";
  message: string;
  /** The first part that differs, such as `messages.0.content`, as it was and as it is now. */
  path?: string;
  before?: Json;
  after?: Json;
}

/** A check, a guard or a guardrail that fails more often in the replay than it did in the run. */
export interface FailingCheck extends ReplayPlace {
  code: string;
  message?: string;
}

/** One model call of a replay. `recordedAs` is the original attempt that answered it, or that it is closest to. */
export interface ReplayedCall {
  runId: string;
  attemptId: string;
  source: "recording" | "live" | "none";
  recordedAs?: { runId: string; attemptId: string };
}

export interface ReplayUsage {
  modelCalls: number;
  toolCalls: number;
  tokens: number;
  cost: number;
}

/** What was really spent on a live model, or the most that may be. */
export type LiveSpend = Omit<ReplayUsage, "toolCalls">;

/** Reads the replayed run and its descendants as a harness reads the originals. The run has the same id in both. */
export type ReplayReader = Pick<Client, "get" | "history" | "payloads" | "modelCall" | "tree">;

export interface ReplayReport<T = unknown, D = unknown> {
  runId: string;
  workflow: string;
  verdict: ReplayVerdict;
  before: Result<T, D>;
  /** Of a replay that diverged: the run as it stood at that point, which may be "running". */
  after: RunView<T, D>;
  /** Left out where the verdict is `same`. */
  difference?: ReplayDifference;
  newlyFailing: FailingCheck[];
  modelCalls: ReplayedCall[];
  live: LiveSpend;
  /** It is not enumerable, so the report can be written as JSON. */
  readonly replayed: ReplayReader;
}

/** A run that can't be replayed. `code` and `message` are those of the error that `replay` throws for it. */
export interface SkippedRun {
  runId: string;
  /** Empty for a run that was named by its id. */
  workflow: string;
  verdict: "skipped";
  code: string;
  message: string;
}

/** A run of a selection that changed or diverged. Each outcome is a status, with its reason's code if it has one. */
export interface DifferingRun extends Pick<ReplayReport, "runId" | "workflow" | "verdict" | "newlyFailing"> {
  before: { status: RunView["status"]; reason?: string };
  after: { status: RunView["status"]; reason?: string };
  difference: ReplayDifference;
}

export interface ReplaySummary {
  verdicts: Record<ReplayVerdict | "skipped", number>;
  /** How many runs had each status. After the change, those that diverged count as "diverged". */
  outcomes: Record<"before" | "after", Record<string, number>>;
  /** Of the runs that did not diverge, since the others' totals are not known. */
  usage: Record<"before" | "after", ReplayUsage>;
  live: LiveSpend;
  /** For each check's code, in how many runs it newly fails. */
  newlyFailing: Record<string, number>;
  differing: DifferingRun[];
  skipped: SkippedRun[];
  /** The signal aborted before all of the selection was replayed. */
  isPartial: boolean;
}
