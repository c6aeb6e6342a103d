import type { Lease } from "../contract/store.ts";
import type { Core } from "./core.ts";

/** Renewal is also how a driver learns that another process has cancelled its run. */
const LONGEST_RENEWAL_GAP_MS = 1_000;
const OFFERED = "offer:";

/** A lease that nobody holds yet: the run has work that has not been started, and is due at once. */
export function offer(core: Core): Lease {
  return { holder: OFFERED + core.newId(), untilMs: core.now() };
}

export function isOffer(lease: Lease | null): boolean {
  return lease?.holder.startsWith(OFFERED) === true;
}

/** One driver's hold on one run. */
export class Tenure {
  readonly holder: string;
  readonly #core: Core;
  readonly #runId: string;
  readonly #lost = new AbortController();
  #cancelRenewal: (() => void) | undefined;
  #hasEnded = false;

  constructor(core: Core, runId: string) {
    this.#core = core;
    this.#runId = runId;
    this.holder = core.newId();
  }

  /** Aborts when the run has been cancelled or taken over. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  lease(): Lease {
    return { holder: this.holder, untilMs: this.#core.now() + this.#core.leaseMs };
  }

  /** Takes the lease from its present holder, if that is still `holder`. */
  take(holder: string): Promise<boolean> {
    return this.#core.store.swapLease(this.#runId, holder, this.lease());
  }

  async renew(): Promise<boolean> {
    const isHeld = !this.#hasEnded && (await this.take(this.holder));
    if (!isHeld) this.lose();
    return isHeld;
  }

  keepAlive(): void {
    if (this.#cancelRenewal || this.#hasEnded || this.signal.aborted) return;
    this.#cancelRenewal = this.#core.services.clock.after(
      Math.min(this.#core.leaseMs / 3, LONGEST_RENEWAL_GAP_MS),
      () => {
        const again = (): void => {
          this.#cancelRenewal = undefined;
          this.keepAlive();
        };
        // A renewal that fails says nothing about the lease. The version check has the last word.
        this.renew().then(again, again);
      },
    );
  }

  async release(): Promise<void> {
    this.end();
    await this.#core.store.swapLease(this.#runId, this.holder, null);
  }

  lose(): void {
    if (!this.#hasEnded) this.#lost.abort();
  }

  end(): void {
    this.#hasEnded = true;
    this.#cancelRenewal?.();
  }
}
