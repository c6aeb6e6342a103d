import { type Clock, pause } from "../base/clock.ts";
import { PawlError } from "../base/errors.ts";

/** A lost answer or a dropped connection is usually over by the next try. */
const QUICK_TRIES = 3;
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1_000;
/** Time for a client to reconnect, and for each holder of a lease to be heard again. */
const LONGEST_GRACE_MS = 5_000;
/** A caller is not kept waiting for longer. The run is. */
const CALLERS_PATIENCE_MS = 30_000;
const REPORT_EVERY_MS = 60_000;

type GiveUp = (error: PawlError) => void;

/** Any error that is not Pawl's own may pass, since a user's store or meter can throw anything. */
function mayPass(error: unknown): boolean {
  return !(error instanceof PawlError) || error.code === "store_unavailable" || error.code === "store_unsafe";
}

/** How one process gets through a time in which the store, or the meter, does not answer. */
export class Outages {
  readonly #clock: Clock;
  readonly #leaseMs: number;
  readonly #report: (error: unknown) => void;
  readonly #callers = new Map<string, Set<GiveUp>>();
  #blindAtMs = -Infinity;
  #reportedAtMs = -Infinity;

  constructor(clock: Clock, leaseMs: number, report: (error: unknown) => void) {
    this.#clock = clock;
    this.#leaseMs = leaseMs;
    this.#report = report;
  }

  /** Makes a call that is safe to repeat: a few times at once, and then for as long as `isWorthWaiting` says. */
  async outlast<T>(call: () => Promise<T>, isWorthWaiting: () => boolean, runId?: string): Promise<T> {
    for (let tries = 1, sinceMs = this.#clock.now(); ; tries++) {
      try {
        return await call();
      } catch (error) {
        if (!mayPass(error) || (tries >= QUICK_TRIES && !isWorthWaiting())) throw error;
        if (runId && this.#clock.now() >= sinceMs + CALLERS_PATIENCE_MS) this.#releaseCallers(runId, error);
        if (tries >= QUICK_TRIES) await this.#rest(error, tries - QUICK_TRIES);
      }
    }
  }

  /** Calls `giveUp` if an outage holds this run up for long. Returns a function that stops watching. */
  watch(runId: string, giveUp: GiveUp): () => void {
    const callers = this.#callers.get(runId) ?? new Set();
    this.#callers.set(runId, callers.add(giveUp));
    return () => {
      if (callers.delete(giveUp) && callers.size === 0) this.#callers.delete(runId);
    };
  }

  #releaseCallers(runId: string, cause: unknown): void {
    const { code, message } =
      cause instanceof PawlError ? cause : { code: "store_unavailable" as const, message: "The store is away." };
    const fate = `Run ${runId} waits in this process until the store can be used, and \`wait\` then gives its result.`;
    for (const giveUp of this.#callers.get(runId) ?? []) giveUp(new PawlError(code, `${message} ${fate}`));
  }

  /** This process was cut off from the store, was stalled, or has only just begun to watch. So may others have been. */
  noteBlindSpell(): void {
    this.#blindAtMs = this.#clock.now();
  }

  /** Just after a blind spell, a lease that has run out is no sign that its holder has died. */
  get trustsLapsedLeases(): boolean {
    return this.#clock.now() >= this.#blindAtMs + Math.min(this.#leaseMs, LONGEST_GRACE_MS);
  }

  async #rest(error: unknown, pauses: number): Promise<void> {
    const nowMs = this.#clock.now();
    if (nowMs >= this.#reportedAtMs + REPORT_EVERY_MS) {
      this.#reportedAtMs = nowMs;
      this.#report(error);
    }
    await pause(this.#clock, Math.min(FIRST_PAUSE_MS * 2 ** pauses, LONGEST_PAUSE_MS, this.#leaseMs / 3));
  }
}
