// The lock's holder is in this process, so a store that waited in SQLite would never see it let go.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { createHarness, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { commitOf, T0, times, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import { hasResult } from "../../persistence/sqlite/failures.ts";
import { sqliteStore } from "../../persistence/sqlite/index.ts";
import { until } from "../support/redis.ts";

const seen = vi.hoisted(() => ({ refusals: 0, synchronous: "" }));

// The real driver, watched. Its prototype can't be spied on.
vi.mock("@photostructure/sqlite", async (original) => {
  const driver = await original<typeof import("@photostructure/sqlite")>();
  function watched(...args: ConstructorParameters<typeof driver.DatabaseSync>) {
    const database = new driver.DatabaseSync(...args);
    const exec = (sql: string) => {
      seen.synchronous = /synchronous = (\w+)/.exec(sql)?.[1] ?? seen.synchronous;
      try {
        driver.DatabaseSync.prototype.exec.call(database, sql);
      } catch (error) {
        seen.refusals += 1;
        throw error;
      }
    };
    return Object.defineProperty(database, "exec", { value: exec });
  }
  return { DatabaseSync: watched };
});

let dir: string;
let path: string;
beforeEach(() => {
  seen.refusals = 0;
  dir = mkdtempSync(join(tmpdir(), "pawl-sqlite-"));
  path = join(dir, "pawl.db");
});
afterEach(() => rmSync(dir, { recursive: true, force: true }));

/** Holds a transaction on the file until the store has run into it several times. */
async function holdLock(begin = "BEGIN IMMEDIATE"): Promise<void> {
  const own = new DatabaseSync(path);
  own.exec(`${begin}; CREATE TABLE orders (id)`);
  await until("the store has met the lock", async () => seen.refusals >= 5, 20_000);
  own.exec("COMMIT");
  own.close();
}

test("a run goes on after its tool has held a transaction on the store's file", async () => {
  const errors: unknown[] = [];
  const save = tool({ input: z.object({}), risk: "write", run: () => holdLock().then(() => "Saved") });
  const order = workflow({ id: "order", input: z.string(), prompt: String, tools: { save } });
  const harness = createHarness({
    workflows: [order],
    model: scriptedModel([reply.call("save", {}), "Done"]),
    store: sqliteStore(path),
    approver: () => "approve",
    onError: (error) => errors.push(error),
  });
  onTestFinished(() => harness.close());
  // It is the lease's renewal that meets the lock.
  expect(await harness.run(order, "Save it")).toMatchObject({ status: "accepted", receipts: [{ output: "Saved" }] });
  expect(errors).toEqual([]);
});

test("writes and the ledger wait for a lock in order, reads don't wait, and closing waits for them all", async () => {
  const store = sqliteStore(path);
  await write(store, "r", 1);
  const holding = holdLock();
  const commits = times(3, (at) => store.commit(commitOf("r", at + 2)));
  const grant = store.ledger.grant("acme", { id: "g", credits: 5, atMs: 0, detail: "" });
  expect((await store.load("r"))?.version).toBe(1);
  await Promise.all([holding, store.close()]);
  expect(await Promise.all([...commits, grant])).toEqual(["committed", "committed", "committed", "posted"]);
});

test.each([
  ["a write", "BEGIN IMMEDIATE"],
  ["a write that shuts out readers", "BEGIN EXCLUSIVE"],
])("a store opens on a file in the midst of %s, and is set up afterwards", async (_, begin) => {
  const holding = holdLock(begin);
  const store = sqliteStore(path);
  const [, missing] = await Promise.all([holding, store.load("other"), write(store, "r", 1)]);
  expect(missing).toBeUndefined();
  expect(new DatabaseSync(path).prepare("PRAGMA journal_mode").get()).toEqual({ journal_mode: "wal" });
});

test("a claim waits for the disk, so that a power cut can't offer begun work again, and a renewal doesn't", async () => {
  const store = sqliteStore(path);
  await write(store, "r", 1, { lease: { holder: "offer", untilMs: T0 } });
  await store.swapLease("r", "offer", { holder: "offer", untilMs: T0 + 1 });
  expect(seen.synchronous).toBe("NORMAL");
  await store.swapLease("r", "offer", { holder: "worker", untilMs: T0 + 1 });
  expect(seen.synchronous).toBe("FULL");
});

test.each(["all", "get", "run"] as const)("a lock is known for one, when the driver's `%s` meets it", (method) => {
  const [holder, other] = [new DatabaseSync(path), new DatabaseSync(path, { timeout: 0 })];
  onTestFinished(() => [holder, other].forEach((database) => database.close()));
  holder.exec("CREATE TABLE t (x)");
  const statement = other.prepare("SELECT x FROM t");
  holder.exec("BEGIN EXCLUSIVE");
  expect(() => statement[method]()).toThrow(expect.toSatisfy((error) => hasResult(error, "busy")));
});
