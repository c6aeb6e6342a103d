import PQueue from "p-queue";
import { z } from "zod";
import { type PawlError, unless } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { isChildId } from "../../run/thread/ids.ts";
import { assertAdmin, checked, nameSchema } from "../../runtime/api/access.ts";
import type { Client } from "../../runtime/api/client.ts";
import { loanOf } from "../../runtime/api/loan.ts";
import type { RunQuery, RunSummary } from "../../runtime/api/records.ts";
import { giveWay, LARGEST_PAGE, scan } from "../../runtime/api/scanning.ts";
import { liveModelFor, misuse, type ReplayOptions, replayShape } from "./options.ts";
import { capture } from "./recording/capture.ts";
import { checkRecording, identityIn, type Recording } from "./recording/recording.ts";
import { replayRecording } from "./replay.ts";
import type { ReplayReport, ReplaySummary, SkippedRun } from "./report.ts";
import { addReport, emptySummary } from "./summary.ts";

/** A harness, or a caller's view of one. */
export type Source = Pick<Client<never, unknown>, "runs" | "get" | "history">;

/** Child runs are replayed with their roots, and by themselves only if `workflow` names theirs. */
export interface Selection extends Omit<RunQuery, "limit" | "after"> {
  /** Only runs that ended with this reason's code. */
  reason?: string;
  /** At most so many, the newest first. Default: all. */
  limit?: number;
}

export interface SelectionOptions extends ReplayOptions {
  /** How many runs are replayed at once. Default 4. */
  concurrency?: number;
  /** Told of each run as it is done, and of how many the selection has. */
  onReport?(report: ReplayReport | SkippedRun, progress: { done: number; total: number }): void;
}

interface Selected extends Pick<RunSummary, "runId" | "workflow"> {
  /** Left out: it is read from the store. */
  recording?: Recording;
}

/** These say something of one run. Any other error would befall the rest too. */
const SKIPPED = [
  "payload_erased",
  "not_recorded",
  "run_is_live",
  "run_not_found",
  "unknown_workflow",
  "record_corrupt",
  "format_too_new",
];

const selectionSchema = lazy(() =>
  z.looseObject({ reason: nameSchema().optional(), limit: z.int().min(1).optional() }),
);
const optionsSchema = lazy(() =>
  z.strictObject({
    ...replayShape(),
    concurrency: z.int().min(1).max(1_000).optional(),
    onReport: z.function().optional(),
  }),
);

/** The log outlives a run's text, so a run that can't be replayed is still found and reported. */
async function endedFor(harness: Source, { runId, endedAt, status }: RunSummary, reason: string): Promise<boolean> {
  if (endedAt === undefined || status === "accepted") return false;
  const code = await harness.get(runId).then(
    (view) => ("reason" in view ? view.reason.code : undefined),
    async (error: unknown) => {
      if (!isAboutOneRun(error)) throw error;
      const events = await harness.history(runId).catch(unless("run_not_found", "record_corrupt"));
      return events?.findLast(({ outcome }) => outcome)?.reason;
    },
  );
  return code === reason;
}

/** By name, since the harness may come from another copy of Pawl. */
function isAboutOneRun(error: unknown): error is PawlError {
  return error instanceof Error && error.name === "PawlError" && SKIPPED.includes((error as PawlError).code);
}

async function select(harness: Source, given: Selection, signal?: AbortSignal): Promise<Selected[]> {
  checked(selectionSchema(), given, "The selection");
  const { reason, limit = Infinity, ...query } = given;
  const selected = [];
  for await (const run of scan((page) => harness.runs.list({ ...query, ...page }), { limit: LARGEST_PAGE })) {
    if (selected.length === limit || signal?.aborted) break;
    if (query.workflow === undefined && isChildId(run.runId)) continue;
    if (reason === undefined || (await endedFor(harness, run, reason)))
      selected.push({ runId: run.runId, workflow: run.workflow });
  }
  return selected;
}

async function named(run: string | Recording): Promise<Selected> {
  if (typeof run === "string") return { runId: run, workflow: "" };
  const recording = checkRecording(run, "One of the runs");
  return { runId: recording.runId, workflow: (await identityIn(recording)).workflow, recording };
}

const isList = (selection: unknown): selection is readonly unknown[] => Array.isArray(selection);

/** Replays a selection or a list of runs, under one spending limit for all of them. With a `workflow`, a selection defaults to its id's. */
export async function replayAll(
  harness: Source,
  selection: Selection | readonly (string | Recording)[] = {},
  options: SelectionOptions = {},
): Promise<ReplaySummary> {
  const loan = loanOf(harness);
  const { configuration, viewer } = loan;
  assertAdmin(viewer, "replay or export a run");
  checked(optionsSchema(), options, "The replay's options");
  const { workflow, newest, fresh, limit = {}, concurrency = 4, onReport } = options;
  const live = liveModelFor(options, configuration);
  if (live && Object.values(limit).every((most) => most === undefined))
    throw misuse("A live model needs a `limit` on what the whole selection may spend, such as { modelCalls: 200 }.");

  const runs = isList(selection)
    ? await Promise.all([...new Set(selection)].map(named))
    : await select(harness, { ...selection, workflow: selection.workflow ?? workflow?.id }, options.signal);
  const halt = new AbortController();
  const signal = AbortSignal.any([halt.signal, ...(options.signal ? [options.signal] : [])]);
  const summary = emptySummary();
  let done = 0;

  async function replayOne({ recording, ...run }: Selected): Promise<void> {
    const report = await Promise.resolve(recording ?? capture(loan, run.runId))
      .then((found) => replayRecording(found, { configuration, viewer, workflow, newest, live, fresh, signal }))
      .catch((error: unknown): SkippedRun => {
        if (!isAboutOneRun(error)) throw error;
        return { ...run, verdict: "skipped", code: error.code, message: error.message };
      });
    addReport(summary, report);
    done += 1;
    onReport?.(report, { done, total: runs.length });
  }

  const pool = new PQueue({ concurrency });
  for (const run of runs) {
    if (signal.aborted) break;
    pool.add(() => replayOne(run)).catch((error: unknown) => signal.aborted || halt.abort(error));
    await pool.onSizeLessThan(1);
    // A replay waits for no I/O, and would keep out signals and timers.
    await giveWay();
  }
  await pool.onIdle();
  halt.signal.throwIfAborted();

  const places = new Map(runs.map(({ runId }, at) => [runId, at]));
  const inOrder = (a: { runId: string }, b: { runId: string }): number =>
    (places.get(a.runId) ?? 0) - (places.get(b.runId) ?? 0);
  summary.differing.sort(inOrder);
  summary.skipped.sort(inOrder);
  // A replay that was stopped has no report, and may have spent all the same.
  return {
    ...summary,
    live: live?.spent ?? summary.live,
    isPartial: done < runs.length || (signal.aborted && runs.length === 0),
  };
}
