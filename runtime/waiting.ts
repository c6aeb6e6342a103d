import type { Result } from "../contract/result.ts";
import { deadlineOf, statusOf } from "../machines/step.ts";
import { openFor, type Viewer } from "./access.ts";
import type { Core } from "./core.ts";
import type { Engine } from "./engine.ts";
import type { Journal } from "./journal.ts";
import { viewOf } from "./results.ts";
import { isOffer } from "./tenure.ts";

const FIRST_LOOK_MS = 20;
const LONGEST_LOOK_MS = 500;

/** Looks again soon at first, and less often the longer nothing happens. */
export function lookAgainInMs(looks: number): number {
  return Math.min(FIRST_LOOK_MS * 2 ** looks, LONGEST_LOOK_MS);
}

/** Stops the caller's waiting, and leaves the work itself going. */
export function unlessAborted<T>(core: Core, work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    const fail = (error: unknown): void => (signal.aborted ? core.report(error) : reject(error));
    void work.then(resolve, fail).finally(() => signal.removeEventListener("abort", abort));
  });
}

export function isAtRest(journal: Journal): boolean {
  return statusOf(journal.record) !== "running" && (deadlineOf(journal.record) ?? Infinity) > journal.core.now();
}

/** With a queue, offered work is the workers'. A waiter takes it only if none has for a whole lease. */
function dueAtMs({ lease, record, core }: Journal): number {
  const graceMs = isOffer(lease) && core.options.queue ? core.leaseMs : 0;
  return Math.min((lease?.untilMs ?? Infinity) + graceMs, deadlineOf(record) ?? Infinity);
}

/** The result once the run ends or waits. Whenever nobody holds the run, it is driven here. */
export async function waitFor(engine: Engine, viewer: Viewer, runId: string, signal?: AbortSignal): Promise<Result> {
  const { core } = engine;
  const watch = core.changes.watch(runId);
  try {
    for (let looks = 0; ; looks++) {
      signal?.throwIfAborted();
      const journal = await openFor(core, viewer, runId);
      const isDue = dueAtMs(journal) <= core.now();
      if (isAtRest(journal) && !isDue) return (await viewOf(journal)) as Result;
      if (!engine.isDriving(runId)) core.assertOpen();
      const left = isDue
        ? await unlessAborted(core, core.track(engine.seeThrough(engine.wake(runId, journal))), signal)
        : undefined;
      if (left && isAtRest(left)) return (await viewOf(left)) as Result;
      await watch.next(Math.max(1, Math.min(lookAgainInMs(looks), dueAtMs(journal) - core.now())), [
        signal,
        core.closing.aborted ? undefined : core.closing,
      ]);
    }
  } finally {
    watch.stop();
  }
}
