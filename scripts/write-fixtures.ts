// npm run fixtures
// Writes test/fixtures/format-N/ for the present format: the same runs on SQLite, Redis and Postgres, and what they read as.
// Once a format has been released, its folder must never be written again.

import crypto from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Queue, StoreWithLedger } from "pawl";
import { postgresStore, setupSql } from "pawl/postgres";
import { redisStore } from "pawl/redis";
import { sqliteStore } from "pawl/sqlite";
import { manualClock } from "pawl/testing";
import { FORMAT } from "../run/record.ts";
import { DUMPED_SCHEMA, dumpPostgres, dumpRedis, dumpSqlite } from "../test/format/dumps.ts";
import { type Name, openSpecimens, SPECIMENS, TENANT, WRITTEN_AT_MS } from "../test/format/specimens.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { startRedis, until } from "../test/support/redis.ts";

const APPROVED: Name[] = ["slowWrite", "unknownWrite", "finishedWrite", "slowStop"];

/** Salts and ids are counted out, so that a diff of the fixtures shows a change of format and nothing else. */
function countOutIds(): void {
  let count = 0;
  crypto.randomUUID = () => `${String(++count).padStart(8, "0")}-0000-4000-8000-000000000000`;
}

/** Gives what each run reads as, and the balance, one to a line. */
async function writeSpecimens(store: StoreWithLedger): Promise<string> {
  countOutIds();
  const clock = manualClock(WRITTEN_AT_MS);
  const here = openSpecimens(store, clock, true);
  const queued = openSpecimens(store, clock, true, { queue: { enqueue: async () => {} } as Partial<Queue> as Queue });
  await here.ledger.grant(TENANT, 1_000_000, { id: "opening" });
  const expected: Record<string, unknown> = {};

  for (const [name, [state]] of Object.entries(SPECIMENS) as [Name, readonly string[]][]) {
    const runId = await (name === "offered" ? queued : here).start(name);
    if (APPROVED.includes(name)) await here.harness.wait(runId).then(() => here.approve(runId));
    if (name === "cancelled") {
      await here.harness.wait(runId);
      // The second is late, and is logged as ignored.
      await here.harness.cancel(runId).then(() => here.harness.cancel(runId));
    }
    if (name === "slowStop") {
      await until("its child is writing", async () => here.stopped.has(name), 20_000);
      await here.harness.cancel(runId);
    }
    if (name === "parent") await here.harness.wait(runId);
    if (name === "compacted") await here.harness.wait(runId).then(() => here.harness.steer(runId, "Be brief."));
    const isStill = async (): Promise<boolean> => {
      const { record, lease } = (await store.load(runId))!;
      const hasStopped = name.startsWith("slow") ? here.stopped.has(name) : name === "offered" || !lease;
      return hasStopped && JSON.parse(record).state === state;
    };
    await until(`${name} is ${state}`, isStill, 20_000);
    if (name === "payloadsErased") await store.erase(runId, "payloads");
    expected[name] = await here.read(runId);
  }
  const entries = [...Object.entries(expected), ["balance", await here.ledger.balance(TENANT)]];
  return entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
}

const scratch = mkdtempSync(join(tmpdir(), "pawl-fixtures-"));
const [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
try {
  const path = join(scratch, "pawl.db");
  const files = {
    "sqlite.expected.jsonl": await writeSpecimens(sqliteStore(path)),
    "sqlite.sql": dumpSqlite(path),
    "redis.expected.jsonl": await writeSpecimens(redisStore(redis.url)),
    "redis.jsonl": await dumpRedis(redis.url, "pawl"),
    "postgres.expected.jsonl": await writeSpecimens(postgresStore(postgres.url, { schema: DUMPED_SCHEMA })),
    "postgres.sql": await dumpPostgres(postgres.url, setupSql({ schema: DUMPED_SCHEMA })),
  };
  const folder = new URL(`../test/fixtures/format-${FORMAT}/`, import.meta.url);
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(new URL(name, folder), text);
  console.log(`Wrote ${Object.keys(SPECIMENS).length} runs to test/fixtures/format-${FORMAT}/.`);
} finally {
  await Promise.all([redis.stop(), postgres.stop()]);
  rmSync(scratch, { recursive: true, force: true });
}
// The runs that were stopped in mid-flight never drain.
process.exit();
