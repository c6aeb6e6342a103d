import { realpath } from "node:fs/promises";
import PQueue from "p-queue";
import { sha256 } from "../base/digest.ts";
import { messageOf } from "../base/errors.ts";
import type { Result } from "../run/result.ts";
import type { Caller } from "../run/scope.ts";
import type { Harness } from "../runtime/harness.ts";
import { type BatchLine, readLines } from "./batch-lines.ts";
import { describeError, isPawlError, isUsageError, usageError } from "./errors.ts";
import { EXIT } from "./exit-codes.ts";
import { type Format, STDIN, sourceName } from "./input.ts";
import { gistOf, statusPart } from "./outcome.ts";
import { dim, note, print, printJson, styled } from "./output.ts";
import { startProgress } from "./progress.ts";
import { stopSignal } from "./signals.ts";
import { plural } from "./wording.ts";

export interface Batch {
  workflow: string;
  path: string;
  format: Format;
  /** Names the batch. Default: where the file is. */
  key?: string;
  caller: Caller;
  thread?: string;
  concurrency: number;
  json: boolean;
}

type Settled = { line: number } & ({ result: Result } | { error: unknown });

/** Results are printed in the file's order. This many for each slot may wait behind a slow line. */
const LOOKAHEAD = 64;
/** Every later line would meet these too. */
const FATAL_CODES = ["store_unavailable", "store_unsafe", "store_closed", "invalid_argument"];

async function batchName({ key, path }: Batch): Promise<string> {
  if (key !== undefined) return `key:${key}`;
  const place = path === STDIN ? undefined : await realpath(path).catch(() => undefined);
  if (place?.startsWith("/dev/") === false) return `file:${place}`;
  throw usageError(
    path === STDIN || path.startsWith("/dev/")
      ? "A batch from a pipe needs a name to resume by. Give it one with --key."
      : `${path} can't be read. There is no such file.`,
  );
}

function kindOf(settled: Settled): string {
  if ("result" in settled) return settled.result.status;
  return isUsageError(settled.error) ? "unreadable" : "error";
}

function show(settled: Settled, asJson: boolean): void {
  const label = `line ${settled.line}`.padEnd(10);
  if ("error" in settled) {
    note([`${label} `, styled("red", `✗ ${kindOf(settled)}`.padEnd(15)), messageOf(settled.error)]);
    if (asJson) printJson({ line: settled.line, error: describeError(settled.error) });
  } else if (asJson) printJson({ line: settled.line, ...settled.result });
  else {
    const { status, runId } = settled.result;
    print([`${label} `, statusPart(status, 15), dim(runId), `  ${gistOf(settled.result)}`]);
  }
}

/** Lines that gave no result outrank the rest. Otherwise the highest code among the outcomes stands. */
function exitCodeOf(tally: Map<string, number>): number {
  if (tally.has("error")) return EXIT.error;
  if (tally.has("unreadable")) return EXIT.usage;
  return Math.max(0, ...[...tally.keys()].map((status) => EXIT[status as Result["status"]]));
}

/**
 * Runs each line under a key of its own. The store is thus the only record of how far a batch has come, and there is
 * no checkpoint that a kill could leave behind or ahead of it.
 */
export async function runBatch(harness: Harness, batch: Batch): Promise<number> {
  const { workflow, path, format, caller, thread, concurrency, json } = batch;
  const name = sha256(await batchName(batch));
  const progress = await startProgress(path);
  const halt = new AbortController();
  const stopping = AbortSignal.any([halt.signal, stopSignal()]);
  const stopped = new Promise<undefined>((resolve) => stopping.addEventListener("abort", () => resolve(undefined)));
  // A line in flight ends with the call that it is making, and the next batch carries it on.
  stopping.addEventListener("abort", () => void harness.close().catch(() => {}));
  process.stdout.once("error", () => halt.abort("SIGPIPE"));
  const pool = new PQueue({ concurrency });
  const tally = new Map<string, number>();
  const tallied = (): string => [...tally].map(([status, lines]) => `${lines} ${status}`).join(", ");

  async function settle(given: BatchLine): Promise<Settled | undefined> {
    if (stopping.aborted) return undefined;
    if ("error" in given) return given;
    const { line, input, identity } = given;
    try {
      const key = `batch:${name}:${identity}`;
      return { line, result: await harness.run(workflow, input, { ...caller, thread, key }) };
    } catch (error) {
      if (isPawlError(error) && error.code === "harness_closed") return undefined;
      if (isPawlError(error) && !FATAL_CODES.includes(error.code)) return { line, error };
      halt.abort(error);
      return undefined;
    }
  }

  function report(settled: Settled | undefined): void {
    if (!settled) return;
    const kind = kindOf(settled);
    tally.set(kind, (tally.get(kind) ?? 0) + 1);
    progress.advance(tallied(), () => show(settled, json));
  }

  const reports: Promise<void>[] = [];
  async function feed(): Promise<void> {
    for await (const line of readLines(path, format)) {
      if (stopping.aborted) return;
      const settling = pool.add(() => settle(line));
      reports.push(Promise.all([settling, reports.at(-1)]).then(([settled]) => report(settled)));
      await pool.onSizeLessThan(1);
      if (reports.length > concurrency * LOOKAHEAD) await reports.shift();
    }
  }

  // A pipe that has gone quiet must not hold up a stop.
  await Promise.race([feed().catch((error: unknown) => halt.abort(error)), stopped]);
  await reports.at(-1);
  progress.stop();

  const total = [...tally.values()].reduce((sum, lines) => sum + lines, 0);
  if (total > 0) note(`${plural(total, "line")}: ${tallied()}.`);
  if (stopping.reason instanceof Error) throw stopping.reason;
  if (stopping.aborted) {
    note("Stopped early. The same command carries on from here.");
    return EXIT.interrupted;
  }
  if (total === 0) throw usageError(`${sourceName(path)} is empty, so nothing was run.`);
  return exitCodeOf(tally);
}
