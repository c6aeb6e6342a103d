import { realpath } from "node:fs/promises";
import { messageOf } from "../base/errors.ts";
import type { Result } from "../run/result.ts";
import type { Caller } from "../run/scope.ts";
import type { BatchItem } from "../runtime/api/batches.ts";
import type { Harness } from "../runtime/harness.ts";
import { readLines } from "./batch-lines.ts";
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
  concurrency?: number;
  retryFailed?: boolean;
  json: boolean;
}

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

function kindOf({ result, error }: BatchItem): string {
  return result?.status ?? (isUsageError(error) ? "unreadable" : "error");
}

function show(line: number | undefined, item: BatchItem, asJson: boolean): void {
  const { result, error } = item;
  const label = `line ${line}`.padEnd(10);
  if (!result) {
    note([`${label} `, styled("red", `✗ ${kindOf(item)}`.padEnd(15)), messageOf(error)]);
    if (asJson) printJson({ line, error: describeError(error) });
  } else if (asJson) printJson({ line, ...result });
  else print([`${label} `, statusPart(result.status, 15), dim(result.runId), `  ${gistOf(result)}`]);
}

/** Lines that gave no result outrank the rest. Otherwise the highest code among the outcomes stands. */
function exitCodeOf(tally: Map<string, number>): number {
  if (tally.has("error")) return EXIT.error;
  if (tally.has("unreadable")) return EXIT.usage;
  return Math.max(0, ...[...tally.keys()].map((status) => EXIT[status as Result["status"]]));
}

export async function runBatch(harness: Harness, batch: Batch): Promise<number> {
  const { workflow, path, format, caller, thread, concurrency, retryFailed, json } = batch;
  const key = await batchName(batch);
  const progress = await startProgress(path);
  const brokenPipe = new AbortController();
  const signal = AbortSignal.any([brokenPipe.signal, stopSignal()]);
  // A line in flight ends with the call that it is making, and the next batch carries it on.
  signal.addEventListener("abort", () => void harness.close().catch(() => {}));
  process.stdout.once("error", () => brokenPipe.abort());
  const tally = new Map<string, number>();
  const tallied = (): string => [...tally].map(([status, lines]) => `${lines} ${status}`).join(", ");

  /** Of the lines that have been read and not yet shown, by their place among the inputs. */
  const lineNumbers = new Map<number, number>();
  async function* inputs(): AsyncGenerator {
    let index = 0;
    for await (const { line, input } of readLines(path, format)) {
      lineNumbers.set(index++, line);
      yield input;
    }
  }

  try {
    const options = { ...caller, key, thread, concurrency, retryFailed, signal };
    for await (const item of harness.batch(workflow, inputs(), options)) {
      const kind = kindOf(item);
      tally.set(kind, (tally.get(kind) ?? 0) + 1);
      progress.advance(tallied(), () => show(lineNumbers.get(item.index), item, json));
      lineNumbers.delete(item.index);
    }
  } catch (error) {
    if (!(signal.aborted && isPawlError(error) && error.code === "harness_closed")) throw error;
  } finally {
    progress.stop();
    const total = [...tally.values()].reduce((sum, lines) => sum + lines, 0);
    if (total > 0) note(`${plural(total, "line")}: ${tallied()}.`);
  }
  if (signal.aborted) {
    note("Stopped early. The same command carries on from here.");
    return EXIT.interrupted;
  }
  if (tally.size === 0) throw usageError(`${sourceName(path)} is empty, so nothing was run.`);
  return exitCodeOf(tally);
}
