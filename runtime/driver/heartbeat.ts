import type { Clock } from "../../base/clock.ts";

/** One timer for all the leases of a process. Renewals that fall on the same beat reach the store together, and can share a request. */
export class Heartbeat {
  readonly everyMs: number;
  readonly #clock: Clock;
  readonly #listeners = new Set<() => void>();
  #cancel: (() => void) | undefined;

  constructor(clock: Clock, everyMs: number) {
    this.#clock = clock;
    this.everyMs = everyMs;
  }

  /** Returns a function that stops listening. With no listener there is no timer. */
  listen(onBeat: () => void): () => void {
    this.#listeners.add(onBeat);
    this.#cancel ??= this.#clock.after(this.everyMs, this.#beat);
    return () => {
      if (!this.#listeners.delete(onBeat) || this.#listeners.size > 0) return;
      this.#cancel?.();
      this.#cancel = undefined;
    };
  }

  readonly #beat = (): void => {
    this.#cancel = this.#clock.after(this.everyMs, this.#beat);
    for (const onBeat of this.#listeners) onBeat();
  };
}
