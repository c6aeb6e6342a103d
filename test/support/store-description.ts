// Free of vitest, so that a child process can import it.

import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Cluster, Redis } from "ioredis";
import type { StoreWithLedger } from "../../persistence/ports/ledger.ts";
import { postgresStore } from "../../persistence/postgres/index.ts";
import { redisStore } from "../../persistence/redis/index.ts";
import { sqliteStore } from "../../persistence/sqlite/index.ts";

type Address = { host: string; port: number };

/** Plain JSON that names a store. Every process that opens it sees the same runs. */
export type StoreDescription =
  | { kind: "sqlite"; path: string }
  | { kind: "postgres"; url: string; schema: string }
  | { kind: "redis"; url: string; prefix: string }
  | { kind: "cluster"; nodes: Address[]; prefix: string }
  | { kind: "sentinel"; sentinels: Address[]; name: string; prefix: string };

export const freshPrefix = (): string => `t${randomUUID().slice(0, 8)}`;

export const freshSqlite = (dir: string): StoreDescription => ({
  kind: "sqlite",
  path: join(dir, `${freshPrefix()}.db`),
});

export const freshRedis = (url: string): StoreDescription => ({ kind: "redis", url, prefix: freshPrefix() });

export const freshPostgres = (url: string): StoreDescription => ({ kind: "postgres", url, schema: freshPrefix() });

/** Closing the store also closes any client that was made for it. */
export function openStore(description: StoreDescription): StoreWithLedger {
  if (description.kind === "sqlite") return sqliteStore(description.path);
  if (description.kind === "postgres") return postgresStore(description.url, { schema: description.schema });
  const { prefix } = description;
  if (description.kind === "redis") return redisStore(description.url, { prefix });
  const client =
    description.kind === "cluster"
      ? new Cluster(description.nodes)
      : new Redis({ sentinels: description.sentinels, name: description.name });
  const store = redisStore(client, { prefix });
  return { ...store, close: () => store.close().finally(() => client.disconnect()) };
}
