// Free of vitest, so that a child process can import it.

import { Cluster, Redis } from "ioredis";
import type { Queue, Store } from "pawl";
import { bullmqQueue } from "pawl/bullmq";
import { postgresQueue } from "pawl/postgres";
import type { StoreDescription } from "../support/store-description.ts";

/** A queue on the same server as a store. On Redis the client only says where that is, so it never connects. */
export function openQueue(where: StoreDescription, store?: Store): Queue {
  if (where.kind === "sqlite") throw new Error("SQLite has no queue.");
  if (where.kind === "postgres") return postgresQueue(store!);
  const { prefix } = where;
  if (where.kind === "redis") return bullmqQueue(where.url, { prefix });
  if (where.kind === "cluster") return bullmqQueue(new Cluster(where.nodes, { lazyConnect: true }), { prefix });
  return bullmqQueue(new Redis({ sentinels: where.sentinels, name: where.name, lazyConnect: true }), { prefix });
}
