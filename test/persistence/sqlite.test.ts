import { fork, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { writeFullRun } from "../../integrations/testing/store-conformance/erasure.ts";
import {
  changeOf,
  commitOf,
  keyOf,
  T0,
  times,
  turnOf,
  write,
} from "../../integrations/testing/store-conformance/fixtures.ts";
import { memoryStore } from "../../persistence/memory/index.ts";
import { sqliteStore } from "../../persistence/sqlite/index.ts";
import { until } from "../support/redis.ts";

let dir: string;
let path: string;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "pawl-sqlite-"));
  path = join(dir, "pawl.db");
});
afterEach(() => rmSync(dir, { recursive: true, force: true }));

async function readyWriter(lastVersion: number, ...paths: string[]) {
  const child = fork(new URL("sqlite-writer.ts", import.meta.url), [String(lastVersion), ...paths], {
    execArgv: ["--import", "tsx"],
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout!.on("data", (data) => (output += data));
  const ended = Promise.all([once(child, "exit"), once(child.stdout!, "end")]);
  await once(child, "message");
  return { child, ended, won: () => output.split("\n").slice(0, -1).map(Number) };
}

/** Read by another process: closing a file would drop the locks that this process holds on it. */
const filesWith = (text: string) =>
  spawnSync("grep", ["-rlF", text, dir], { encoding: "utf8" }).stdout.split("\n").filter(Boolean);

const thrown = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

test("processes that create and write the same files at once win each version once", async () => {
  const paths = [path, ...times(15, (at) => join(dir, `${at}.db`))];
  const writers = await Promise.all(times(4, () => readyWriter(300, ...paths)));
  for (const { child } of writers) child.send("go");
  await Promise.all(writers.map(({ ended }) => ended));
  expect(writers.map(({ child }) => child.exitCode)).toEqual([0, 0, 0, 0]);
  expect(writers.flatMap(({ won }) => won()).sort((a, b) => a - b)).toEqual(times(300, (at) => at + 1));
});

test("kill -9 loses no acknowledged commit, tears none and leaves no lock", async () => {
  const { child, ended, won } = await readyWriter(1e9, path);
  child.stdout!.on("data", () => won().length > 50 && child.kill("SIGKILL"));
  child.send("go");
  await ended;
  const store = sqliteStore(path);
  const { version } = (await store.load("r"))!;
  expect(version).toBeGreaterThanOrEqual(won().at(-1)!);
  expect(await store.events("r", 0)).toHaveLength(version);
  expect(Object.keys(await store.payloads("r"))).toHaveLength(version);
  await write(store, "r", version + 1);
});

test("each connection sees what another has just written", async () => {
  const [one, other] = [sqliteStore(path), sqliteStore(path, { fsync: "durable" })];
  for (const version of [1, 2, 3, 4]) {
    await write(version % 2 ? one : other, "r", version, { durable: version === 4 });
    expect([(await one.load("r"))?.version, (await other.load("r"))?.version]).toEqual([version, version]);
  }
});

test("a write that fails is undone, and doesn't fail the others of its tick", async () => {
  const store = sqliteStore(path);
  const commits = [commitOf("a", 1), commitOf("bad", 1, { payloads: [["a", undefined]] }), commitOf("b", 1)];
  const outcomes = await Promise.allSettled(commits.map((commit) => store.commit(commit)));
  expect(outcomes.map((outcome) => outcome.value ?? outcome.reason.code)).toEqual([
    "committed",
    "invalid_argument",
    "committed",
  ]);
  expect([await store.load("bad"), await store.events("a", 0)]).toEqual([undefined, ["events 1"]]);
});

test("a lock held too long is store_unavailable, and the store works once it is let go", async () => {
  const store = sqliteStore(path, { busyTimeoutMs: 20 });
  const other = new DatabaseSync(path);
  other.exec("BEGIN IMMEDIATE");
  await expect(store.commit(commitOf("r", 1))).rejects.toEqual(thrown("store_unavailable", /write lock/));
  other.exec("ROLLBACK");
  await write(store, "r", 1);
});

test("closing stores the writes under way in the one file, and refuses more", async () => {
  const store = sqliteStore(path);
  const pending = store.commit(commitOf("r", 1));
  await store.close();
  expect(await pending).toBe("committed");
  await expect(store.load("r")).rejects.toEqual(thrown("store_closed", /closed/));
  copyFileSync(path, join(dir, "copy.db"));
  expect((await sqliteStore(join(dir, "copy.db")).load("r"))?.version).toBe(1);
});

test("an erased run leaves no row, and none of its text in the files", async () => {
  const store = sqliteStore(path);
  await writeFullRun(store, "r", T0);
  await store.note("r", {
    events: "",
    payloads: [
      ["c", "a private prompt ".repeat(999)],
      ["d", "a private prompt"],
    ],
    keep: true,
  });
  await store.erase("r", "run");
  expect(filesWith("private prompt")).toEqual([]);
  const database = new DatabaseSync(path);
  const tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
  expect(tables.filter(({ name }) => database.prepare(`SELECT 1 FROM ${name}`).all().length > 0)).toEqual([
    { name: "pawl_schema" },
  ]);
});

test("an erased thread leaves none of its heads and entries in the files", async () => {
  const threads = sqliteStore(path).threads!;
  await threads.commit(changeOf("a", 1, { head: "private words", entries: ["private words ".repeat(999)] }));
  await threads.commit(changeOf("a", 2, { head: "private words again", entries: ["private words"] }));
  expect(filesWith("private words")).not.toEqual([]);
  await threads.erase(keyOf("a"), "v2");
  expect([filesWith("private words"), filesWith(keyOf("a"))]).toEqual([[], []]);
});

test("a thread's change is undone with the commit that fails after it", async () => {
  const store = sqliteStore(path);
  const bad = commitOf(turnOf("a", 1), 1, { thread: changeOf("a", 1), payloads: [["a", undefined]] });
  await expect(store.commit(bad)).rejects.toMatchObject({ code: "invalid_argument" });
  expect(await store.threads!.load(keyOf("a"), 0)).toBeUndefined();
});

test("text that was erased under a reader leaves the log once the reader is done", async () => {
  const store = sqliteStore(path);
  await write(store, "r", 1, { payloads: [["a", "a private prompt"]], listing: { status: "accepted", endedAtMs: T0 } });
  const reader = new DatabaseSync(path);
  reader.exec("BEGIN; SELECT * FROM pawl_runs");
  await store.erase("r", "payloads");
  expect(filesWith("private prompt")).not.toEqual([]);
  reader.exec("COMMIT");
  await until("the log is emptied", async () => filesWith("private prompt").length === 0);
});

test("the driver's SQLite has the fix for the WAL-reset bug, which can lose commits", () => {
  const { version } = new DatabaseSync(":memory:").prepare("SELECT sqlite_version() AS version").get();
  expect(version.localeCompare("3.51.3", "en", { numeric: true })).toBeGreaterThanOrEqual(0);
});

test("the files that 0.1.0 left when it was killed open as they are, with the commits in their log", async () => {
  // Written through SQLite 3.45.1. The first commit and the grant were checkpointed, and the rest is only in the log.
  for (const name of ["pawl.db", "pawl.db-wal", "pawl.db-shm"]) {
    const packed = readFileSync(new URL(`../fixtures/sqlite-3.45/${name}.gz`, import.meta.url));
    writeFileSync(join(dir, name), gunzipSync(packed));
  }
  const store = sqliteStore(path);
  expect(await store.events("checkpointed", 0)).toEqual(["events 1", "events 2"]);
  expect(await store.payloads("checkpointed")).toEqual({ a: "Grüße 😀" });
  expect((await store.load("logged"))?.record).toBe("nul \0 and half \ud83d");
  expect(await store.ledger.balance("acme", 3)).toMatchObject({ available: Number.MAX_SAFE_INTEGER - 17, held: 7 });
  await write(store, "logged", 2);
  expect(new DatabaseSync(path).prepare("PRAGMA integrity_check").all()).toEqual([{ integrity_check: "ok" }]);
});

/** A file of schema 1, with a run in every state. */
function firstReleaseFile(file: string) {
  const database = new DatabaseSync(file);
  const dump = readFileSync(new URL("../fixtures/format-1/sqlite.sql", import.meta.url), "utf8");
  database.exec(`PRAGMA journal_mode = WAL; BEGIN; ${dump} COMMIT`);
  return database;
}

const layoutOf = (file: string) =>
  ["SELECT name, sql FROM sqlite_schema ORDER BY name", "SELECT * FROM pawl_schema"].map((sql) =>
    new DatabaseSync(file).prepare(sql).all(),
  );

test("a file of 0.1.0 gains threads, keeps its runs, and is then laid out as a new one is", async () => {
  const runs = () => old.prepare("SELECT * FROM pawl_runs").all();
  const old = firstReleaseFile(path);
  const before = runs();
  const store = sqliteStore(path);
  expect([before.length > 0, runs()]).toEqual([true, before]);
  await write(store, turnOf("a", 1), 1, { thread: changeOf("a", 1) });
  expect(await store.threads!.load(keyOf("a"), 0)).toMatchObject({ entries: ["entry 1"] });
  await sqliteStore(join(dir, "new.db")).close();
  expect(layoutOf(path)).toEqual(layoutOf(join(dir, "new.db")));
});

test("processes that upgrade the same files at once all go on", async () => {
  const paths = [path, ...times(15, (at) => join(dir, `${at}.db`))];
  for (const each of paths) firstReleaseFile(each);
  const writers = await Promise.all(times(4, () => readyWriter(20, ...paths)));
  for (const { child } of writers) child.send("go");
  await Promise.all(writers.map(({ ended }) => ended));
  expect(writers.map(({ child }) => child.exitCode)).toEqual([0, 0, 0, 0]);
  for (const each of paths) expect(layoutOf(each)[1]).toEqual([{ version: 2 }]);
});

test("an upgrade that meets a lock is made by the first call after it", async () => {
  const old = firstReleaseFile(path);
  old.exec("BEGIN IMMEDIATE");
  const [one, other] = [sqliteStore(path), sqliteStore(path)];
  old.exec("COMMIT");
  expect(await one.threads!.commit(changeOf("a", 1))).toBe("committed");
  expect(await other.threads!.load(keyOf("a"), 0)).toMatchObject({ version: "v1" });
});

test("an upgrade that fails midway leaves the file as it was", () => {
  firstReleaseFile(path).exec("CREATE TABLE pawl_thread_entries (mine)");
  const before = layoutOf(path);
  expect(() => sqliteStore(path)).toThrow(thrown("store_unavailable", /pawl_thread_entries already exists/));
  expect(layoutOf(path)).toEqual(before);
});

test("a file from a newer version is refused, and left unchanged", async () => {
  await sqliteStore(path).close();
  new DatabaseSync(path).exec("UPDATE pawl_schema SET version = 99; PRAGMA wal_checkpoint(TRUNCATE)");
  const before = readFileSync(path);
  expect(() => sqliteStore(path)).toThrow(thrown("format_too_new", /version 99.*Upgrade Pawl/));
  expect(readFileSync(path).equals(before)).toBe(true);
});

test("a file that holds other tables can hold runs too", async () => {
  const database = new DatabaseSync(path);
  database.exec("CREATE TABLE runs (name); INSERT INTO runs VALUES ('mine'); PRAGMA user_version = 7");
  await write(sqliteStore(path), "r", 1);
  expect(database.prepare("SELECT * FROM runs, pragma_user_version").all()).toEqual([
    { name: "mine", user_version: 7 },
  ]);
});

test("a bad path or file is named, with the cause", () => {
  writeFileSync(path, "name,amount\nacme,12\n".repeat(50));
  expect(() => sqliteStore(path)).toThrow(thrown("store_unavailable", /pawl\.db: it is not a SQLite database/));
  expect(readFileSync(path, "utf8")).toBe("name,amount\nacme,12\n".repeat(50));
  expect(() => sqliteStore(join(dir, "absent", "pawl.db"))).toThrow(thrown("store_unavailable", /no folder .*absent/));
  expect(() => sqliteStore(dir)).toThrow(thrown("store_unavailable", /is a folder/));
  expect(() => sqliteStore(":memory:")).toThrow(thrown("invalid_argument", /memoryStore/));
  for (const bad of ["", undefined, "file:pawl.db", "sqlite://127.0.0.1"]) {
    expect(() => sqliteStore(bad)).toThrow(thrown("invalid_argument", /path of a local file/));
  }
  expect(() => sqliteStore(path, { fsync: false })).toThrow(thrown("invalid_argument", /fsync/));
});

test("the memory and SQLite stores need no timer", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "setInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  for (const store of [memoryStore(), sqliteStore(path)]) {
    await writeFullRun(store, "r", T0);
    expect(await store.erase("r", "run")).toBe("erased");
  }
});
