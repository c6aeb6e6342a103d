import type { Redis } from "ioredis";
import { messageOf, PawlError } from "../../contract/errors.ts";
import { addressOf } from "./client.ts";

/** How a write is known to be durable. */
export type Proof = "replica" | "fsync" | "waitaof" | "none";

export const PROOF_IN_WORDS: Record<Proof, string> = {
  replica: "a durable commit is on a replica before it is acknowledged (WAIT)",
  fsync: "every commit is on disk before it is acknowledged (appendfsync always)",
  waitaof: "a durable commit is on disk before it is acknowledged (WAITAOF)",
  none: "volatile, so a crash or a restart can lose acknowledged commits (allowVolatile)",
};

interface Expectations {
  allowVolatile: boolean;
  inCluster: boolean;
}

/** Finds how one master can confirm a write. Throws `store_unsafe` if it isn't fit to hold runs. */
export async function survey(server: Redis, { allowVolatile, inCluster }: Expectations): Promise<Proof> {
  const unsafe = (problem: string) => new PawlError("store_unsafe", `Redis at ${addressOf(server)} ${problem}`);
  const report = await unlessForbidden(server.info());
  if (report === undefined)
    throw unsafe("doesn't allow INFO, so its settings can't be checked. Grant this user +info.");
  const info = (name: string) => new RegExp(`^${name}:(.*)$`, "m").exec(report)?.[1];

  // While it loads its append-only file, a server reports that file as off.
  if (info("loading") === "1") {
    throw new PawlError("store_unavailable", `Redis at ${addressOf(server)} is still loading its data. Try again.`);
  }
  if (Number.parseInt(info("redis_version") ?? "") < 7) throw unsafe("is older than version 7. Upgrade it.");
  if (info("role") === "slave") {
    throw new PawlError("store_unavailable", `Redis at ${addressOf(server)} is a replica. Connect to its master.`);
  }
  if (info("cluster_enabled") === "1" && !inCluster) {
    throw unsafe("is one node of a cluster. Pass redisStore an ioredis Cluster client.");
  }
  // Pawl gives no key an expiry, so the volatile-* policies never take one of its keys.
  const policy = info("maxmemory_policy") ?? (await setting(server, "maxmemory-policy")) ?? "unknown";
  if (policy !== "noeviction" && !policy.startsWith("volatile-")) {
    throw unsafe(
      `may evict runs when its memory is full (maxmemory-policy is ${policy}). Set "maxmemory-policy noeviction", or use a server that isn't also a cache.`,
    );
  }

  // A replica comes first: where there is one it may be promoted, and then the master's disk counts for nothing.
  if (/^slave\d+:.*state=online/m.test(report) && (await allows(server, "WAIT", 0, 1))) return "replica";
  const disk = info("aof_enabled") === "1" ? await diskProof(server) : { lack: "appendonly is off" };
  if (typeof disk === "string") return disk;
  if (allowVolatile) return "none";
  throw unsafe(
    `can't confirm that a commit is durable: ${disk.lack}, and no replica can be waited for. Set "appendonly yes" and "appendfsync always" (or "everysec" on Redis 7.2 and later), or attach a replica. To accept that a crash may lose runs and repeat tool calls, pass { allowVolatile: true } to redisStore.`,
  );
}

async function diskProof(server: Redis): Promise<"fsync" | "waitaof" | { lack: string }> {
  const [fsync, skipsInRewrite] = await Promise.all([
    setting(server, "appendfsync"),
    setting(server, "no-appendfsync-on-rewrite"),
  ]);
  if (fsync === "always" && skipsInRewrite !== "yes") return "fsync";
  if (fsync === "no") return { lack: "appendfsync is no" };
  if (await allows(server, "WAITAOF", 0, 0, 1)) return "waitaof";
  if (fsync === "always") return { lack: 'no-appendfsync-on-rewrite is yes (set it to "no"), there is no WAITAOF' };
  return { lack: `${fsync ? `appendfsync is ${fsync}` : "CONFIG GET is not allowed"}, there is no WAITAOF` };
}

async function setting(server: Redis, name: string): Promise<string | undefined> {
  const reply = await unlessForbidden(server.call("CONFIG", "GET", name));
  // A pair, or a map for a client that asks for RESP3 shapes.
  return Array.isArray(reply) ? reply[1] : (reply as Record<string, string> | undefined)?.[name];
}

async function allows(server: Redis, command: string, ...args: number[]): Promise<boolean> {
  return (await unlessForbidden(server.call(command, ...args))) !== undefined;
}

/** Managed servers rename commands or deny them. Any other failure says nothing about the server's settings. */
async function unlessForbidden<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (/^(NOPERM|ERR (?!max number of clients|AUTH|invalid password))/.test(messageOf(error))) return undefined;
    throw error;
  }
}
