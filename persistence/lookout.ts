import type { Store, Topic } from "./ports/store.ts";

// `watch` for a store that can't push news: SQLite has no way to, and Postgres's LISTEN doesn't pass a pooler. One
// statement reads a mark for every watched run, so the number of statements doesn't grow with the number of watchers.

/** For each of the runs that exists: its id, and text that changes when the topic has news. */
export type ReadMarks = (topic: Topic, runIds: string[]) => Promise<[runId: string, mark: string | null][]>;

const GAP_MS: Record<Topic, number> = { text: 20, log: 250, lease: 1_000 };
/** With many runs or a distant server, looks are spread out so that they take at most a fifth of the time. */
const REST_PER_LOOK = 4;
const LONGEST_GAP_MS = 1_000;

interface Watcher {
  runId: string;
  onNews(isLive: boolean): void;
  /** Left out until a look has succeeded, and after one has failed. */
  mark?: string;
}

class Lookout {
  readonly #topic: Topic;
  readonly #readMarks: ReadMarks;
  readonly #watchers = new Set<Watcher>();
  #isLooking = false;

  constructor(topic: Topic, readMarks: ReadMarks) {
    this.#topic = topic;
    this.#readMarks = readMarks;
  }

  add(watcher: Watcher): () => void {
    this.#watchers.add(watcher);
    if (!this.#isLooking) this.#lookIn(0);
    return () => void this.#watchers.delete(watcher);
  }

  #lookIn(delayMs: number): void {
    this.#isLooking = true;
    setTimeout(() => void this.#look(), delayMs).unref();
  }

  async #look(): Promise<void> {
    const watchers = [...this.#watchers];
    this.#isLooking = watchers.length > 0;
    if (!this.#isLooking) return;
    const startedAtMs = performance.now();
    const runIds = [...new Set(watchers.map(({ runId }) => runId))];
    // The watchers go back to looking for themselves, and so meet the store's error.
    const rows = await this.#readMarks(this.#topic, runIds).catch(() => undefined);
    const restMs = rows ? REST_PER_LOOK * (performance.now() - startedAtMs) : LONGEST_GAP_MS;
    this.#lookIn(Math.max(GAP_MS[this.#topic], Math.min(restMs, LONGEST_GAP_MS)));

    const marks = new Map(rows);
    for (const watcher of watchers) {
      const mark = rows && (marks.get(watcher.runId) ?? "");
      if (mark === watcher.mark || !this.#watchers.has(watcher)) continue;
      watcher.mark = mark;
      watcher.onNews(mark !== undefined);
    }
  }
}

export function watchByMarks(readMarks: ReadMarks): NonNullable<Store["watch"]> {
  const lookouts = {
    log: new Lookout("log", readMarks),
    text: new Lookout("text", readMarks),
    lease: new Lookout("lease", readMarks),
  };
  return (runId, topic, onNews) => lookouts[topic].add({ runId, onNews });
}
