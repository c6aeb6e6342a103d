import { ENDED_THREAD_LANES, threadLanes, threadListLanes } from "../lanes.ts";
import { checkLimit, cursorAt, startOf } from "../paging.ts";
import type { StoredThread, ThreadChange, ThreadListing, ThreadStore } from "../ports/threads.ts";
import { LaneIndex } from "./lane-index.ts";

interface Thread extends StoredThread {
  listing: ThreadListing;
}

/** `change` is for a run's commit: it writes at once, or says that the thread is at another version. */
export function memoryThreads(): { threads: ThreadStore; change(change: ThreadChange): boolean } {
  const byKey = new Map<string, Thread>();
  const index = new LaneIndex();

  function list(action: "add" | "remove", key: string, { listing }: Thread): void {
    for (const lane of threadLanes(listing)) index[action](lane, { atMs: listing.updatedAtMs, runId: key, id: "" });
  }

  function change({ key, expectedVersion, version, head, entries, listing }: ThreadChange): boolean {
    const before = byKey.get(key);
    if (before?.version !== expectedVersion) return false;
    if (before) list("remove", key, before);
    const thread = { version, head, entries: before?.entries ?? [], listing: { ...listing } };
    for (const entry of entries) thread.entries.push(entry);
    byKey.set(key, thread);
    list("add", key, thread);
    return true;
  }

  const threads: ThreadStore = {
    commit: async (given) =>
      byKey.get(given.key)?.version === given.version || change(given) ? "committed" : "conflict",
    async load(key, skip) {
      const thread = byKey.get(key);
      return thread && { version: thread.version, head: thread.head, entries: thread.entries.slice(skip) };
    },
    async list(filter, page) {
      return index.newest(threadListLanes(filter), page.limit, startOf(page)).map((position) => ({
        key: position.runId,
        head: byKey.get(position.runId)!.head,
        cursor: cursorAt(position),
      }));
    },
    async ended(part, byMs, limit) {
      checkLimit(limit);
      const positions = index.oldest([ENDED_THREAD_LANES[part]], limit);
      return positions.filter(({ atMs }) => atMs <= byMs).map(({ runId }) => runId);
    },
    async erase(key, version) {
      const thread = byKey.get(key);
      if (thread?.version !== version) return false;
      list("remove", key, thread);
      return byKey.delete(key);
    },
  };
  return { threads, change };
}
