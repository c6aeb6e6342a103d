import { pack, unpack } from "../exact-text.ts";
import { ENDED_THREAD_LANES, threadLanes, threadListLanes } from "../lanes.ts";
import type { ThreadChange, ThreadStore } from "../ports/threads.ts";
import type { Keys } from "./keys.ts";
import { readPage } from "./lists.ts";
import { positionText, readRow } from "./rows.ts";
import { COMMIT_THREAD, ERASE_THREAD, LOAD_THREAD } from "./scripts/threads.ts";
import type { Server } from "./server.ts";

/** A process that is new to a long thread reads all of its log. */
const TIMEOUTS_FOR_LOG = 6;

const versionText = (version: string | undefined): string => (version === undefined ? "" : JSON.stringify(version));

/** What every script on a thread has at the end of its KEYS. */
export function threadKeys(keys: Keys, key: string): string[] {
  const shard = keys.shardOf(key);
  return [shard.thread(key), shard.index, shard.threadHeads];
}

export function changeArguments({ key, expectedVersion, version, head, entries, listing }: ThreadChange): string[] {
  const placement = [positionText({ atMs: listing.updatedAtMs, runId: key, id: "" }), ...threadLanes(listing)];
  return [
    ...entries.map(pack),
    String(entries.length),
    pack(head),
    placement.join("\n"),
    versionText(version),
    versionText(expectedVersion),
  ];
}

export function redisThreads(server: Server, keys: Keys): ThreadStore {
  return {
    commit: (change) => server.write(COMMIT_THREAD, threadKeys(keys, change.key), changeArguments(change)),
    async load(key, skip) {
      const reply = await server.read<string[]>(LOAD_THREAD, threadKeys(keys, key), [String(skip)], TIMEOUTS_FOR_LOG);
      const [version, head = "", ...entries] = reply;
      if (!version) return undefined;
      return { version: JSON.parse(version) as string, head: unpack(head), entries: entries.map(unpack) };
    },
    async list(filter, page) {
      const lanes = threadListLanes(filter);
      const hits = await readPage(server, keys.shards, { order: "newest", lanes, page, entriesIn: "threadHeads" });
      return hits.map(([position, , head]) => {
        const { runId: key, cursor } = readRow(position);
        return { key, head: unpack(head!), cursor };
      });
    },
    async ended(part, untilMs, limit) {
      const lanes = [ENDED_THREAD_LANES[part]];
      const hits = await readPage(server, keys.shards, { order: "oldest", lanes, page: { limit }, untilMs });
      return hits.map(([position]) => readRow(position).runId);
    },
    async erase(key, version) {
      return (await server.write(ERASE_THREAD, threadKeys(keys, key), [versionText(version)])) === "erased";
    },
  };
}
