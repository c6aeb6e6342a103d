// A store's whole contents as text, with one row or one field to a line, and the way back. None of it uses Pawl.

import { DatabaseSync } from "@photostructure/sqlite";
import { Redis } from "ioredis";
import pg from "pg";

const sqlOf = (value: unknown): string =>
  typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : value === null ? "NULL" : `${value as number}`;

export function dumpSqlite(path: string): string {
  const database = new DatabaseSync(path, { returnArrays: true });
  const rowsOf = (sql: string) => database.prepare(sql).all() as unknown[][];
  const schema = rowsOf("SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid") as string[][];
  const inserts = schema
    .filter(([type]) => type === "table")
    .flatMap(([, name]) =>
      rowsOf(`SELECT * FROM ${name}`).map((row) => `INSERT INTO ${name} VALUES (${row.map(sqlOf).join(", ")})`),
    );
  database.close();
  return [...schema.map(([, , sql]) => sql), ...inserts].map((statement) => `${statement};\n`).join("");
}

export function restoreSqlite(path: string, dump: string): void {
  const database = new DatabaseSync(path);
  database.exec(`BEGIN;\n${dump}COMMIT;`);
  database.close();
}

const pairsOf = (flat: string[]): string[][] => flat.flatMap((first, at) => (at % 2 ? [] : [[first, flat[at + 1]!]]));

/** For each type of key, the commands that would make it again, less the key. */
const COMMANDS: Record<string, (client: Redis, key: string) => Promise<string[][]>> = {
  hash: async (client, key) =>
    Object.entries(await client.hgetall(key))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map((pair) => ["HSET", ...pair]),
  list: async (client, key) => (await client.lrange(key, 0, -1)).map((item) => ["RPUSH", item]),
  zset: async (client, key) =>
    pairsOf((await client.call("ZRANGE", key, 0, -1, "WITHSCORES")) as string[]).map(([member, score]) => [
      "ZADD",
      score!,
      member!,
    ]),
};

/** One command to a line, as a JSON list. Keys lose their prefix. */
export async function dumpRedis(url: string, prefix: string): Promise<string> {
  const client = new Redis(url, { protocol: 2 });
  const lines: string[] = [];
  for (const key of (await client.keys(`${prefix}:*`)).sort()) {
    for (const [command, ...args] of await COMMANDS[await client.type(key)]!(client, key))
      lines.push(`${JSON.stringify([command, key.slice(prefix.length + 1), ...args])}\n`);
  }
  client.disconnect();
  return lines.join("");
}

export async function restoreRedis(url: string, prefix: string, dump: string): Promise<void> {
  const client = new Redis(url);
  const commands: string[][] = dump.split("\n").flatMap((line) => (line.trim() ? [JSON.parse(line)] : []));
  await Promise.all(commands.map(([command, key, ...args]) => client.call(command!, `${prefix}:${key}`, ...args)));
  client.disconnect();
}

/** The schema that a dump of Postgres is made from. Restoring it puts another name in its place. */
export const DUMPED_SCHEMA = "dumped_schema";

async function onPostgres<T>(url: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = new pg.Client(url);
  await client.connect();
  return work(client).finally(() => client.end());
}

/** `setup` is the SQL that made the schema. The rows and the counters follow it. */
export function dumpPostgres(url: string, setup: string): Promise<string> {
  return onPostgres(url, async (client) => {
    const rowsOf = async (text: string) => (await client.query<string[]>({ text, rowMode: "array" })).rows;
    const here = `WHERE schemaname = '${DUMPED_SCHEMA}'`;
    const statements: string[] = [];
    for (const [name] of await rowsOf(
      `SELECT tablename FROM pg_tables ${here} AND tablename <> 'pawl_versions' ORDER BY 1`,
    )) {
      const table = `${DUMPED_SCHEMA}.${name}`;
      for (const [row] of await rowsOf(`SELECT stored::text FROM ${table} AS stored ORDER BY stored`))
        statements.push(`INSERT INTO ${table} OVERRIDING SYSTEM VALUE SELECT (${sqlOf(row)}::${table}).*`);
    }
    for (const [name, last] of await rowsOf(`SELECT sequencename, last_value FROM pg_sequences ${here} ORDER BY 1`))
      statements.push(`SELECT setval('${DUMPED_SCHEMA}.${name}', ${last})`);
    return setup + statements.map((statement) => `${statement};\n`).join("");
  });
}

export async function restorePostgres(url: string, schema: string, dump: string): Promise<void> {
  await onPostgres(url, (client) => client.query(dump.replaceAll(DUMPED_SCHEMA, schema)));
}
