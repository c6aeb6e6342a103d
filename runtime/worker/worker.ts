import { z } from "zod";
import { pause } from "../../base/clock.ts";
import { PawlError, unless } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import type { Queue } from "../../persistence/ports/queue.ts";
import { checked } from "../api/access.ts";
import { restOf } from "../api/waiting.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { deadlineSchema } from "../shift.ts";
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

export interface WorkOnceOptions extends WorkOptions {
  once: true;
  /** How long it has before the host may freeze the process. What it can't finish in that time is left due. */
  deadlineMs?: number;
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
    deadlineMs: deadlineSchema().optional(),
  });
});

/** Drives what is due now, applies retention, and returns. For cron and serverless hosts. */
export async function workOnce(root: Coordinator, options: WorkOptions): Promise<WorkReport> {
  const { concurrency = 16, perTenant, deadlineMs } = checked(optionsSchema(), options, "The worker's options");
  if (perTenant !== undefined)
    throw new PawlError("invalid_argument", "`once` drives every due run, oldest first. Leave `perTenant` out.");
  const coordinator = deadlineMs === undefined ? root : root.forShift(deadlineMs);
  const { env } = coordinator;

  async function wake(runId: string): Promise<void> {
    // There may be no worker that would ever take the run's wake-up.
    await env.options.queue?.withdraw(runId).catch((error: unknown) => env.report(error));
    const left = (await coordinator.seeThrough(coordinator.wake(runId))) ?? (await WorkingCopy.open(env, runId));
    const { run, childCount } = left?.record.context ?? {};
    if (env.closing.aborted || !(run?.ancestors || childCount)) return;
    // What it has set going in its tree is seen through too, since this process may be frozen once it returns.
    const rootId = run?.ancestors?.[0]?.runId ?? runId;
    await restOf(coordinator, undefined, rootId, { onlyHere: true }).catch(unless("harness_closed"));
  }

  const slots = new Slots(env, { concurrency, stopping: env.closing, wake });
  async function doWhatIsDue(): Promise<void> {
    await new Sweeper(env, slots, undefined, env.closing).sweep().finally(() => slots.drain());
    while (!env.closing.aborted && (await applyRetention(env)));
  }

  const working = env.track(doWhatIsDue());
  await (env.shift ? Promise.race([working, env.shift.expiry]).finally(() => env.finishShift()) : working);
  return { ...slots.report };
}

/** Takes a wake-up whenever a slot is free. One whose tenant is at its limit goes back, for any worker to take. */
async function consume(env: Environment, queue: Queue, slots: Slots, signal: AbortSignal): Promise<void> {
  const turnedAway = new Set<string | undefined>();
  for await (const wakeUp of queue.take({ signal, redeliverMs: env.leaseMs })) {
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

export function startWorker(coordinator: Coordinator, options: WorkOptions): Worker {
  const { env } = coordinator;
  const { queue } = env.options;
  const {
    concurrency = 16,
    perTenant,
    sweepMs = Math.min(env.leaseMs / 3, 1_000),
    deadlineMs,
  } = checked(optionsSchema(), options, "The worker's options");
  if (deadlineMs !== undefined) throw new PawlError("invalid_argument", "`deadlineMs` needs `once: true`.");
  if (perTenant !== undefined && !queue)
    throw new PawlError("invalid_argument", "`perTenant` needs a queue. Give the harness a `queue`.");
  env.assertOpen();
  // It may have been started because the store has just come back, as the other workers reconnect.
  env.outages.noteBlindSpell();
  const stopper = new AbortController();
  const stopping = stopper.signal;
  const stop = (): void => {
    env.closing.removeEventListener("abort", stop);
    stopper.abort();
  };
  // Node would keep a signal of `AbortSignal.any`, and with it each harness that a test leaves on a stopped clock.
  env.closing.addEventListener("abort", stop);
  const slots = new Slots(env, { concurrency, perTenant, stopping, wake: (runId) => coordinator.wake(runId) });
  const sweeper = new Sweeper(env, slots, queue, stopping);

  /** A round that fails is reported, and the next comes all the same. One that gives `true` has more to do. */
  async function repeat(round: () => Promise<boolean | void>): Promise<void> {
    while (!stopping.aborted) {
      const hasMore = await round().catch((error: unknown) => env.report(error));
      if (hasMore) continue;
      const dueAtMs = env.now() + sweepMs;
      await pause(env.services.clock, sweepMs, stopping);
      // Whatever held this process up, such as a suspended machine, may have held up others.
      if (env.now() - dueAtMs > env.leaseMs / 2) env.outages.noteBlindSpell();
    }
  }

  function noteBlindSpell(error: unknown): never {
    env.outages.noteBlindSpell();
    throw error;
  }

  const working = Promise.all([
    repeat(() => sweeper.sweep().catch(noteBlindSpell)),
    env.options.retention && repeat(() => applyRetention(env)),
    queue && repeat(() => consume(env, queue, slots, stopping)),
  ]).then(() => slots.drain());
  env.inBackground(working);
  return {
    stop() {
      stop();
      return working;
    },
  };
}
