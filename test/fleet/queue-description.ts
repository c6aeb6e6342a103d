// Free of vitest, so that a child process can import it.

import { Cluster, Redis } from "ioredis";
import type { Queue } from "pawl";
import { bullmqQueue } from "pawl/bullmq";
import type { StoreDescription } from "../support/store-description.ts";

export function isOnRedis(where: StoreDescription): where is Extract<StoreDescription, { prefix: string }> {
  return "prefix" in where;
}

/** A queue on the same Redis as a store. The client only says where that is, so it never connects. */
export function openQueue(where: StoreDescription): Queue {
  if (!isOnRedis(where)) throw new Error("A queue needs Redis.");
  const { prefix } = where;
  if (where.kind === "redis") return bullmqQueue(where.url, { prefix });
  if (where.kind === "cluster") return bullmqQueue(new Cluster(where.nodes, { lazyConnect: true }), { prefix });
  return bullmqQueue(new Redis({ sentinels: where.sentinels, name: where.name, lazyConnect: true }), { prefix });
}
