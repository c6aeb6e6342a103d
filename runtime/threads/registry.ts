import { LRUCache } from "lru-cache";
import PQueue from "p-queue";
import { randomHex } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import { Thread } from "../../execution/thread/thread.ts";
import type { Store } from "../../persistence/ports/store.ts";
import type { ThreadChange, ThreadStore } from "../../persistence/ports/threads.ts";
import type { ThreadEntry } from "../../run/thread/entries.ts";
import { digestAfter, liveRunsOf, type ThreadHead, withEntries } from "../../run/thread/head.ts";

const CACHED_CHARACTERS = 64 * 2 ** 20;
/** What an entry is taken to cost besides its text, so that many small threads are bounded too. */
const CACHE_OVERHEAD = 4 * 2 ** 10;

/** The change that gives a thread this head and appends these entries. */
export function changeOf(thread: Thread, next: ThreadHead, entries: ThreadEntry[] = []): ThreadChange {
  const texts = entries.map((entry) => JSON.stringify(entry));
  const version = randomHex().slice(0, 16);
  const hadTurn = thread.head?.line[0];
  const head: ThreadHead = {
    ...withEntries(next, entries, hadTurn),
    digest: digestAfter(thread.digest, texts),
    turnId: next.line[0] === hadTurn ? next.turnId : version,
  };
  const { tenant, actor, updatedAtMs, expired } = head;
  const rest = expired ? "expired" : "idle";
  return {
    key: thread.key,
    expectedVersion: thread.version,
    version,
    head: JSON.stringify(head),
    entries: texts,
    listing: { tenant, actor, updatedAtMs, state: liveRunsOf(head).length > 0 ? "live" : rest },
  };
}

/** The threads that this process has used lately. Without them, each turn would read all the turns before it. */
export class Threads {
  readonly #store: Store;
  readonly #queues = new Map<string, PQueue>();
  readonly #cache = new LRUCache<string, Thread>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: ({ size }) => size + CACHE_OVERHEAD,
  });

  constructor(store: Store) {
    this.#store = store;
  }

  get port(): ThreadStore {
    if (this.#store.threads) return this.#store.threads;
    throw new PawlError(
      "threads_unsupported",
      "This store keeps no threads, so nothing was done. Use one of Pawl's stores, or add `threads` to yours.",
    );
  }

  read(key: string): Promise<Thread> {
    return this.update(key, (thread) => thread);
  }

  /**
   * Gives `work` the thread as it is stored now, and again for as long as it reports a conflict. This process takes
   * one such step at a time for each thread, so its own turns keep their order and don't conflict with each other.
   */
  update<T>(key: string, work: (thread: Thread) => Promise<T | "thread_conflict"> | T): Promise<T> {
    return this.#queueOf(key).add(async () => {
      const thread = this.#cache.get(key) ?? this.#open(key);
      for (;;) {
        await thread.refresh();
        const result = await work(thread);
        if (result !== "thread_conflict") return result as T;
      }
    });
  }

  /** Stores a change that belongs to no run's commit. Says whether `changeFor` wanted one. */
  amend(key: string, changeFor: (thread: Thread, head: ThreadHead) => ThreadChange | undefined): Promise<boolean> {
    return this.update<boolean>(key, async (thread) => {
      const change = thread.head && changeFor(thread, thread.head);
      if (!change) return false;
      return (await this.port.commit(change)) === "committed" || "thread_conflict";
    });
  }

  #open(key: string): Thread {
    const { port } = this;
    const source = { load: port.load.bind(port), payloads: this.#store.payloads.bind(this.#store) };
    const thread: Thread = new Thread(source, key, () => {
      // Deleted first, since the size of an entry is taken only when it is added.
      this.#cache.delete(key);
      this.#cache.set(key, thread);
    });
    return thread;
  }

  #queueOf(key: string): PQueue {
    const queue = this.#queues.get(key) ?? new PQueue({ concurrency: 1 }).on("idle", () => this.#queues.delete(key));
    this.#queues.set(key, queue);
    return queue;
  }
}
