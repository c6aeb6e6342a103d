import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { postgresStore, setupSql } from "pawl/postgres";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { sha256 } from "../../../base/digest.ts";
import {
  changeOf,
  commitOf,
  requestOf,
  T0,
  times,
  turnOf,
  write,
} from "../../../integrations/testing/store-conformance/fixtures.ts";
import { storeConformance } from "../../../integrations/testing/store-conformance/index.ts";
import { keyOf } from "../../../persistence/postgres/values.ts";
import { forTest } from "../../persistence/redis-setup.ts";
import { startPgbouncer, startPostgres } from "../../support/postgres.ts";
import { freshPrefix } from "../../support/store-description.ts";
import { poolOn, storeOn, useServer } from "./setup.ts";

const server = useServer();
const CLI = fileURLToPath(new URL("../../../cli/main.ts", import.meta.url));

const refusal = (code: string, words: string) => ({ code, message: expect.stringContaining(words) });

async function roleWithoutRights(): Promise<{ role: string; url: string }> {
  const role = freshPrefix();
  await server.query(`CREATE ROLE ${role} LOGIN`);
  return { role, url: server.url.replace("pawl@", `${role}@`) };
}

describe("setting up", () => {
  test.each(["directly", "through pgbouncer", "at the strictest isolation"])(
    "20 stores set up one schema at once, %s",
    async (how) => {
      const { url } = how === "through pgbouncer" ? await forTest(startPgbouncer(server)) : server;
      const options = how.includes("isolation") ? "-c default_transaction_isolation=serializable" : undefined;
      const schema = freshPrefix();
      const stores = times(20, () => storeOn(poolOn(url, { options }), { schema }));
      await Promise.all(stores.map((store, at) => write(store, `r${at}`, 1)));
      expect(await stores[0]!.list({}, { limit: 99 })).toHaveLength(20);
    },
  );

  test("a role that may create nothing is told what to run, and works once that has been run", async () => {
    const [{ role, url }, schema] = [await roleWithoutRights(), "Locked-Down"];
    const store = storeOn(url, { schema });
    await expect(store.verify()).rejects.toMatchObject(refusal("store_unavailable", `pawl sql --schema ${schema}`));

    const printed = execFileSync(process.execPath, ["--import", "tsx", CLI, "sql", "--schema", schema], {
      encoding: "utf8",
    });
    await server.query(printed);
    await server.query(printed);
    await expect(store.verify()).rejects.toMatchObject(refusal("store_unavailable", "USAGE on the schema"));
    await server.query(`GRANT USAGE ON SCHEMA "${schema}" TO ${role};
      GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA "${schema}" TO ${role}`);
    await expect(store.verify()).rejects.toMatchObject(refusal("store_unavailable", "DELETE"));
    await server.query(`GRANT DELETE ON ALL TABLES IN SCHEMA "${schema}" TO ${role};
      REVOKE EXECUTE ON FUNCTION "${schema}".pawl_post FROM PUBLIC`);
    await expect(store.verify()).rejects.toMatchObject(refusal("store_unavailable", "EXECUTE"));
    await server.query(`GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA "${schema}" TO ${role}`);
    await store.verify();
    await write(store, turnOf("t", 1), 1, { thread: changeOf("t", 1), opened: [requestOf("q")] });
    expect(await store.ledger.grant("a", { id: "g", credits: 1, atMs: T0, detail: "" })).toBe("posted");
  });

  test("a role that only owns its schema sets that up itself", async () => {
    const { role, url } = await roleWithoutRights();
    await server.query(`CREATE SCHEMA AUTHORIZATION ${role}`);
    await write(storeOn(url, { schema: role }), "r", 1);
  });

  test("nothing in the schema has a name that could hide one of the app's", async () => {
    await storeOn(server.url, { schema: "named" }).verify();
    const found = await server.query(`SELECT relname AS name FROM pg_class WHERE relnamespace = 'named'::regnamespace
      UNION SELECT proname FROM pg_proc WHERE pronamespace = 'named'::regnamespace`);
    expect(found).toContainEqual({ name: "pawl_accounts" });
    expect(found.filter(({ name }) => !name.startsWith("pawl_"))).toEqual([]);
  });

  test("a schema that has a table of the same name is left as it was", async () => {
    await server.query("CREATE SCHEMA shop; CREATE TABLE shop.pawl_events (id integer)");
    await expect(storeOn(server.url, { schema: "shop" }).verify()).rejects.toMatchObject(
      refusal("invalid_argument", "a schema of its own"),
    );
    expect(await server.query("SELECT tablename FROM pg_tables WHERE schemaname = 'shop'")).toEqual([
      { tablename: "pawl_events" },
    ]);
  });

  test("a schema from a newer version is refused", async () => {
    await server.query(`${setupSql({ schema: "newer" })} INSERT INTO newer.pawl_versions VALUES (99)`);
    await expect(storeOn(server.url, { schema: "newer" }).load("r")).rejects.toMatchObject(
      refusal("format_too_new", "version 99"),
    );
  });
});

describe("a server that is not fit", () => {
  test("without fsync, unless the loss is accepted", async () => {
    const { url } = await forTest(startPostgres({ fsync: "off" }));
    await expect(write(storeOn(url), "r", 1)).rejects.toMatchObject(refusal("store_unsafe", "fsync = on"));
    expect(await storeOn(url, { allowDataLoss: true }).verify()).toContain("run twice");
  });

  test("a database that can't hold all text, one that is missing, and a session that can't write", async () => {
    await server.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    const verify = (ending: string) => storeOn(server.url.replace(/postgres$/, ending)).verify();
    await expect(verify("latin")).rejects.toMatchObject(refusal("store_unsafe", "LATIN1"));
    await expect(verify("nowhere")).rejects.toMatchObject(refusal("store_unavailable", "the database in its URL"));
    await expect(verify("postgres?options=-c default_transaction_read_only=on")).rejects.toMatchObject(
      refusal("store_unavailable", "replica"),
    );
  });

  test("one that does not answer in time", async () => {
    const store = storeOn(server.url, { schema: "held", timeoutMs: 2_000 });
    await write(store, "r", 1);
    const locker = await poolOn(server.url).connect();
    await locker.query("BEGIN; SELECT FROM held.pawl_runs FOR UPDATE");
    await expect(store.commit(commitOf("r", 2))).rejects.toMatchObject(refusal("store_unavailable", "timeout"));
    await locker.query("ROLLBACK").finally(() => locker.release());
    await write(store, "r", 2);
    expect(await store.events("r", 0)).toEqual(["events 1", "events 2"]);
  });

  test("reads of a locked table take no more connections each time that they are tried", async () => {
    await storeOn(server.url, { schema: "locked" }).verify();
    const store = storeOn(server.url, { schema: "locked", timeoutMs: 1_500 });
    await store.verify();
    const locker = await poolOn(server.url).connect();
    await locker.query("BEGIN; LOCK locked.pawl_runs");
    for (let round = 0; round < 3; round++) await Promise.allSettled(times(10, () => store.load("r")));
    const waiting = await server.query("SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
    await store.close();
    await locker.query("ROLLBACK").finally(() => locker.release());
    expect(waiting).toHaveLength(10);
  });
});

describe("the user's own pool", () => {
  test("a commit is one statement, with its payloads, its request and its thread", async () => {
    const pool = poolOn(server.url);
    const store = storeOn(pool);
    await store.verify();
    const [query, runId] = [vi.spyOn(pg.Client.prototype, "query"), turnOf("t", 1)];
    await write(store, runId, 1, {
      durable: true,
      payloads: [["p", "text"]],
      opened: [requestOf("q")],
      thread: changeOf("t", 1),
    });
    expect(query).toHaveBeenCalledOnce();
    query.mockRestore();
    expect([await store.payloads(runId), (await store.inbox({}, { limit: 9 })).length]).toEqual([{ p: "text" }, 1]);
  });

  test("it stays open, and closing the store lets the writes in its queue finish", async () => {
    const pool = poolOn(server.url, { max: 1 });
    const [borrowing, owning] = [storeOn(pool), storeOn(server.url)];
    const writes = [borrowing, owning].flatMap((store) => times(30, (at) => write(store, `r${at}`, 1)));
    await Promise.all([borrowing.close(), owning.close(), ...writes]);
    await expect(borrowing.load("r0")).rejects.toMatchObject(refusal("store_closed", "closed"));
    expect([(await pool.query("SELECT 1 AS one")).rows, pool.listenerCount("error")]).toEqual([[{ one: 1 }], 0]);
  });

  describe("with parsers, an isolation level and a search path of its own", () => {
    const open = () => {
      const types = { getTypeParser: () => () => "parsed" } as any;
      return storeOn(
        poolOn(server.url, { types, options: "-c default_transaction_isolation=serializable -c search_path=nowhere" }),
      );
    };
    for (const { name, run } of storeConformance(open)) test(name, run);
  });
});

describe("commits that are made together", () => {
  const outcomesOf = (commits: Promise<string>[]) => Promise.all(commits.map((one) => one.catch(({ code }) => code)));

  test("share a statement, and each gets its own answer", async () => {
    const store = storeOn(server.url);
    await write(store, "old", 1);
    const query = vi.spyOn(pg.Client.prototype, "query");
    onTestFinished(() => query.mockRestore());
    const commits = [commitOf("new", 1), commitOf("absent", 2), commitOf("old", 2), commitOf("old", 2, { id: "b" })];
    const answers = await outcomesOf(commits.map((commit) => store.commit(commit)));
    expect(answers).toEqual(["committed", "missing", "committed", "conflict"]);
    expect(query).toHaveBeenCalledOnce();
  });

  test("one that the server refuses fails alone", async () => {
    const store = storeOn(server.url, { schema: "picky" });
    await store.verify();
    await server.query("ALTER TABLE picky.pawl_runs ADD CHECK (run_id <> 'b')");
    const answers = await outcomesOf(["a", "b", "c"].map((runId) => store.commit(commitOf(runId, 1))));
    expect(answers).toEqual(["committed", "invalid_argument", "committed"]);
    expect(await store.events("a", 0)).toEqual(["events 1"]);
  });

  test.each(["runs", "threads"])("one that waits for a lock in %s holds up no other", async (table) => {
    const [schema, runId] = [freshPrefix(), turnOf("t", 1)];
    const store = storeOn(server.url, { schema });
    await write(store, runId, 1, { thread: changeOf("t", 1) });
    const locker = await poolOn(server.url).connect();
    await locker.query(`BEGIN; SELECT FROM "${schema}".pawl_${table} FOR UPDATE`);
    const held = write(store, runId, 2, { thread: changeOf("t", 2) });
    await write(store, "free", 1).finally(() => locker.query("ROLLBACK").finally(() => locker.release()));
    await held;
  });
});

test("names that are too long for an index are kept apart, and come back whole", async () => {
  const [store, long] = [storeOn(server.url), times(100, (at) => sha256(String(at))).join("")];
  const names = [long, `${long}a`, keyOf(long)];
  for (const [at, name] of names.entries()) {
    const listing = { tenant: name, workflow: name, actor: name };
    await write(store, turnOf(name, at), 1, {
      listing,
      opened: [requestOf("q", name)],
      thread: changeOf(name, 1, { listing }),
    });
    await store.ledger.grant(name, { id: name, credits: at, atMs: T0, detail: "" });
  }
  for (const [at, name] of names.entries()) {
    const [filter, page] = [{ tenant: name, workflow: name, actor: name }, { limit: 9 }];
    expect(await store.list(filter, page)).toMatchObject([filter]);
    expect(await store.inbox({ tenant: name, audiences: [name] }, page)).toMatchObject([{ audience: name }]);
    expect(await store.threads!.list(filter, page)).toHaveLength(1);
    expect(await store.ledger.rows(name, T0, 9, Infinity)).toMatchObject([{ id: name, credits: at }]);
  }
});

test("a write beyond 250 MB is refused, and nothing is written", async () => {
  const [store, text] = [storeOn(server.url), "x".repeat(30 * 2 ** 20)];
  const payloads = times(9, (at): [string, string] => [`p${at}`, text]);
  await expect(store.commit(commitOf("r", 1, { payloads }))).rejects.toMatchObject(refusal("limit_exceeded", "250 MB"));
  expect(await store.load("r")).toBeUndefined();
});

test.each<[unknown, object, string]>([
  [undefined, {}, "environment variable"],
  ["host=db password=hunter2", {}, "postgres://"],
  ["postgres://app:hunter2#@127.0.0.1:port/db", {}, "percent-encode"],
  [new pg.Client(), {}, "A single Client"],
  ["postgres://127.0.0.1/db", { schema: 'a"; DROP' }, "`schema`"],
  ["postgres://127.0.0.1/db", { prefix: "a" }, "no option `prefix`"],
])("what can't work is refused at once: %#", (target, options, words) => {
  const open = () => onTestFinished(postgresStore(target as string, options).close);
  expect(open).toThrow(words);
  expect(open).not.toThrow("hunter2");
});

test("a connection that the server ends in the very packet that opens it does not end the process", async () => {
  const pool = poolOn(server.url);
  const store = storeOn(pool);
  const listeners: number[] = [];
  // A tick comes before whoever awaits the connection. Without a listener by then, an error would be thrown.
  pool.on("connect", (client) => process.nextTick(() => listeners.push(client.listenerCount("error"))));
  await store.verify();
  expect(new Set(listeners)).toEqual(new Set([1]));
});
