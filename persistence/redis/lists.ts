import { RUN_STATUSES } from "../../run/states.ts";
import { DUE_LANE, ENDED_LANES, inboxLanes, listLanes } from "../lanes.ts";
import { startOf } from "../paging.ts";
import type { Page, Store } from "../ports/store.ts";
import type { Keys, Shard } from "./keys.ts";
import { positionText, readListing, readRequest, readRow } from "./rows.ts";
import { RANGE } from "./scripts/reads.ts";
import { RELIST } from "./scripts/writes.ts";
import type { Server } from "./server.ts";
import { stamp } from "./stamp.ts";

type Hit = [position: string, lane: number | string, entry?: string];

interface Query {
  order: "oldest" | "newest";
  lanes: string[];
  page: Page;
  untilMs?: number;
  withRequests?: boolean;
}

// Positions start with a digit, and a space follows their stamp.
const ABOVE_ALL = "~";
const JUST_ABOVE_SPACE = "!";

export function redisLists(server: Server, keys: Keys): Pick<Store, "due" | "list" | "inbox" | "ended"> {
  let toRelist = keys.shards;

  /** Until no shard has a run left that 0.1.0 erased only in part. After that it costs this process nothing. */
  async function relist(): Promise<void> {
    while (toRelist.length > 0) {
      const shards = toRelist;
      const answers = await Promise.all(shards.map((shard) => server.write(RELIST, [shard.index], [], "fleeting")));
      toRelist = shards.filter((_, at) => answers[at] === "more");
    }
  }

  return {
    async due(nowMs, page) {
      // This is all that an idle worker asks, and waiting runs can be evicted without anybody writing.
      await server.assertSafe();
      const hits = await readPage(server, keys.shards, { order: "oldest", lanes: [DUE_LANE], page, untilMs: nowMs });
      return hits.map(([position]) => readRow(position));
    },
    async list(filter, page) {
      const lanes = listLanes(filter);
      const statuses = lanes.map((lane) => RUN_STATUSES.find((status) => lane.endsWith(status))!);
      const hits = await readPage(server, keys.shards, { order: "newest", lanes, page });
      return hits.map(([position, lane]) => readListing(position, statuses[Number(lane)]!));
    },
    async inbox(filter, page) {
      const shards = filter.runId === undefined ? keys.shards : [keys.shardOf(filter.runId)];
      const hits = await readPage(server, shards, {
        order: "oldest",
        lanes: inboxLanes(filter),
        page,
        withRequests: true,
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
async function readPage(server: Server, shards: Shard[], query: Query): Promise<Hit[]> {
  const { order, lanes, page, untilMs } = query;
  const start = startOf(page);
  const end = untilMs === undefined ? ABOVE_ALL : stamp(untilMs) + JUST_ABOVE_SPACE;
  const share = page.limit / shards.length;
  const sign = order === "oldest" ? 1 : -1;

  const ask = (shard: Shard, count: number, after: string | undefined): Promise<Hit[]> => {
    const bounds = order === "oldest" ? [after ?? "", end] : ["", after ?? end];
    const keys = query.withRequests ? [shard.index, shard.requests] : [shard.index];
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
