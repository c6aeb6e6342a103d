// Redis can promote any replica, however far behind it is. So a write is safe from a failover only once *every* replica
// has it, and that includes a replica which has lost its link, although its master no longer lists it.
//
// A cluster knows its absent nodes. Elsewhere the store keeps a key with the most replicas that it has seen at once.
// The key is replicated too, so a promoted replica waits for its siblings, and for the old master, which can come back
// and be promoted in its turn. It is a count because addresses change when a node is replaced. Only an operator lowers
// it, since nobody else can know that a node is gone for good.

import type { Redis } from "ioredis";
import { evaluate } from "./client.ts";
import { fieldIn, mapIn, unlessForbidden } from "./probes.ts";
import { script } from "./scripts/script.ts";

export interface Replicas {
  /** How many could be promoted. */
  expected: number;
  /** How many of those are connected and answering. */
  present: number;
}

/** A replica reports to its master once a second. */
const MOST_SILENCE_S = 5;

const RAISE = script(
  "erase",
  `
-- KEYS     the count of replicas
-- ARGV     a count that was seen
if (tonumber(redis.call("GET", KEYS[1])) or 0) < tonumber(ARGV[1]) then redis.call("SET", KEYS[1], ARGV[1]) end`,
);

/** A replica that its master lists. One that is still taking its first copy can be promoted once it has loaded that. */
type Link = "copying" | "answering" | "silent";

function linksIn(report: string): Link[] {
  const lines = report.match(/^slave\d+:.*/gm) ?? [];
  // A backup tool announces no port, and Valkey lists a replica twice while it sends the copy on a second connection.
  return lines
    .filter((line) => !/,port=0,|type=rdb-channel/.test(line))
    .map((line) => {
      if (!line.includes("state=online")) return "copying";
      return Number(/lag=(\d+)/.exec(line)?.[1] ?? 0) <= MOST_SILENCE_S ? "answering" : "silent";
    });
}

const countOf = (report: string, ...kinds: Link[]): number =>
  linksIn(report).filter((link) => kinds.includes(link)).length;

/** How many replicas WAIT can count. */
export const onlineIn = (report: string): number => countOf(report, "answering", "silent");

function withAtLeast(known: number, report: string): Replicas {
  return { expected: Math.max(known, linksIn(report).length), present: countOf(report, "answering") };
}

/** Undefined if the cluster won't say. */
export async function replicasInCluster(master: Redis, report: string): Promise<Replicas | undefined> {
  const [id, shards] = await Promise.all(
    ["MYID", "SHARDS"].map((question) => unlessForbidden(master.call("CLUSTER", question))),
  );
  const own = (shards as unknown[] | undefined)
    ?.map((shard) => mapIn<unknown[]>(shard).nodes ?? [])
    .find((nodes) => nodes.some((node) => mapIn(node).id === id));
  return own && withAtLeast(own.length - 1, report);
}

export async function replicasByCount(
  master: Redis,
  report: string,
  key: string,
  mayWrite: boolean,
): Promise<Replicas> {
  const stored = Number.parseInt((await master.get(key)) ?? "");
  const known = stored >= 0 ? stored : linksIn(report).length || Number(await hasLostTouch(master, report));
  // A silent link may be the dead connection of a replica that has come back on a new one.
  const count = Math.max(known, countOf(report, "copying", "answering"));
  if (mayWrite && count > (stored || 0)) await evaluate(master, RAISE, [key], [String(count)]);
  return withAtLeast(count, report);
}

/** Whether another node had this server's data, and went away before the store could count it. */
async function hasLostTouch(master: Redis, report: string): Promise<boolean> {
  const figure = (name: string): number => Number(fieldIn(report, name) ?? 0);
  const wasPromoted = figure("second_repl_offset") > 0;
  if (wasPromoted) return true;
  if (figure("sync_full") + figure("sync_partial_ok") === 0) return false;
  // A backup by `redis-cli --rdb` counts as a sync too, but only a replica asks for one with PSYNC.
  return /^cmdstat_psync:/m.test((await unlessForbidden(master.info("commandstats"))) ?? "");
}
