// Gives each contestant a store of its own, and weighs what is in it from outside.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { Redis } from "ioredis";
import { startRedis } from "../../test/support/redis.ts";
import type { Entry } from "../entries.ts";
import { type Postgres, startPostgres } from "./postgres.ts";

export interface Weight {
  /** Keys and values, or the values in every row. */
  dataBytes: number;
  /** What the store spends on them: Redis's memory, or a database's pages. */
  spaceBytes: number;
}

export interface Site {
  address: string;
  weigh?(): Promise<Weight>;
  /** For Redis, which would otherwise hold gigabytes. */
  empty?(): Promise<unknown>;
  /** Redis's own counts since it started. The commands include those that scripts run. */
  totals?(): Promise<{ commands: number; storeCpuMs: number }>;
}

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

const READS: Record<string, (string | number)[]> = {
  string: ["GET"],
  hash: ["HGETALL"],
  set: ["SMEMBERS"],
  list: ["LRANGE", 0, -1],
  zset: ["ZRANGE", 0, -1, "WITHSCORES"],
};

async function weighRedis(redis: Redis): Promise<Weight> {
  const weight = { dataBytes: 0, spaceBytes: 0 };
  for (const key of await redis.keys("*")) {
    const [command, ...range] = READS[await redis.type(key)]!;
    const values = [await redis.callBuffer(command as string, key, ...range)].flat(2) as Buffer[];
    weight.dataBytes += Buffer.byteLength(key) + sum(values.map((value) => value.length));
    weight.spaceBytes += (await redis.call("MEMORY", "USAGE", key, "SAMPLES", 0)) as number;
  }
  return weight;
}

async function totalsOf(redis: Redis) {
  const info = await redis.info();
  const field = (name: string) => Number(new RegExp(`^${name}:(.+)`, "m").exec(info)![1]);
  const storeCpuMs = 1_000 * (field("used_cpu_sys") + field("used_cpu_user"));
  return { commands: field("total_commands_processed"), storeCpuMs };
}

async function weighSqlite(path: string): Promise<Weight> {
  const db = new DatabaseSync(path, { returnArrays: true });
  const rows = (sql: string) => db.prepare(sql).all() as (string | number)[][];
  const number = (sql: string) => Number(rows(sql)[0]![0]);
  const columns = rows(
    "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'",
  );
  const weight = {
    dataBytes: sum(
      columns.map(([table, name]) => number(`SELECT total(length(CAST("${name}" AS BLOB))) FROM "${table}"`)),
    ),
    spaceBytes: (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number("PRAGMA page_size"),
  };
  db.close();
  return weight;
}

async function weighPostgres({ query }: Postgres, database: string): Promise<Weight> {
  const columns = await query(
    `SELECT relid::regclass AS relation, quote_ident(attname) || CASE WHEN atttypid = 'bytea'::regtype THEN '' ELSE '::text' END AS value
     FROM pg_stat_user_tables JOIN pg_attribute ON attrelid = relid WHERE attnum > 0 AND NOT attisdropped`,
    database,
  );
  const data = columns.map(
    ({ relation, value }) => `(SELECT coalesce(sum(octet_length(${value})), 0) FROM ${relation})`,
  );
  const [row] = await query(
    `SELECT ${data.join(" + ")} AS data, sum(pg_total_relation_size(relid)) AS space FROM pg_stat_user_tables`,
    database,
  );
  return { dataBytes: Number(row!.data), spaceBytes: Number(row!.space) };
}

export function createSites() {
  const dir = mkdtempSync(join(tmpdir(), "pawl-bench-"));
  const stops: (() => unknown)[] = [() => rmSync(dir, { recursive: true, force: true })];
  let postgres: Postgres | undefined;

  async function redisSite(fsync: boolean): Promise<Site> {
    // A rewrite of the log would fork in one contestant's round and run on into the next one's.
    const server = await startRedis({ args: fsync ? ["--auto-aof-rewrite-percentage", "0"] : ["--appendonly", "no"] });
    const redis = new Redis(server.url, { protocol: 2, retryStrategy: null });
    stops.push(server.stop, () => redis.disconnect());
    return {
      address: server.url,
      weigh: () => weighRedis(redis),
      empty: () => redis.flushall("SYNC"),
      totals: () => totalsOf(redis),
    };
  }

  async function postgresSite(database: string, fsync: boolean): Promise<Site> {
    if (!postgres) stops.push((postgres = await startPostgres()).stop);
    await postgres.query(`CREATE DATABASE ${database}`);
    await postgres.query(`ALTER DATABASE ${database} SET synchronous_commit = ${fsync ? "on" : "off"}`);
    return { address: postgres.urlOf(database), weigh: () => weighPostgres(postgres!, database) };
  }

  return {
    async open({ id, store, fsync }: Entry): Promise<Site> {
      if (store === "memory") return { address: "" };
      if (store === "redis") return redisSite(fsync);
      if (store === "postgres") return postgresSite(id.replaceAll("-", "_"), fsync);
      const address = join(dir, `${id}.db`);
      return { address, weigh: () => weighSqlite(address) };
    },
    async stop() {
      for (const stop of stops.splice(0).toReversed()) await stop();
    },
  };
}
