import { deadlineOf, statusOf } from "../../machines/step.ts";
import type { Result } from "../../run/result.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { isUnclaimed } from "../driver/lease.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { openFor, type Viewer } from "./access.ts";
import { viewOf } from "./results.ts";

const FIRST_LOOK_MS = 20;
const LONGEST_LOOK_MS = 500;

/** Looks again soon at first, and less often the longer nothing happens. */
export function lookAgainInMs(looks: number): number {
  return Math.min(FIRST_LOOK_MS * 2 ** looks, LONGEST_LOOK_MS);
}

/** The caller's signal, or a long outage of the store, stops the caller's waiting and leaves the work itself going. */
export function whileCallerWaits<T>({ env, runId }: WorkingCopy, work: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    let hasLeft = false;
    const stopWatching = env.outages.watch(runId, leave);
    const abort = (): void => leave(signal?.reason);
    function stop(): void {
      stopWatching();
      signal?.removeEventListener("abort", abort);
    }
    function leave(error: unknown): void {
      if (hasLeft) return env.report(error);
      hasLeft = true;
      stop();
      reject(error);
    }
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
    work.then((value) => {
      stop();
      resolve(value);
    }, leave);
  });
}

export function isAtRest(copy: WorkingCopy): boolean {
  return statusOf(copy.record) !== "running" && (deadlineOf(copy.record) ?? Infinity) > copy.env.now();
}

/** With a queue, unclaimed work is the workers'. A waiter takes it only if none has for a whole lease. */
function dueAtMs({ lease, record, env }: WorkingCopy): number {
  const graceMs = isUnclaimed(lease) && env.options.queue ? env.leaseMs : 0;
  return Math.min((lease?.untilMs ?? Infinity) + graceMs, deadlineOf(record) ?? Infinity);
}

/** The result once the run ends or waits. Whenever nobody holds the run, it is driven here. */
export async function waitFor(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  signal?: AbortSignal,
): Promise<Result> {
  const { env } = coordinator;
  const watch = env.changes.watch(runId);
  try {
    for (let looks = 0; ; looks++) {
      signal?.throwIfAborted();
      const copy = await openFor(env, viewer, runId);
      const dueInMs = dueAtMs(copy) - env.now();
      const isDue = dueInMs <= 0;
      if (isAtRest(copy) && !isDue) return (await viewOf(copy)) as Result;
      if (!coordinator.isDriving(runId)) env.assertOpen(runId);
      const { background } = coordinator;
      const left =
        isDue && (!background.hasInLine(runId) || background.letsJump())
          ? await whileCallerWaits(copy, env.track(coordinator.seeThrough(coordinator.wake(runId, copy))), signal)
          : undefined;
      if (left && isAtRest(left)) return (await viewOf(left)) as Result;
      const lookInMs = Math.min(lookAgainInMs(looks), isDue ? Infinity : dueInMs);
      await watch.next(lookInMs, [signal, env.closing.aborted ? undefined : env.closing]);
    }
  } finally {
    watch.stop();
  }
}
