import { z } from "zod";
import { pause } from "../contract/clock.ts";
import { PawlError } from "../contract/errors.ts";
import { lazy } from "../contract/lazy.ts";
import type { Queue } from "../contract/queue.ts";
import { checked } from "./access.ts";
import type { Core } from "./core.ts";
import type { Engine } from "./engine.ts";
import { applyRetention } from "./retention.ts";
import { Slots } from "./slots.ts";
import { Sweeper } from "./sweeper.ts";

export interface WorkOptions {
  /** How many runs it drives at once. Default 16. */
  concurrency?: number;
  /** With a queue: the most runs of one tenant that this worker drives at once. */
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

/** How long a worker waits when the queue has work only for tenants that are at their limit here. */
const REST_MS = 50;

const optionsSchema = lazy(() => {
  const positive = z.int().min(1).optional();
  return z.strictObject({
    concurrency: positive,
    perTenant: positive,
    sweepMs: positive,
    once: z.boolean().optional(),
  });
});

/** Drives what is due now, applies retention, and returns. For cron and serverless hosts. */
export async function workOnce(engine: Engine, options: WorkOptions): Promise<WorkReport> {
  const { core } = engine;
  const { concurrency = 16, perTenant } = checked(optionsSchema(), options, "The worker's options");
  if (perTenant !== undefined)
    throw new PawlError("invalid_argument", "`once` drives every due run, oldest first. Leave `perTenant` out.");

  async function wake(runId: string): Promise<unknown> {
    // There may be no worker that would ever take the run's wake-up.
    await core.options.queue?.withdraw(runId).catch((error: unknown) => core.report(error));
    return engine.seeThrough(engine.wake(runId));
  }

  const slots = new Slots(core, { concurrency, stopping: core.closing, wake });
  try {
    await new Sweeper(core, slots, undefined, core.closing).sweep();
  } finally {
    await slots.drain();
  }
  while ((await applyRetention(core)) && !core.closing.aborted);
  return slots.report;
}

/** Takes a wake-up whenever a slot is free. One whose tenant is at its limit goes back, for any worker to take. */
async function consume(core: Core, queue: Queue, slots: Slots, signal: AbortSignal): Promise<void> {
  const turnedAway = new Set<string | undefined>();
  for await (const wakeUp of queue.take({ signal, redeliverMs: core.leaseMs })) {
    if (slots.shuns(wakeUp.runId)) continue;
    if (slots.hasRoomFor(wakeUp.tenant)) {
      slots.admit(wakeUp);
      turnedAway.clear();
      await slots.vacancy();
      continue;
    }
    await queue.enqueue(wakeUp);
    // Tenants take turns, so meeting one twice means that no other is waiting.
    if (turnedAway.has(wakeUp.tenant)) {
      turnedAway.clear();
      await slots.rest(REST_MS);
    }
    turnedAway.add(wakeUp.tenant);
  }
}

export function startWorker(engine: Engine, options: WorkOptions): Worker {
  const { core } = engine;
  const { queue } = core.options;
  const {
    concurrency = 16,
    perTenant,
    sweepMs = Math.min(core.leaseMs / 3, 1_000),
  } = checked(optionsSchema(), options, "The worker's options");
  if (perTenant !== undefined && !queue)
    throw new PawlError("invalid_argument", "`perTenant` needs a queue. Give the harness a `queue`.");
  core.assertOpen();
  const stopper = new AbortController();
  const stopping = stopper.signal;
  const stop = (): void => {
    core.closing.removeEventListener("abort", stop);
    stopper.abort();
  };
  // Node would keep a signal of `AbortSignal.any`, and with it each harness that a test leaves on a stopped clock.
  core.closing.addEventListener("abort", stop);
  const slots = new Slots(core, { concurrency, perTenant, stopping, wake: (runId) => engine.wake(runId) });
  const sweeper = new Sweeper(core, slots, queue, stopping);

  /** A round that fails is reported, and the next comes all the same. One that gives `true` has more to do. */
  async function repeat(round: () => Promise<boolean | void>): Promise<void> {
    while (!stopping.aborted) {
      const hasMore = await round().catch((error: unknown) => core.report(error));
      if (!hasMore) await pause(core.services.clock, sweepMs, stopping);
    }
  }

  const working = Promise.all([
    repeat(() => sweeper.sweep()),
    core.options.retention && repeat(() => applyRetention(core)),
    queue && repeat(() => consume(core, queue, slots, stopping)),
  ]).then(() => slots.drain());
  core.inBackground(working);
  return {
    stop() {
      stop();
      return working;
    },
  };
}
