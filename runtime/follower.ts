import type { Topic } from "../persistence/ports/store.ts";
import type { Watch } from "./changes.ts";
import type { Environment } from "./environment.ts";

const FIRST_LOOK_MS = 20;
/** The longest gap between looks, unless the store will tell of a change. */
export const POLL_MS = 500;

/**
 * A store's news can be lost with a connection that nobody knows to be dead yet, so a reader still looks now and then.
 * Chance keeps readers that began together from all looking at once.
 */
const safetyLookInMs = (): number => 10_000 + 10_000 * Math.random();

/** A stream that is dropped halfway is never told so. Its watches end once it has been away for this long. */
const LONGEST_ABSENCE_MS = 2_000;

interface Expecting {
  /** Another process may be writing the run's provisional text, which should be seen at once. */
  text?: boolean;
  /** For a caller who also waits for something that is no change of this run. */
  withinMs?: number;
}

/**
 * Tells a reader when to look at a run again. It looks soon at first, and less often the longer nothing happens. A run
 * that stays quiet is left to the store's `watch`, so that an idle reader costs next to nothing.
 *
 * Make it before the first look, and `stop` it.
 */
export class Follower {
  readonly #env: Environment;
  readonly #runId: string;
  readonly #watch: Watch;
  readonly #watched = new Map<Topic, { isLive: boolean; stop?: () => void }>();
  #idleLooks = 0;
  #absence: NodeJS.Timeout | undefined;

  constructor(env: Environment, runId: string) {
    this.#env = env;
    this.#runId = runId;
    this.#watch = env.changes.watch(runId);
  }

  /** The last look found something new, so more may follow soon. */
  sawChange(): void {
    this.#idleLooks = 0;
  }

  async next({ text = false, withinMs = Infinity }: Expecting, signals: (AbortSignal | undefined)[]): Promise<void> {
    clearTimeout(this.#absence);
    const backoffMs = FIRST_LOOK_MS * 2 ** this.#idleLooks++;
    const isQuiet = backoffMs > POLL_MS;
    if (isQuiet) this.#watchStore("log");
    if (text) this.#watchStore("text");
    else this.#unwatchStore("text");
    const willBeTold = isQuiet && [...this.#watched.values()].every(({ isLive }) => isLive);
    const delayMs = willBeTold ? safetyLookInMs() : Math.min(backoffMs, POLL_MS);
    await this.#watch.next(Math.min(delayMs, withinMs), signals);
    // Not on the harness's clock, whose timers keep the process alive.
    if (this.#env.store.watch && this.#watched.size > 0)
      this.#absence = setTimeout(() => this.#unwatchAll(), LONGEST_ABSENCE_MS).unref();
  }

  stop(): void {
    clearTimeout(this.#absence);
    this.#watch.stop();
    this.#unwatchAll();
  }

  #unwatchAll(): void {
    for (const topic of this.#watched.keys()) this.#unwatchStore(topic);
  }

  #watchStore(topic: Topic): void {
    if (this.#watched.has(topic)) return;
    const watched: { isLive: boolean; stop?: () => void } = { isLive: false };
    this.#watched.set(topic, watched);
    watched.stop = this.#env.store.watch?.(this.#runId, topic, (isLive) => {
      watched.isLive = isLive;
      this.#watch.wake();
    });
  }

  #unwatchStore(topic: Topic): void {
    this.#watched.get(topic)?.stop?.();
    this.#watched.delete(topic);
  }
}
