import type { Erasable, Page } from "./queries.ts";

/** What threads are listed by. The tenant and the actor never change. */
export interface ThreadListing {
  tenant?: string;
  actor?: string;
  updatedAtMs: number;
  /** "live": one of its runs has not ended. "expired": retention has removed its runs' payloads. */
  state: "live" | "idle" | "expired";
}

/** One new version of a thread. A store writes all of it or none. */
export interface ThreadChange {
  key: string;
  /** The version that this one follows. Left out, it creates the thread. */
  expectedVersion?: string;
  /** Unique, so that a thread which was erased and begun again can't pass for the old one. */
  version: string;
  head: string;
  /** To append to the thread's log. */
  entries: string[];
  listing: ThreadListing;
}

export interface StoredThread {
  version: string;
  head: string;
  entries: string[];
}

export interface ThreadRow {
  key: string;
  head: string;
  cursor: string;
}

/**
 * Where threads live. A head and an entry are opaque text. A store that has this also has to
 *
 * - write a commit's `thread` together with the rest of that commit, and
 * - leave out of `ended` each run for which `homeOf(runId)` gives a home, since it is retained with that home.
 *
 * A commit's `thread` has the key `logKeyOf(runId)`, so a store with shards can keep the two together.
 */
export interface ThreadStore {
  /** A change that belongs to no run's commit. If the thread already has its `version`, the answer is "committed". */
  commit(change: ThreadChange): Promise<"committed" | "conflict">;
  /** The head and the log of one version, less the log's first `skip` entries. */
  load(key: string, skip: number): Promise<StoredThread | undefined>;
  /** The most recently updated first. Filters work as for runs. */
  list(filter: Pick<ThreadListing, "tenant" | "actor">, page: Page): Promise<ThreadRow[]>;
  /** The keys of threads not updated since `byMs`: the idle ones for "payloads", and the expired too for "run". */
  ended(part: Erasable, byMs: number, limit: number): Promise<string[]>;
  /** Removes every trace of a thread, but not its runs. It says no if the thread is at another version. */
  erase(key: string, version: string): Promise<boolean>;
}
