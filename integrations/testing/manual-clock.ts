import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../base/clock.ts";
import { PawlError } from "../../base/errors.ts";

export type Duration = number | { days?: number; hours?: number; minutes?: number; seconds?: number };

export interface ManualClock extends Clock {
  /** Moves time on, and fires the timers that fall due in order. Work under way settles before each and at the end. */
  advance(duration: Duration): Promise<void>;
  /** When the next timer is due, if one is set. */
  nextAtMs(): number | undefined;
  /** How many timers are set. */
  pending(): number;
}

interface Timer {
  atMs: number;
  fire: () => void;
}

const QUIET_TURNS = 5;

/** A clock that moves only when it is told to. It starts at the beginning of 2030 unless given a time. */
export function manualClock(startMs: number = Date.UTC(2030, 0, 1)): ManualClock {
  const timers = new Set<Timer>();
  let nowMs = startMs;

  function earliest(): Timer | undefined {
    let first: Timer | undefined;
    for (const timer of timers) if (!first || timer.atMs < first.atMs) first = timer;
    return first;
  }

  async function letWorkRun(): Promise<void> {
    for (let turn = 0; turn < QUIET_TURNS; turn++) await setImmediate();
  }

  return {
    now: () => nowMs,
    after(delayMs, fire) {
      const timer = { atMs: nowMs + Math.max(0, delayMs), fire };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    async advance(duration) {
      const untilMs = nowMs + toMs(duration);
      await letWorkRun();
      for (let timer = earliest(); timer && timer.atMs <= untilMs; timer = earliest()) {
        timers.delete(timer);
        nowMs = Math.max(nowMs, timer.atMs);
        timer.fire();
        await letWorkRun();
      }
      nowMs = Math.max(nowMs, untilMs);
    },
    nextAtMs: () => earliest()?.atMs,
    pending: () => timers.size,
  };
}

const UNIT_MS: Record<string, number> = { days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1_000 };

function toMs(duration: Duration): number {
  const ms =
    typeof duration === "number"
      ? duration
      : Object.entries(duration).reduce((sum, [unit, count]) => sum + count * (UNIT_MS[unit] ?? Number.NaN), 0);
  if (Number.isFinite(ms) && ms >= 0) return ms;
  throw new PawlError(
    "invalid_argument",
    "A clock only moves forward. Pass advance() milliseconds, or { days, hours, minutes, seconds }.",
  );
}
