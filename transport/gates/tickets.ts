import { LRUCache } from "lru-cache";
import type { Clock } from "../../base/clock.ts";
import type { BreakerScope } from "./breaker.ts";
import { type Busy, Limiter, type Place } from "./limiter.ts";

const MOST_LIMITERS = 10_000;

/** What a model call needs room at. Credit comes first, since a place there keeps nobody from the provider. */
export interface Needs {
  /** The tenant whose balance will hold credit for it. */
  account: string | undefined;
  provider: BreakerScope;
  /** When its run began. Older runs go first, so that runs which have started also finish. */
  sinceMs: number;
}

/** One model call's places at the limiters. Whoever asks for one must `leave` it, which can be done at any time. */
export class Ticket {
  credit: Place | undefined;
  provider: Place | undefined;
  readonly #limiters: Limiters;
  #hasLeft = false;

  constructor(limiters: Limiters) {
    this.#limiters = limiters;
  }

  /** Ends when the call may go, or the ticket is left, or else says why the call has to come back later. */
  async queue(
    { account, provider, sinceMs }: Needs,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<Busy | undefined> {
    const keys = { credit: account === undefined ? undefined : [account], provider: Object.values(provider) };
    const untilMs = this.#limiters.clock.now() + timeoutMs;
    for (const kind of ["credit", "provider"] as const) {
      if (!keys[kind] || this.#hasLeft) continue;
      const { turn } = (this[kind] = this.#limiters.of(kind, JSON.stringify(keys[kind])).join(sinceMs));
      const busy = turn && (await this.#limiters.waitFor(turn, this, untilMs, signal));
      if (busy) return busy;
    }
    return undefined;
  }

  leave(): void {
    this.#hasLeft = true;
    this.provider?.leave();
    this.credit?.leave();
  }
}

/** A harness's limiters: one for each provider, model and credential, and one for each tenant's balance. */
export class Limiters {
  readonly clock: Clock;
  readonly #byKey = new LRUCache<string, Limiter>({ max: MOST_LIMITERS });
  readonly #waiting = new Set<Ticket>();
  #isClosed = false;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** A run that is sent away from a balance would never get to see what is free in it. */
  of(kind: "credit" | "provider", key: string): Limiter {
    let limiter = this.#byKey.get(key);
    if (!limiter) this.#byKey.set(key, (limiter = new Limiter(this.clock, { keepsLine: kind === "credit" })));
    return limiter;
  }

  async waitFor<T>(turn: Promise<T>, ticket: Ticket, untilMs: number, signal: AbortSignal): Promise<T> {
    const leave = (): void => ticket.leave();
    const cancel = this.clock.after(untilMs - this.clock.now(), leave);
    signal.addEventListener("abort", leave);
    this.#waiting.add(ticket);
    if (this.#isClosed || signal.aborted) leave();
    const answer = await turn;
    this.#waiting.delete(ticket);
    signal.removeEventListener("abort", leave);
    cancel();
    return answer;
  }

  /** No call starts after this, so nobody waits for a turn. */
  close(): void {
    this.#isClosed = true;
    for (const ticket of this.#waiting) ticket.leave();
  }
}
