import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { anything } from "../../base/options.ts";
import { assertAdmin, checked } from "../../runtime/api/access.ts";
import { type Configuration, loanOf } from "../../runtime/api/loan.ts";
import { readRecording } from "./exporting.ts";
import { liveModelFor, misuse, type ReplayOptions, replayShape } from "./options.ts";
import { capture } from "./recording/capture.ts";
import { checkRecording, type Recording } from "./recording/recording.ts";
import { replayRecording } from "./replay.ts";
import type { ReplayReport } from "./report.ts";
import type { Source } from "./selection.ts";

export { exportRun } from "./exporting.ts";
export type { ReplayOptions } from "./options.ts";
export type { Recording } from "./recording/recording.ts";
export type * from "./report.ts";
export { replayAll, type Selection, type SelectionOptions } from "./selection.ts";

/** With no harness to take them from, these are given here. They mean what they mean in `createHarness`. */
export interface FileOptions<T = unknown, D = unknown>
  extends ReplayOptions<T, D>,
    Pick<Configuration, "resolve" | "price" | "guardrails" | "detectors" | "timeouts"> {
  workflow: NonNullable<ReplayOptions<T, D>["workflow"]>;
}

const optionsSchema = lazy(() => z.strictObject(replayShape()));
const fileOptionsSchema = lazy(() =>
  optionsSchema().extend({
    resolve: anything(),
    price: anything(),
    guardrails: anything(),
    detectors: anything(),
    timeouts: anything(),
  }),
);

/**
 * Runs a stored or an exported run again in memory, with all that came from outside taken from its recording. It runs
 * no tool, and changes nothing. It throws for a run that can't be replayed.
 */
export async function replay<T = unknown, D = unknown>(
  harness: Source,
  run: string | Recording,
  options: ReplayOptions<T, D> = {},
): Promise<ReplayReport<T, D>> {
  const loan = loanOf(harness);
  const { configuration, viewer } = loan;
  assertAdmin(viewer, "replay or export a run");
  checked(optionsSchema(), options, "The replay's options");
  const live = liveModelFor(options, configuration);
  const recording =
    typeof run === "string" ? await capture(loan, run) : checkRecording(run, "What was given as the run");
  return replayRecording(recording, { ...options, configuration, viewer, live }) as Promise<ReplayReport<T, D>>;
}

/** Replays what `pawl export` wrote or `exportRun` gave. It needs no harness, no store and no key. */
export async function replayFile<T = unknown, D = unknown>(
  file: string | URL | Recording,
  options: FileOptions<T, D>,
): Promise<ReplayReport<T, D>> {
  checked(fileOptionsSchema(), options ?? {}, "The replay's options");
  if (!options?.workflow) throw misuse("An exported run has no code. Give the `workflow` to replay it with.");
  const { resolve, price, guardrails, detectors, timeouts } = options;
  const configuration = { workflows: [], resolve, price, guardrails, detectors, timeouts };
  const live = liveModelFor(options, configuration);
  const isPath = typeof file === "string" || file instanceof URL;
  const recording = isPath ? await readRecording(file) : checkRecording(file, "What was given as the file");
  return replayRecording(recording, { ...options, configuration, live }) as Promise<ReplayReport<T, D>>;
}
