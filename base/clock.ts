import type { Awaitable } from "./awaitable.ts";

/** Every reading of the time and every timer goes through this port, so that tests can own both. */
export interface Clock {
  now(): number;
  /** Calls `fire` once after `delayMs`. Returns a function that cancels it. */
  after(delayMs: number, fire: () => void): () => void;
}

// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs, fire) {
    let timer: NodeJS.Timeout;
    const arm = (leftMs: number): void => {
      const next = leftMs > LONGEST_TIMER_MS ? () => arm(leftMs - LONGEST_TIMER_MS) : fire;
      timer = setTimeout(next, Math.min(leftMs, LONGEST_TIMER_MS));
    };
    arm(Math.max(0, delayMs));
    return () => clearTimeout(timer);
  },
};

/** Resolves after `delayMs`, or as soon as `signal` aborts. */
export function pause(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(delayMs, finish);
    signal?.addEventListener("abort", finish);
  });
}

/** A time limit for users' code outside a run, where no harness lends its clock. `signal` aborts once the wait is over. */
export async function inTime<T>(
  timeoutMs: number,
  work: (signal: AbortSignal) => Awaitable<T>,
  overdue: () => Error,
): Promise<T> {
  const over = new AbortController();
  const giveUp = (): Promise<never> => pause(systemClock, timeoutMs, over.signal).then(() => Promise.reject(overdue()));
  return Promise.race([work(over.signal), giveUp()]).finally(() => over.abort());
}
