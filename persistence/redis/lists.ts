import { RUN_STATUSES } from "../../run/states.ts";
import { DUE_LANE, ENDED_LANES, inboxLanes, listLanes, pageWithNames } from "../lanes.ts";
import { cursorAt, newestStartOf, startOf } from "../paging.ts";
import type { Page, RunFilter, RunSearch, Store } from "../ports/store.ts";
import type { Keys, Shard } from "./keys.ts";
import { positionText, readListing, readRequest, readRow } from "./rows.ts";
import { RANGE } from "./scripts/reads.ts";
import { RELIST } from "./scripts/writes.ts";
import type { Server } from "./server.ts";
import { stamp } from "./stamp.ts";
import { indexOlderRuns } from "./upgrade/correlations.ts";

type Hit = [position: string, lane: number | string, entry?: string];

interface Query {
  order: "oldest" | "newest";
  lanes: string[];
  page: Page;
  untilMs?: number;
  /** The hash that has each row's entry, by its position. */
  entriesIn?: "requests" | "threadHeads";
}

// Positions start with a digit, and a space follows their stamp.
const ABOVE_ALL = "~";
const JUST_ABOVE_SPACE = "!";

export function redisLists(server: Server, keys: Keys): Pick<Store, "due" | "list" | "inbox" | "ended"> {
  let toRelist = keys.shards;
  /** Searches that come meanwhile wait for the same pass. One that failed is begun again. */
  let indexing: Promise<void> | undefined;

  /** Until no shard has a run left that 0.1.0 erased only in part. After that it costs this process nothing. */
  async function relist(): Promise<void> {
    while (toRelist.length > 0) {
      const shards = toRelist;
      const answers = await Promise.all(shards.map((shard) => server.write(RELIST, [shard.index], [], "fleeting")));
      toRelist = shards.filter((_, at) => answers[at] === "more");
    }
  }

  async function readRuns(shards: Shard[], filter: RunFilter, page: Page, search: RunSearch = {}) {
    const lanes = listLanes(filter, search.correlation);
    const statuses = lanes.map((lane) => RUN_STATUSES.find((status) => lane.endsWith(status))!);
    const start = newestStartOf(page, search);
    const after = start && cursorAt(start);
    const hits = await readPage(server, shards, { order: "newest", lanes, page: { limit: page.limit, after } });
    return hits
      .map(([position, lane]) => readListing(position, statuses[Number(lane)]!))
      .filter(({ createdAtMs }) => createdAtMs >= (search.sinceMs ?? -Infinity));
  }

  /** A shard at a time, so that commits are never in line behind sixteen of these reads. */
  async function indexShards(): Promise<void> {
    try {
      for (const shard of keys.shards) await indexOlderRuns(server, shard, (page) => readRuns([shard], {}, page));
    } catch (error) {
      indexing = undefined;
      throw error;
    }
  }

  return {
    async due(nowMs, page) {
      // This is all that an idle worker asks, and waiting runs can be evicted without anybody writing.
      await server.assertSafe();
      const hits = await readPage(server, keys.shards, { order: "oldest", lanes: [DUE_LANE], page, untilMs: nowMs });
      return hits.map(([position]) => readRow(position));
    },
    async list(filter, first, search) {
      if (search?.correlation !== undefined) await (indexing ??= indexShards());
      return pageWithNames(filter, first, (page) => readRuns(keys.shards, filter, page, search));
    },
    async inbox(filter, page) {
      const shards = filter.runId === undefined ? keys.shards : [keys.shardOfRun(filter.runId)];
      const hits = await readPage(server, shards, {
        order: "oldest",
        lanes: inboxLanes(filter),
        page,
        entriesIn: "requests",
      });
      return hits
        .map(([position, , entry]) => readRequest(position, entry!))
        .filter(({ tenant }) => filter.tenant === undefined || filter.tenant === tenant)
        .map(({ row }) => row);
    },
    async ended(part, untilMs, limit) {
      if (part === "payloads") await relist();
      const query: Query = { order: "oldest", lanes: [ENDED_LANES[part]], page: { limit }, untilMs };
      return (await readPage(server, keys.shards, query)).map(([position]) => readRow(position).runId);
    },
  };
}

/**
 * Merges the shards. Asking each for a whole page would read 16 pages to return one, so each is asked for a little
 * more than its likely share, and again only if all that it gave is on the page.
 */
export async function readPage(server: Server, shards: Shard[], query: Query): Promise<Hit[]> {
  const { order, lanes, page, untilMs } = query;
  const start = startOf(page);
  const end = untilMs === undefined ? ABOVE_ALL : stamp(untilMs) + JUST_ABOVE_SPACE;
  const share = page.limit / shards.length;
  const sign = order === "oldest" ? 1 : -1;

  const ask = (shard: Shard, count: number, after: string | undefined): Promise<Hit[]> => {
    const bounds = order === "oldest" ? [after ?? "", end] : ["", after ?? end];
    const keys = query.entriesIn ? [shard.index, shard[query.entriesIn]] : [shard.index];
    return server.read(RANGE, keys, [order, String(count), ...bounds, ...lanes]);
  };

  const count = Math.min(page.limit, Math.ceil(share + 2 * Math.sqrt(share)) + 1);
  const heads = await Promise.all(shards.map((shard) => ask(shard, count, start && positionText(start))));
  const firstOf = (hits: Hit[]): Hit[] =>
    hits.sort(([a], [b]) => (a < b ? -sign : a > b ? sign : 0)).slice(0, page.limit);
  const draft = firstOf(heads.flat());

  const tails = heads.map(async (head, at) => {
    const last = head[count - 1];
    const room = last && draft.includes(last) ? page.limit - 1 - draft.indexOf(last) : 0;
    return room > 0 ? ask(shards[at]!, room, last![0]) : [];
  });
  return firstOf([...draft, ...(await Promise.all(tails)).flat()]);
}
