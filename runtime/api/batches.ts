import PQueue from "p-queue";
import { z } from "zod";
import { sha256 } from "../../base/digest.ts";
import { messageOf, PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { isPlainObject } from "../../base/options.ts";
import type { Result } from "../../run/result.ts";
import type { Caller } from "../../run/scope.ts";
import { encode } from "../../run/stored/encoding.ts";
import type { Workflow } from "../../workflow/definition.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import { callerSchema, checked, nameSchema, type Viewer } from "./access.ts";
import { fork, idOfFork } from "./forks.ts";
import { type NewRun, run, runIdFor } from "./starting.ts";
import { waitFor } from "./waiting.ts";

// Each input runs under a key of its own, and each retry is a fork under a key too. The store is thus the only record of
// how far a batch has come, and there is no checkpoint that a kill could leave behind or ahead of it.

export interface BatchOptions extends Caller {
  /** Names the batch. Under the same key, an input that has been run is not run again. */
  key: string;
  /** Default 4. */
  concurrency?: number;
  /** Forks each input's run that had failed, once. */
  retryFailed?: boolean;
  /** Makes the inputs the turns of this thread, one after another. */
  thread?: string;
  /** Starts no more inputs. Those in flight are still given back. */
  signal?: AbortSignal;
}

/** `index` counts the inputs from 0. With an `error`, this input got no result, and the batch goes on. */
export type BatchItem<R = Result> = { index: number } & (
  | { result: R; error?: undefined }
  | { result?: undefined; error: Error }
);

export type BatchInputs<In> = Iterable<In | Error> | AsyncIterable<In | Error>;

/** Results are given in order. This many for each slot may wait behind a slow one. */
const LOOKAHEAD = 64;
/** Every later input would meet these too. */
const FATAL_CODES = ["store_unavailable", "store_unsafe", "store_closed", "invalid_argument", "harness_closed"];
const RETRY_KEY = "batch retry";

const optionsSchema = lazy(() =>
  z
    .strictObject({
      ...callerSchema().shape,
      key: z.string().min(1),
      concurrency: z.int().min(1).optional(),
      retryFailed: z.boolean().optional(),
      thread: nameSchema().optional(),
      signal: z.instanceof(AbortSignal).optional(),
    })
    .refine(({ thread, concurrency = 1 }) => !thread || concurrency === 1, "A thread's turns run one at a time."),
);
const inputsSchema = lazy(() =>
  z.custom(
    (inputs) =>
      typeof inputs === "object" && [Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(inputs)),
    "must be a list, or something else to iterate over.",
  ),
);

function inCanonicalForm(_key: string, value: unknown): unknown {
  if (isPlainObject(value)) return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  const isJson = Array.isArray(value) || value === null || !["object", "bigint"].includes(typeof value);
  return isJson ? value : encode(value);
}

/** An input is known by its content, and by how often that has come before. So others may be added, mended or moved. */
function identifier(): (input: unknown) => string {
  const occurrences = new Map<string, number>();
  return (input) => {
    const digest = sha256(JSON.stringify(input, inCanonicalForm) ?? "");
    const occurrence = (occurrences.get(digest) ?? 0) + 1;
    occurrences.set(digest, occurrence);
    return `${digest}:${occurrence}`;
  };
}

/** The last retry of a run, or the run itself. */
async function latestTry(copy: WorkingCopy): Promise<WorkingCopy> {
  const { env, record } = copy;
  const retry = record.state === "failed" && (await WorkingCopy.open(env, idOfFork(record.context.run, RETRY_KEY)));
  return retry ? latestTry(retry) : copy;
}

async function resultOf(newRun: NewRun, retryFailed: boolean): Promise<Result> {
  const { coordinator, viewer } = newRun;
  const first = await WorkingCopy.open(coordinator.env, runIdFor(newRun));
  if (first?.record.state !== "failed") return run({ ...newRun, found: { copy: first } });
  const latest = await latestTry(first);
  const isRetried = retryFailed && latest.record.state === "failed";
  const { runId } = isRetried ? await fork(coordinator, viewer, latest.runId, { key: RETRY_KEY }) : latest;
  return waitFor(coordinator, undefined, runId);
}

export async function* batch(
  coordinator: Coordinator,
  viewer: Viewer,
  workflow: Workflow | string,
  inputs: BatchInputs<unknown>,
  given: BatchOptions,
): AsyncGenerator<BatchItem, void> {
  const { env } = coordinator;
  const {
    key,
    concurrency,
    retryFailed = false,
    signal,
    ...options
  } = checked(optionsSchema(), given, "The batch's options");
  checked(inputsSchema(), inputs, "The batch's inputs");
  env.catalogue.require(workflow);
  if (signal?.aborted) return;
  const [name, identityOf] = [sha256(key), identifier()];
  const pool = new PQueue({ concurrency: concurrency ?? (options.thread === undefined ? 4 : 1) });
  const halt = new AbortController();
  const stopping = AbortSignal.any(signal ? [halt.signal, signal] : [halt.signal]);

  async function settle(input: unknown, index: number): Promise<BatchItem | undefined> {
    if (input instanceof Error) return { index, error: input };
    let identity: string | undefined;
    try {
      identity = identityOf(input);
      const newRun = {
        coordinator,
        viewer,
        workflow,
        input,
        options: { ...options, key: `batch:${name}:${identity}` },
      };
      const result = await pool.add(async () =>
        stopping.aborted ? undefined : env.serve(() => resultOf(newRun, retryFailed)),
      );
      return result && { index, result };
    } catch (error) {
      // An input that has no identity can't be stored, and that is its own fault.
      const isFatal = identity !== undefined && error instanceof PawlError && FATAL_CODES.includes(error.code);
      if (isFatal) halt.abort(error);
      return isFatal ? undefined : { index, error: error instanceof Error ? error : new Error(messageOf(error)) };
    }
  }

  const { PassThrough } = process.getBuiltinModule("node:stream");
  const { once } = process.getBuiltinModule("node:events");
  const inOrder = new PassThrough({ objectMode: true, highWaterMark: (pool.concurrency * LOOKAHEAD) / 2 });
  async function feed(): Promise<void> {
    let index = 0;
    for await (const input of inputs) {
      if (stopping.aborted) return;
      if (!inOrder.write({ settling: settle(input, index++) })) await once(inOrder, "drain", { signal: stopping });
      await pool.onSizeLessThan(1);
    }
  }

  // A source that has gone quiet must not hold up a stop.
  const fed = feed().catch((error: unknown) => stopping.aborted || halt.abort(error));
  void Promise.race([fed, once(stopping, "abort")]).then(() => inOrder.end());
  try {
    for await (const { settling } of inOrder as AsyncIterable<{ settling: Promise<BatchItem | undefined> }>) {
      const item = await settling;
      if (item) yield item;
    }
    halt.signal.throwIfAborted();
  } finally {
    halt.abort();
  }
}
