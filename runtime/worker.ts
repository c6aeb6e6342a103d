import PQueue from "p-queue";
import { z } from "zod";
import { pause } from "../contract/clock.ts";
import { PawlError } from "../contract/errors.ts";
import { checked } from "./access.ts";
import type { Engine } from "./engine.ts";
import { applyRetention } from "./erasure.ts";
import { Journal } from "./journal.ts";

export interface WorkOptions {
  /** How many runs it drives at once. Default 16. */
  concurrency?: number;
  /** With a queue: the most runs of one tenant that are driven at once. */
  perTenant?: number;
  /** How often it looks for due runs. Default: a third of a lease, and at most a second. */
  sweepMs?: number;
}

export interface Worker {
  /** Takes no more runs, and waits for those that it is driving. */
  stop(): Promise<void>;
}

export interface WorkReport {
  /** The runs that were due, and those of them that this process could not move. */
  woken: number;
  skipped: number;
}

const PAGE = 200;
/** How long a run that is parked or unreadable is left alone before it is looked at, and reported, again. */
const SHUN_MS = 60_000;
const LASTING_FAULTS = ["unknown_workflow", "record_corrupt", "format_too_new"];

const positive = z.int().min(1).optional();
const optionsSchema = z.strictObject({
  concurrency: positive,
  perTenant: positive,
  sweepMs: positive,
  once: z.boolean().optional(),
});

/** Goes through the store's due index, and wakes each run or hands it to the queue. */
class Sweeper {
  readonly pool: PQueue;
  readonly report: WorkReport = { woken: 0, skipped: 0 };
  readonly #engine: Engine;
  readonly #stopping: AbortSignal;
  readonly #busy = new Set<string>();
  readonly #shunnedUntil = new Map<string, number>();

  constructor(engine: Engine, concurrency: number, stopping: AbortSignal) {
    this.#engine = engine;
    this.#stopping = stopping;
    this.pool = new PQueue({ concurrency });
  }

  /** One run's trouble stops no other. */
  async guarded(runId: string, work: () => Promise<unknown>): Promise<void> {
    const { core } = this.#engine;
    try {
      await work();
      this.report.woken += 1;
    } catch (error) {
      this.report.skipped += 1;
      if (error instanceof PawlError && LASTING_FAULTS.includes(error.code))
        this.#shunnedUntil.set(runId, core.now() + SHUN_MS);
      core.report(error);
    }
  }

  async sweep(handle: (runId: string) => Promise<unknown>): Promise<void> {
    const { core } = this.#engine;
    const nowMs = core.now();
    for (const [runId, untilMs] of this.#shunnedUntil) if (untilMs <= nowMs) this.#shunnedUntil.delete(runId);
    for (let rows = await core.store.due(nowMs, { limit: PAGE }); ; ) {
      for (const { runId } of rows) {
        if (this.#busy.has(runId) || this.#shunnedUntil.has(runId)) continue;
        await this.pool.onSizeLessThan(1);
        if (this.#stopping.aborted) return;
        this.#busy.add(runId);
        void this.pool.add(() => this.guarded(runId, () => handle(runId)).finally(() => this.#busy.delete(runId)));
      }
      if (rows.length < PAGE) return;
      rows = await core.store.due(nowMs, { limit: PAGE, after: rows.at(-1)?.cursor });
    }
  }
}

/** Drives what is due now, applies retention, and returns. For cron and serverless hosts. */
export async function workOnce(engine: Engine, options: WorkOptions): Promise<WorkReport> {
  const { core } = engine;
  const { concurrency = 16 } = checked(optionsSchema, options, "The worker's options");
  const sweeper = new Sweeper(engine, concurrency, core.closing);
  try {
    await sweeper.sweep((runId) => engine.seeThrough(engine.wake(runId)));
  } finally {
    await sweeper.pool.onIdle();
  }
  while ((await applyRetention(core)) && !core.closing.aborted);
  return sweeper.report;
}

export function startWorker(engine: Engine, options: WorkOptions): Worker {
  const { core } = engine;
  const { queue } = core.options;
  const {
    concurrency = 16,
    perTenant,
    sweepMs = Math.min(core.leaseMs / 3, 1_000),
  } = checked(optionsSchema, options, "The worker's options");
  if (perTenant !== undefined && !queue)
    throw new PawlError("invalid_argument", "`perTenant` is the queue's to enforce. Give the harness a `queue`.");
  core.assertOpen();
  const stopper = new AbortController();
  const stopping = AbortSignal.any([stopper.signal, core.closing]);
  const sweeper = new Sweeper(engine, concurrency, stopping);
  const report = (error: unknown): void => core.report(error);
  const wake = (runId: string): Promise<unknown> => engine.wake(runId);
  const enqueue = (runId: string): Promise<unknown> =>
    Journal.open(core, runId).then((journal) => journal && engine.enqueue(journal));

  async function work(): Promise<void> {
    const stopConsuming = queue?.consume((runId) => sweeper.guarded(runId, () => wake(runId)), {
      concurrency,
      perTenant,
      onError: report,
    });
    stopping.addEventListener("abort", () => core.inBackground(stopConsuming?.() ?? Promise.resolve()));
    while (!stopping.aborted) {
      await sweeper.sweep(queue ? enqueue : wake).catch(report);
      const hasMore = await applyRetention(core).catch(report);
      await pause(core.services.clock, hasMore ? 0 : sweepMs, stopping);
    }
    await Promise.all([stopConsuming?.(), sweeper.pool.onIdle()]);
  }

  const working = work();
  core.inBackground(working);
  return {
    stop() {
      stopper.abort();
      return working;
    },
  };
}
