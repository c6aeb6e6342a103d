import type { Commit, Lease } from "../../persistence/ports/store.ts";
import type { Environment } from "../environment.ts";

const UNCLAIMED = "offer:";
const IN_LINE = "line:";
const LONGEST_REST_IN_LINE_MS = 5_000;

/** A lease that nobody holds yet: the run has work that has not been started, and is due at once. */
export function unclaimedLease(env: Environment): Lease {
  return { holder: UNCLAIMED + env.newId(), untilMs: env.now() };
}

export function isUnclaimed(lease: Lease | null): boolean {
  return lease?.holder.startsWith(UNCLAIMED) === true;
}

/** The run waits for its turn in a thread, with nothing of its work begun. It is due when it should look again. */
export function lineLease(env: Environment, restMs = Math.min(env.leaseMs, LONGEST_REST_IN_LINE_MS)): Lease {
  return { holder: IN_LINE + env.newId(), untilMs: env.now() + restMs };
}

export function isInLine(lease: Lease | null): boolean {
  return lease?.holder.startsWith(IN_LINE) === true;
}

/**
 * A lease that was worked out before an outage would have run out by the time that it is stored. One that is younger
 * than a beat is left as it is, so that a commit which keeps it needn't move the run in the store's index of due runs.
 */
export function refreshed<Given extends Commit["lease"]>(env: Environment, lease: Given): Given | Lease {
  if (!lease || lease === "keep" || isUnclaimed(lease)) return lease;
  const untilMs = env.now() + env.leaseMs;
  return untilMs - lease.untilMs < env.heartbeat.everyMs ? lease : { holder: lease.holder, untilMs };
}

/**
 * One driver's hold on one run. Whoever makes one must `end` it.
 *
 * A renewal keeps the lease from running out, for which three in a lease's length are enough. It is also how a driver
 * learns that its run was cancelled, and so it is made on every beat unless the store is watching the lease.
 */
export class HeldLease {
  readonly holder: string;
  readonly #env: Environment;
  readonly #runId: string;
  readonly #lost = new AbortController();
  #latest: Lease;
  #stopBeating: (() => void) | undefined;
  #stopWatching: (() => void) | undefined;
  #beats = 0;
  #isWatched = false;
  #isRenewing = false;
  #renewedAtMs = -Infinity;
  #hasEnded = false;

  constructor(env: Environment, runId: string) {
    this.#env = env;
    this.#runId = runId;
    this.holder = env.newId();
    this.#latest = { holder: this.holder, untilMs: -Infinity };
    env.holders.add(this.holder);
  }

  /** Aborts when the run has been cancelled or taken over. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** What a commit should store. */
  lease(): Lease {
    return (this.#latest = refreshed(this.#env, this.#latest));
  }

  /** Ends unless `storing` says that the store now has it. */
  async acquireBy(storing: () => Promise<boolean>): Promise<boolean> {
    let isHeld = false;
    try {
      return (isHeld = await storing());
    } finally {
      if (!isHeld) this.end();
    }
  }

  /** Takes the lease from its present holder, if that is still `holder`. */
  take(holder: string): Promise<boolean> {
    this.#latest = { holder: this.holder, untilMs: this.#env.now() + this.#env.leaseMs };
    return this.#env.store.swapLease(this.#runId, holder, this.#latest);
  }

  async renew(): Promise<boolean> {
    const isHeld = !this.#hasEnded && (await this.take(this.holder));
    if (!isHeld) this.lose();
    return isHeld;
  }

  keepAlive(): void {
    if (!this.#hasEnded && !this.signal.aborted) this.#stopBeating ??= this.#env.heartbeat.listen(this.#onBeat);
  }

  readonly #onBeat = (): void => {
    // A store may never answer, as when a test has killed the process. That must leave no timer behind.
    if (this.#isRenewing) return this.#leaveBeat();
    const { store, heartbeat, leaseMs } = this.#env;
    // Not before, since a watch costs a short drive more than it saves.
    if (++this.#beats === 2) this.#stopWatching = store.watch?.(this.#runId, "lease", this.#onNews);
    // Beats are never quite on time, so the nearest one is taken.
    const isDue = this.#env.now() + heartbeat.everyMs / 2 >= this.#renewedAtMs + leaseMs / 3;
    if (isDue || !this.#isWatched) void this.#renewInBackground();
  };

  readonly #onNews = (isLive: boolean): void => {
    this.#isWatched = isLive;
    if (isLive) void this.#renewInBackground();
  };

  async #renewInBackground(): Promise<void> {
    this.#isRenewing = true;
    this.#renewedAtMs = this.#env.now();
    try {
      await this.renew();
    } catch {
      // A renewal that fails says nothing about the lease. The version check has the last word.
      this.#env.outages.noteBlindSpell();
      this.#renewedAtMs = -Infinity;
    }
    this.#isRenewing = false;
    this.keepAlive();
  }

  /** `next` is what it leaves in its place. */
  async release(next: Lease | null): Promise<void> {
    this.end();
    await this.#env.store.swapLease(this.#runId, this.holder, next);
  }

  lose(): void {
    this.#stopRenewing();
    if (!this.#hasEnded) this.#lost.abort();
  }

  end(): void {
    this.#hasEnded = true;
    this.#env.holders.delete(this.holder);
    this.#stopRenewing();
  }

  #leaveBeat(): void {
    this.#stopBeating?.();
    this.#stopBeating = undefined;
  }

  #stopRenewing(): void {
    this.#leaveBeat();
    this.#stopWatching?.();
    this.#stopWatching = undefined;
  }
}
