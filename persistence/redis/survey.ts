import type { Redis } from "ioredis";
import { PawlError } from "../../base/errors.ts";
import { addressOf } from "./client.ts";
import { allows, fieldIn, mapIn, unlessForbidden } from "./probes.ts";
import { onlineIn, type Replicas, replicasByCount, replicasInCluster } from "./replicas.ts";
import { type Room, roomOf } from "./sizes.ts";

/** What one master can do to keep a write. */
export interface Survey {
  /** Which writes reach its disk before they are acknowledged. */
  onDisk: "all" | "durable" | "none";
  hasWaitAof: boolean;
  replicas: Replicas;
  /** Why writes can't be confirmed for now, if a replica is away. */
  shortage: string | undefined;
  room: Room;
}

export interface Expectations {
  allowDataLoss: boolean;
  inCluster: boolean;
  /** Where the count of replicas is kept. */
  countKey: string;
  /** The client's own, which an operator has to put before that key. */
  keyPrefix: string | undefined;
}

type Settings = Record<string, string | undefined>;

const SETTINGS = [
  "maxmemory-policy",
  "appendfsync",
  "no-appendfsync-on-rewrite",
  "proto-max-bulk-len",
  "client-query-buffer-limit",
];

const WAIVER = "To accept that runs can be lost and write tools run twice, pass { allowDataLoss: true } to redisStore.";

const unsafe = (server: Redis, problem: string): PawlError =>
  new PawlError("store_unsafe", `Redis at ${addressOf(server)} ${problem}`);

/** Throws `store_unsafe` if a master isn't fit to hold runs. With `mayWrite`, it records how many replicas it saw. */
export async function survey(server: Redis, expectations: Expectations, mayWrite: boolean): Promise<Survey> {
  const report = await reportOfMaster(server, expectations);
  const [settings, hasWaitAof, replicas] = await Promise.all([
    unlessForbidden(server.call("CONFIG", "GET", ...SETTINGS)).then(mapIn<string>),
    allows(server, "WAITAOF", 0, 0, 1),
    replicasToWaitFor(server, report, expectations, mayWrite),
  ]);

  // Runs have no expiry, so the volatile-* policies never take one.
  const policy = fieldIn(report, "maxmemory_policy") ?? settings["maxmemory-policy"] ?? "unknown";
  if (policy !== "noeviction" && !policy.startsWith("volatile-")) {
    throw unsafe(
      server,
      `may evict runs when its memory is full (maxmemory-policy is ${policy}). Set "maxmemory-policy noeviction", or use a server that isn't also a cache.`,
    );
  }
  // Replicas don't make up for the disk: a master that restarts from a snapshot makes them copy that older state.
  const disk = diskOf(report, settings, hasWaitAof);
  if (typeof disk !== "string" && !expectations.allowDataLoss) {
    throw unsafe(
      server,
      `can lose commits when it restarts, with or without replicas: ${disk.lack}. Set "appendonly yes" and "appendfsync always" (or "everysec" on Redis 7.2 and later). ${WAIVER}`,
    );
  }
  return {
    onDisk: typeof disk === "string" ? disk : "none",
    hasWaitAof,
    replicas,
    shortage: shortageOf(server, replicas, expectations),
    room: roomOf(report, settings),
  };
}

export function describeSurvey({ onDisk, replicas: { expected } }: Survey, allowDataLoss: boolean): string {
  const disk = {
    all: "every commit is on disk before it is acknowledged (appendfsync always)",
    durable: "a durable commit is on disk before it is acknowledged (WAITAOF), others within about two seconds",
    none: "a restart can lose acknowledged commits (allowDataLoss)",
  }[onDisk];
  if (expected === 0) return disk;
  if (allowDataLoss) return `${disk}, and a failover can lose commits, though durable ones wait for connected replicas`;
  return `${disk}, and every commit waits for ${expected === 1 ? "its one replica" : `all ${expected} replicas`}`;
}

async function reportOfMaster(server: Redis, { inCluster }: Expectations): Promise<string> {
  const report = await unlessForbidden(server.info());
  if (report === undefined) {
    throw unsafe(server, "doesn't allow INFO, so its settings can't be checked. Grant this user +info.");
  }
  // While it loads its append-only file, a server reports that file as off.
  if (fieldIn(report, "loading") === "1") {
    throw new PawlError("store_unavailable", `Redis at ${addressOf(server)} is still loading its data. Try again.`);
  }
  if (Number.parseInt(fieldIn(report, "redis_version") ?? "") < 7) {
    throw unsafe(server, "is older than version 7. Upgrade it.");
  }
  if (fieldIn(report, "role") === "slave") {
    throw new PawlError("store_unavailable", `Redis at ${addressOf(server)} is a replica. Connect to its master.`);
  }
  if (fieldIn(report, "cluster_enabled") === "1" && !inCluster) {
    throw unsafe(server, "is one node of a cluster. Pass redisStore an ioredis Cluster client.");
  }
  return report;
}

async function replicasToWaitFor(
  server: Redis,
  report: string,
  { inCluster, countKey, allowDataLoss }: Expectations,
  mayWrite: boolean,
): Promise<Replicas> {
  if (allowDataLoss) {
    // A managed service adds and retires nodes by itself, and nobody would be there to lower a count.
    const online = onlineIn(report);
    const expected = online > 0 && (await allows(server, "WAIT", 0, 1)) ? online : 0;
    return { expected, present: expected };
  }
  const [replicas, hasWait] = await Promise.all([
    inCluster ? replicasInCluster(server, report) : replicasByCount(server, report, countKey, mayWrite),
    allows(server, "WAIT", 0, 1),
  ]);
  if (replicas && (hasWait || replicas.expected === 0)) return replicas;
  const needed = replicas ? "+wait" : "+cluster|myid and +cluster|shards";
  throw unsafe(server, `can't confirm that its replicas have a commit. Grant this user ${needed}. ${WAIVER}`);
}

function diskOf(report: string, settings: Settings, hasWaitAof: boolean): "all" | "durable" | { lack: string } {
  const { appendfsync: fsync, "no-appendfsync-on-rewrite": skipsInRewrite } = settings;
  if (fieldIn(report, "aof_enabled") !== "1") return { lack: "appendonly is off" };
  if (fsync === "always" && skipsInRewrite !== "yes") return "all";
  if (fsync === "no") return { lack: "appendfsync is no" };
  if (hasWaitAof) return "durable";
  if (fsync === "always") return { lack: 'no-appendfsync-on-rewrite is yes (set it to "no"), and there is no WAITAOF' };
  return { lack: `${fsync ? `appendfsync is ${fsync}` : "CONFIG GET is not allowed"}, and there is no WAITAOF` };
}

function shortageOf(server: Redis, { expected, present }: Replicas, expectations: Expectations): string | undefined {
  if (present >= expected) return undefined;
  const { inCluster, keyPrefix = "", countKey } = expectations;
  const command = inCluster ? "CLUSTER FORGET with its id on every node" : `SET ${keyPrefix}${countKey} ${present}`;
  return `Redis at ${addressOf(server)} has ${present} of its ${expected} replicas, and a failover to one that is away would lose what is written now. Writes go on once it is back in step, or replaced. If it is gone for good and can't be promoted, run ${command}.`;
}
