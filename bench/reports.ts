// npx tsx --tsconfig bench/tsconfig.json bench/reports.ts [--runs 50000]
// What the operator's reports and searches cost in a store of finished runs, each with one model call.

import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Commit, createHarness, type Harness, memoryStore, type Store, workflow } from "pawl";
import { redisStore } from "pawl/redis";
import { sqliteStore } from "pawl/sqlite";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";
import { correlationOf } from "../run/stored/correlation.ts";
import { startRedis } from "../test/support/redis.ts";

const WRITTEN_AT_ONCE = 500;
const runs = Number(parseArgs({ options: { runs: { type: "string", default: "50000" } } }).values.runs);

const plain = workflow({ id: "plain", input: z.string(), prompt: (text) => text });

function harnessOn(store: Store): Harness {
  return createHarness({ workflows: [plain], model: scriptedModel(() => "A short answer.", { record: false }), store });
}

/** Copies of one real run, each with its own id and correlation id. */
async function fill(store: Store): Promise<void> {
  const [commits, scratch]: [Commit[], Store] = [[], memoryStore()];
  const watched: Store = { ...scratch, commit: (commit) => (commits.push(commit), scratch.commit(commit)) };
  const { runId } = await harnessOn(watched).run(plain, "A question.", { tenant: "TENANT", correlationId: "TICKET" });
  const template = JSON.stringify(commits.map((commit) => ({ ...commit, lease: null })));
  async function copy(number: number): Promise<void> {
    const text = template
      .replaceAll(runId, `run_${crypto.randomUUID().replaceAll("-", "").slice(0, 28)}`)
      .replaceAll("TENANT", `tenant-${number % 100}`)
      .replaceAll("TICKET", `ticket-${number}`);
    const correlation = correlationOf(`ticket-${number}`);
    for (const commit of JSON.parse(text) as Commit[]) await store.commit({ ...commit, correlation });
  }
  for (let first = 0; first < runs; first += WRITTEN_AT_ONCE)
    await Promise.all(Array.from({ length: Math.min(WRITTEN_AT_ONCE, runs - first) }, (_, at) => copy(first + at)));
}

async function measure(name: string, store: Store): Promise<void> {
  await fill(store);
  const harness = harnessOn(store);
  const calls = {
    "usage, every run in the span": () => harness.usage({ by: ["model", "tenant", "day"] }),
    "usage, one tenant of 100": () => harness.usage({ tenant: "tenant-7" }),
    "usage, every run ended before the span": () => harness.usage({ since: new Date() }),
    "the first search by correlation id": () => harness.runs.list({ correlationId: "ticket-1" }),
    "a later search": () => harness.runs.list({ correlationId: "ticket-2" }),
  };
  for (const [what, call] of Object.entries(calls)) {
    const [startedAtMs, cpu] = [performance.now(), process.cpuUsage()];
    const answer = await call();
    const { user, system } = process.cpuUsage(cpu);
    const found = Array.isArray(answer) ? `${answer.length} found` : `${answer.total.modelCalls} calls`;
    const times = `${Math.round(performance.now() - startedAtMs)} ms, ${Math.round((user + system) / 1_000)} ms of CPU`;
    console.log(`${name}: ${what}: ${times} (${found})`);
  }
  await harness.close();
}

const folder = mkdtempSync(join(tmpdir(), "pawl-reports-"));
const redis = await startRedis();
try {
  await measure("SQLite", sqliteStore(join(folder, "pawl.db"), { fsync: "durable" }));
  await measure("Redis", redisStore(redis.url, { allowDataLoss: true }));
  console.log(`${runs} runs, Node ${process.version}, load ${loadavg()[0]?.toFixed(1)}`);
} finally {
  await redis.stop();
  rmSync(folder, { recursive: true, force: true });
}
