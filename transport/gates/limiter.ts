import type { Clock } from "../../base/clock.ts";

// How many calls may be out at once to something that turns the rest away: a provider, or a tenant's balance.
// Nobody says what that number is, and other processes take a share of it, so it is learnt:
//
//   a call is turned away    the limit falls to the number of calls that are still out, which were all taken
//   calls wait in line       after a while the limit is raised: by one, and by twice as much each time that works
//   a raise is turned away   the next one waits twice as long, which keeps refusals rare at a steady limit
//   a wait is stated         no call goes until it is over
//
// A limiter only saves refusals. It is not stored, and no guarantee rests on it.

const FIRST_LIMIT = 64;
/** A raise comes after this long, or after as many calls as the limit but at least so many, times the patience. */
const RAISE_AFTER_MS = 1_000;
const RAISE_AFTER_CALLS = 8;
const MOST_PATIENCE = 32;
/** What was learnt says little after this long with no line and no refusal. */
const FORGET_AFTER_MS = 60_000;

/** When the only call that was out is turned away and no wait is stated, there is no end of a call to wait for. */
const FIRST_PAUSE_MS = 250;
const LONGEST_OWN_PAUSE_MS = 4_000;
/** A plan may be upgraded in the middle of a long wait, and somebody has to find out. */
const LONGEST_STATED_PAUSE_MS = 15 * 60_000;
/** A longer pause is spent in the store, where it takes up no worker. */
const LONGEST_PAUSE_IN_LINE_MS = 2_000;

/** Why no call goes for now. */
export interface Busy {
  code: "rate_limited" | "provider_unavailable" | "credit_refused";
  retryAfterMs?: number;
}

/** A call's place in line, and then among the calls that are out. Whoever has one must `leave` it. */
export interface Place {
  /** Left out if the call may go at once. Gives nothing when its turn comes, and also if the place is left first. */
  turn?: Promise<Busy | undefined>;
  leave(outcome?: "served" | Busy): void;
}

interface Waiter {
  rank: number;
  isOut: boolean;
  tell?(busy?: Busy): void;
}

export class Limiter {
  readonly #clock: Clock;
  readonly #longestOwnPauseMs: number;
  readonly #line: Waiter[] = [];
  #out = 0;
  #limit = FIRST_LIMIT;
  #nextRaise = FIRST_LIMIT;
  #patience = 1;
  /** The last change was a raise. Since that change, so many calls were served. */
  #wasRaised = false;
  #served = 0;
  #changedAtMs: number;
  #pause: { untilMs: number; code: Busy["code"] } = { untilMs: 0, code: "rate_limited" };
  #ownPauseMs = FIRST_PAUSE_MS;
  #cancelTimer: (() => void) | undefined;

  /** With `keepsLine`, its own pauses stay short enough to be spent in line. */
  constructor(clock: Clock, { keepsLine }: { keepsLine: boolean }) {
    this.#clock = clock;
    this.#longestOwnPauseMs = keepsLine ? LONGEST_PAUSE_IN_LINE_MS : LONGEST_OWN_PAUSE_MS;
    this.#changedAtMs = clock.now();
  }

  /** The lowest `rank` goes first. */
  join(rank: number): Place {
    if (this.#clock.now() > this.#changedAtMs + FORGET_AFTER_MS) this.#forget();
    const waiter: Waiter = { rank, isOut: false };
    const place: Place = { leave: (outcome) => this.#leave(waiter, outcome) };
    if (this.#line.length === 0 && this.#out < this.#limit && this.#pause.untilMs <= this.#clock.now()) {
      this.#letOut(waiter);
      return place;
    }
    place.turn = new Promise((resolve) => (waiter.tell = resolve));
    this.#line.splice(this.#line.findLastIndex((other) => other.rank <= rank) + 1, 0, waiter);
    this.#advance();
    return place;
  }

  #letOut(waiter: Waiter): void {
    this.#out += 1;
    waiter.isOut = true;
    waiter.tell?.();
  }

  #leave(waiter: Waiter, outcome: "served" | Busy | undefined): void {
    if (waiter.isOut) {
      waiter.isOut = false;
      this.#out -= 1;
      if (outcome === "served") {
        this.#served += 1;
        this.#ownPauseMs = FIRST_PAUSE_MS;
      } else if (outcome) this.#lower(outcome);
    } else if (waiter.tell) {
      const at = this.#line.indexOf(waiter);
      if (at >= 0) this.#line.splice(at, 1);
      waiter.tell();
    }
    waiter.tell = undefined;
    this.#advance();
  }

  #advance(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    if (this.#line.length === 0) return;
    const nowMs = this.#clock.now();
    const { untilMs, code } = this.#pause;
    if (untilMs - nowMs > LONGEST_PAUSE_IN_LINE_MS) {
      for (const waiter of this.#line.splice(0)) waiter.tell?.({ code, retryAfterMs: untilMs - nowMs });
      return;
    }
    if (untilMs <= nowMs) {
      const hasServedEnough = this.#served >= Math.max(this.#limit, RAISE_AFTER_CALLS) * this.#patience;
      const isFull = this.#out + this.#line.length > this.#limit;
      if (isFull && (hasServedEnough || nowMs >= this.#raiseAtMs)) this.#raise();
      for (const waiter of this.#line.splice(0, this.#limit - this.#out)) this.#letOut(waiter);
    }
    if (this.#line.length > 0)
      this.#cancelTimer = this.#clock.after((untilMs > nowMs ? untilMs : this.#raiseAtMs) - nowMs, () =>
        this.#advance(),
      );
  }

  get #raiseAtMs(): number {
    return this.#changedAtMs + RAISE_AFTER_MS * this.#patience;
  }

  #raise(): void {
    if (this.#wasRaised) this.#patience = 1;
    this.#change(this.#limit + this.#nextRaise);
    this.#nextRaise *= 2;
    this.#wasRaised = true;
  }

  #lower({ code, retryAfterMs }: Busy): void {
    let pauseMs = Math.min(retryAfterMs ?? 0, LONGEST_STATED_PAUSE_MS);
    if (retryAfterMs === undefined && this.#out === 0) {
      pauseMs = this.#ownPauseMs;
      this.#ownPauseMs = Math.min(2 * pauseMs, this.#longestOwnPauseMs);
    }
    this.#pause = { code, untilMs: Math.max(this.#pause.untilMs, this.#clock.now() + pauseMs) };
    if (this.#wasRaised) this.#patience = Math.min(2 * this.#patience, MOST_PATIENCE);
    this.#change(Math.max(1, Math.min(this.#limit, this.#out)));
    this.#nextRaise = 1;
    this.#wasRaised = false;
  }

  #forget(): void {
    this.#change(Math.max(FIRST_LIMIT, 2 * this.#out));
    this.#nextRaise = FIRST_LIMIT;
    this.#patience = 1;
    this.#wasRaised = false;
  }

  #change(limit: number): void {
    this.#limit = limit;
    this.#served = 0;
    this.#changedAtMs = Math.max(this.#clock.now(), this.#pause.untilMs);
  }
}
