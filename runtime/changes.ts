import type { Clock } from "../base/clock.ts";

export interface Watch {
  /** Resolves once this process has changed the run since the last call, `delayMs` has passed, or a signal aborts. */
  next(delayMs: number, signals: (AbortSignal | undefined)[]): Promise<void>;
  /** Counts as a change. */
  wake(): void;
  stop(): void;
}

/** Tells waiters at once of what this process does to a run. For what other processes do, they need a `Follower`. */
export class Changes {
  readonly #listeners = new Map<string, Set<() => void>>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  announce(runId: string): void {
    for (const listener of this.#listeners.get(runId) ?? []) listener();
  }

  listen(runId: string, listener: () => void): () => void {
    const listeners = this.#listeners.get(runId) ?? new Set();
    this.#listeners.set(runId, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(runId);
    };
  }

  /** Start it before reading the run, so that no change falls between the reading and the waiting. */
  watch(runId: string): Watch {
    let isChanged = false;
    let wake = (): void => {};
    const onChange = (): void => {
      isChanged = true;
      wake();
    };
    const stop = this.listen(runId, onChange);
    const next: Watch["next"] = async (delayMs, signals) => {
      if (!isChanged && !signals.some((signal) => signal?.aborted)) {
        const woken = new Promise<void>((resolve) => (wake = resolve));
        const cancel = this.#clock.after(delayMs, wake);
        for (const signal of signals) signal?.addEventListener("abort", wake);
        await woken;
        cancel();
        for (const signal of signals) signal?.removeEventListener("abort", wake);
      }
      isChanged = false;
    };
    return { next, wake: onChange, stop };
  }
}
