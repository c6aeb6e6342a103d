import type { Commit, Lease } from "../../persistence/ports/store.ts";
import type { Environment } from "../environment.ts";

/** Renewal is also how a driver learns that another process has cancelled its run. */
const LONGEST_RENEWAL_GAP_MS = 1_000;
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

/** A lease that was worked out before an outage would have run out by the time that it is stored. */
export function refreshed(env: Environment, lease: Commit["lease"]): Commit["lease"] {
  if (!lease || lease === "keep" || isUnclaimed(lease)) return lease;
  return { holder: lease.holder, untilMs: env.now() + env.leaseMs };
}

/** One driver's hold on one run. Whoever makes one must `end` it. */
export class HeldLease {
  readonly holder: string;
  readonly #env: Environment;
  readonly #runId: string;
  readonly #lost = new AbortController();
  #cancelRenewal: (() => void) | undefined;
  #hasEnded = false;

  constructor(env: Environment, runId: string) {
    this.#env = env;
    this.#runId = runId;
    this.holder = env.newId();
    env.holders.add(this.holder);
  }

  /** Aborts when the run has been cancelled or taken over. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  lease(): Lease {
    return { holder: this.holder, untilMs: this.#env.now() + this.#env.leaseMs };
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
    return this.#env.store.swapLease(this.#runId, holder, this.lease());
  }

  async renew(): Promise<boolean> {
    const isHeld = !this.#hasEnded && (await this.take(this.holder));
    if (!isHeld) this.lose();
    return isHeld;
  }

  keepAlive(): void {
    if (this.#cancelRenewal || this.#hasEnded || this.signal.aborted) return;
    this.#cancelRenewal = this.#env.services.clock.after(
      Math.min(this.#env.leaseMs / 3, LONGEST_RENEWAL_GAP_MS),
      () => {
        const again = (): void => {
          this.#cancelRenewal = undefined;
          this.keepAlive();
        };
        // A renewal that fails says nothing about the lease. The version check has the last word.
        this.renew().then(again, () => {
          this.#env.outages.noteBlindSpell();
          again();
        });
      },
    );
  }

  /** `next` is what it leaves in its place. */
  async release(next: Lease | null): Promise<void> {
    this.end();
    await this.#env.store.swapLease(this.#runId, this.holder, next);
  }

  lose(): void {
    if (!this.#hasEnded) this.#lost.abort();
  }

  end(): void {
    this.#hasEnded = true;
    this.#env.holders.delete(this.holder);
    this.#cancelRenewal?.();
  }
}
