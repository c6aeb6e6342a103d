// npx tsx bench/scale.ts [--runs 100000] [--store redis|sqlite]
// What 100,000 waiting runs cost, against 100. Neither store waits for the disk here, as that would hide a difference.

import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { type Commit, createHarness, type Harness, memoryStore, type Store, workflow } from "pawl";
import { redisStore } from "pawl/redis";
import { sqliteStore } from "pawl/sqlite";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";
import { startRedis } from "../test/support/redis.ts";

const FEW = 100;
const ROUNDS = 300;
const WARM_UP_ROUNDS = 30;
const PAGE = 50;
const TENANTS = 100;
const MOST_RATIO = 1.5;

const reviewed = workflow({
  id: "reviewed",
  input: z.string(),
  prompt: (text) => text,
  checks: (check) => [check.policy("needs_review", () => false, { onFail: "review" })],
});

const open = (place: string): Store =>
  place.startsWith("redis:") ? redisStore(place, { allowDataLoss: true }) : sqliteStore(place, { fsync: "durable" });

function harnessOn(store: Store): Harness {
  const model = scriptedModel(() => "A short answer.", { record: false });
  return createHarness({ workflows: [reviewed], model, store, approver: () => "pending" });
}

/** Copies of one real waiting run, each under its own id and written as one commit. The rounds decide these copies. */
async function fill(store: Store, count: number): Promise<void> {
  const [commits, scratch]: [Commit[], Store] = [[], memoryStore()];
  const watched: Store = { ...scratch, commit: (commit) => (commits.push(commit), scratch.commit(commit)) };
  const { runId } = await harnessOn(watched).run(reviewed, "A short question.", { tenant: "TENANT" });
  const whole = JSON.stringify({
    ...commits.at(-1),
    expectedVersion: 0,
    payloads: commits.flatMap(({ payloads }) => payloads),
    opened: commits.flatMap(({ opened }) => opened),
  });
  for (let first = 0; first < count; first += 500) {
    const copies = Array.from({ length: Math.min(500, count - first) }, (_, at) => {
      const id = `run_${crypto.randomUUID().replaceAll("-", "").slice(0, 28)}`;
      return whole.replaceAll(runId, id).replaceAll("TENANT", `tenant-${(first + at) % TENANTS}`);
    });
    await Promise.all(copies.map((copy) => store.commit(JSON.parse(copy))));
  }
}

async function timed<T>(samples: number[], work: () => Promise<T>): Promise<T> {
  const startedAtMs = performance.now();
  const outcome = await work();
  samples.push(performance.now() - startedAtMs);
  return outcome;
}

const newSamples = () => ({ start: [] as number[], decide: [] as number[], inbox: [] as number[] });

/** One run joins the waiting ones and one leaves, so their number stays. */
async function round(harness: Harness, samples: ReturnType<typeof newSamples>): Promise<void> {
  const { status } = await timed(samples.start, () => harness.run(reviewed, "A question.", { tenant: "tenant-1" }));
  const page = await timed(samples.inbox, () => harness.approvals.list({ limit: PAGE }));
  const { id, digest, tenant } = page[0]!;
  const decision = { digest, decision: "approve", reviewer: { id: "ada", roles: ["approver"], tenant } } as const;
  const answer = await timed(samples.decide, () => harness.approvals.decide(id, decision));
  if (status !== "waiting" || page.length !== PAGE || answer !== "recorded")
    throw new Error(`A round went wrong: ${status}, ${page.length} requests, ${String(answer)}.`);
}

const median = (samples: number[]): number => samples.toSorted((a, b) => a - b)[samples.length >> 1]!;

async function memoryOf(place: string): Promise<NodeJS.MemoryUsage> {
  const child = fork(new URL(import.meta.url), ["--worker", place], { execArgv: ["--import", "tsx", "--expose-gc"] });
  return (await once(child, "message"))[0];
}

async function reportOwnMemory(place: string): Promise<void> {
  const store = open(place);
  let sweeps = 0;
  const harness = harnessOn({ ...store, due: (nowMs, page) => (sweeps++, store.due(nowMs, page)) });
  harness.work({ sweepMs: 5 });
  const hasSwept = (): boolean => sweeps >= 200;
  while (!hasSwept()) await sleep(20);
  globalThis.gc!();
  process.send!(process.memoryUsage());
  await harness.close();
}

async function compare(kind: string, places: string[], many: number): Promise<boolean> {
  const sides = places.map((place) => {
    const store = open(place);
    return { store, harness: harnessOn(store), samples: newSamples() };
  });
  await Promise.all(sides.map(({ store }, at) => fill(store, at === 0 ? FEW : many)));
  for (let at = -WARM_UP_ROUNDS; at < ROUNDS; at++) {
    for (const { harness, samples } of at % 2 ? sides : sides.toReversed())
      await round(harness, at < 0 ? newSamples() : samples);
  }
  const memory = await Promise.all(places.map(memoryOf));
  await Promise.all(sides.map(({ harness }) => harness.close()));

  const figures: Record<string, number[]> = {
    "start a run, until it waits (ms)": sides.map(({ samples }) => median(samples.start)),
    "decide an approval (ms)": sides.map(({ samples }) => median(samples.decide)),
    [`read ${PAGE} of the inbox (ms)`]: sides.map(({ samples }) => median(samples.inbox)),
    "a worker's heap (MB)": memory.map(({ heapUsed }) => heapUsed / 2 ** 20),
    "a worker's resident memory (MB)": memory.map(({ rss }) => rss / 2 ** 20),
  };
  const rounded = (value: number): number => Number(value.toFixed(2));
  const rows = Object.entries(figures).map(([what, [few = 0, lots = 0]]) => {
    return { [kind]: what, [`with ${FEW}`]: rounded(few), [`with ${many}`]: rounded(lots), ratio: rounded(lots / few) };
  });
  console.table(rows);
  return rows.every(({ ratio }) => ratio <= MOST_RATIO);
}

async function main(many: number, only: string | undefined): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), "pawl-scale-"));
  const servers = await Promise.all([FEW, many].map(() => startRedis({ args: ["--appendonly", "no"] })));
  const places = { redis: servers.map(({ url }) => url), sqlite: [join(dir, "few.db"), join(dir, "many.db")] };
  try {
    for (const [kind, pair] of Object.entries(places)) {
      if (kind !== (only ?? kind) || (await compare(kind, pair, many))) continue;
      console.log(`Missed: on ${kind}, a ratio is above ${MOST_RATIO}.`);
      process.exitCode = 1;
    }
    const used = /used_memory:(\d+)/.exec(await servers[1]!.call("INFO", "memory"))![1];
    if (only !== "sqlite") console.log(`Redis holds ${Math.round(Number(used) / many)} bytes for each waiting run.`);
    console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
    rmSync(dir, { recursive: true, force: true });
  }
}

const { values } = parseArgs({
  options: { runs: { type: "string", default: "100000" }, store: { type: "string" }, worker: { type: "string" } },
});
if (values.worker) await reportOwnMemory(values.worker);
else
  await main(z.coerce.number().min(FEW).parse(values.runs), z.enum(["redis", "sqlite"]).optional().parse(values.store));
