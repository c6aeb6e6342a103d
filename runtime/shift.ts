import { z } from "zod";
import type { Clock } from "../base/clock.ts";
import { PawlError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import { shareSignal } from "../base/signals.ts";
import { DAY_MS } from "../run/budget.ts";
import type { Call, RunRecord } from "../run/record.ts";
import { callsWith, isWrite } from "../run/turn.ts";

// A serverless host gives each request so much time, and then freezes or ends the process. A shift is that time.
//
//   at work       Runs go on as usual, except that a write starts only if its whole timeout lies before the cut-off.
//   winding down  No model call and no tool starts. Each run is handed over as its call in flight ends, at no cost.
//   cut off       What is still in flight is aborted, and its lease ended, so that the next process takes over at once.

const LONGEST_WIND_DOWN_MS = 60_000;
/** Time to store a receipt, or to give up a lease. */
const LONGEST_MARGIN_MS = 2_000;

export const deadlineSchema = lazy(() => {
  const advice = "must be how many milliseconds there are from now, from 1 up to a day";
  return z.number(advice).min(1, advice).max(DAY_MS, advice);
});

/** The times of one shift, and the runs that it has left for a later one. */
export class ShiftClock {
  /** Resolves at the deadline itself, unless the shift is stopped first. */
  readonly expiry: Promise<void>;
  readonly #clock: Clock;
  readonly #cutOff = new AbortController();
  readonly #left = new Set<string>();
  readonly #cancels: (() => void)[] = [];
  readonly #windDownAtMs: number;
  readonly #cutOffAtMs: number;
  readonly #longestWriteMs: number;

  constructor(clock: Clock, deadlineMs: number, windDown: () => void) {
    const workingMs = deadlineMs - Math.min(deadlineMs / 4, LONGEST_WIND_DOWN_MS);
    this.#clock = clock;
    this.#longestWriteMs = deadlineMs - Math.min(deadlineMs / 10, LONGEST_MARGIN_MS);
    this.#windDownAtMs = clock.now() + workingMs;
    this.#cutOffAtMs = clock.now() + this.#longestWriteMs;
    shareSignal(this.cutOff);
    this.#cancels.push(
      clock.after(workingMs, windDown),
      clock.after(this.#longestWriteMs, () => this.#cutOff.abort()),
    );
    this.expiry = new Promise((resolve) => this.#cancels.push(clock.after(deadlineMs, resolve)));
  }

  get cutOff(): AbortSignal {
    return this.#cutOff.signal;
  }

  /** The write that this record has under way, if it may outlast the shift. */
  overrunIn({ context }: RunRecord): Call | undefined {
    return callsWith(context, "running").find((call) => isWrite(call) && (call.deadlineAtMs ?? 0) > this.#cutOffAtMs);
  }

  /** For a write that no shift of this length could start, which would otherwise wait without a word. */
  complaintOf(runId: string, { tool, timeoutMs = 0 }: Call): PawlError | undefined {
    if (timeoutMs < this.#longestWriteMs) return undefined;
    return new PawlError(
      "invalid_argument",
      `Run ${runId} can't call "${tool}", which may take ${timeoutMs} ms: \`deadlineMs\` leaves a write less than ${this.#longestWriteMs} ms. Lower the tool's \`timeoutMs\`, or raise \`deadlineMs\`. The run stays due.`,
    );
  }

  isAtWork(atMs: number): boolean {
    return atMs < this.#windDownAtMs;
  }

  leave(runId: string): void {
    this.#left.add(runId);
  }

  /** It reads the clock, since a machine that was suspended wakes with its timers behind. */
  hasLeft(runId: string): boolean {
    return this.#left.has(runId) || !this.isAtWork(this.#clock.now());
  }

  stop(): void {
    for (const cancel of this.#cancels) cancel();
  }
}
