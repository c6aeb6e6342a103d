// What the conformance suite can't see from one connection: other connections, and what outlasts a crash.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { T0, times } from "../../integrations/testing/store-conformance/fixtures.ts";
import type { LedgerStore } from "../../persistence/ports/ledger.ts";
import { Connection } from "../../persistence/sqlite/connection.ts";
import { sqliteStore } from "../../persistence/sqlite/index.ts";
import { eachSharedStore } from "../support/stores.ts";
import { serverWith, storeOn } from "./redis-setup.ts";

const share = (id: string) => ({ id, credits: 10, atMs: T0, detail: "" });

const WRITES: Record<string, (ledger: LedgerStore) => Promise<unknown>> = {
  reserve: (ledger) => ledger.reserve!("cap", share("a"), 10),
  settle: (ledger) => ledger.settle!("cap", share("a")),
};

eachSharedStore(
  ({ fresh, open }) => {
    test("connections that race share one limit, and what they took is there once they have closed", async () => {
      const where = fresh();
      const stores = times(4, () => open(where));
      const answers = await Promise.all(times(40, (at) => stores[at % 4]!.ledger.reserve!("cap", share(`r${at}`), 55)));
      expect(answers.filter(Boolean)).toHaveLength(5);
      await Promise.all(stores.map((store) => store.close()));
      expect((await open(where).ledger.balance("cap", T0)).held).toBe(50);
    });
  },
  ["sqlite", "redis", "cluster"],
);

test.each(Object.keys(WRITES))("%s waits for the disk of a Redis that would not by itself", async (method) => {
  const server = await serverWith("--appendfsync", "everysec");
  const { ledger } = storeOn(server.url);
  await ledger.hold("credits", share("a"), T0);
  await server.call("CONFIG", "RESETSTAT");
  await WRITES[method]!(ledger);
  expect(await server.call("INFO", "commandstats")).toContain("cmdstat_waitaof");
  await server.restart();
  expect((await ledger.balance("cap", T0)).held).toBe(10);
});

test.each(Object.keys(WRITES))("%s waits for the disk where SQLite's ordinary writes don't", async (method) => {
  const folder = mkdtempSync(join(tmpdir(), "pawl-reservations-"));
  const store = sqliteStore(join(folder, "pawl.db"), { fsync: "durable" });
  const write = vi.spyOn(Connection.prototype, "write");
  onTestFinished(async () => {
    write.mockRestore();
    await store.close();
    rmSync(folder, { recursive: true });
  });
  await store.ledger.hold("credits", share("a"), T0);
  await WRITES[method]!(store.ledger);
  expect(write.mock.calls.map(([fsync]) => fsync)).toEqual([false, true]);
});
