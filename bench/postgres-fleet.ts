// npx tsx bench/postgres-fleet.ts
// Four worker processes on one Postgres, with `postgresQueue` and with sweeps alone, directly and through pgbouncer.

import assert from "node:assert/strict";
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { createHarness, type Queue, type Store, workflow } from "pawl";
import { postgresQueue, postgresStore } from "pawl/postgres";
import { scriptedModel } from "pawl/testing";
import { z } from "zod";
import { type PostgresServer, startPgbouncer, startPostgres } from "../test/support/postgres.ts";
import { until } from "../test/support/redis.ts";
import { median, percentile } from "./measure/statistics.ts";

const WORKERS = 4;
const MODEL_MS = 20;
const BACKLOG = 1_000;
const AT_ONCE = 50;
const TRICKLE = 100;
const TRICKLE_GAP_MS = 50;
const IDLE_MS = 3_000;

interface Setup {
  url: string;
  schema: string;
  way: keyof typeof QUEUES;
}

/** What a worker has done since it was last asked. */
interface Tally {
  loads: number;
  pickUpsMs: number[];
}

const QUEUES = {
  "sweeps alone": (): Queue | undefined => undefined,
  postgresQueue: (store: Store): Queue | undefined => postgresQueue(store),
};

/** With it, `start` leaves a run due instead of driving it. */
const NO_WAKE_UPS: Queue = {
  enqueue: async () => {},
  missing: async (runIds) => runIds,
  withdraw: async () => {},
  take: async function* () {},
  close: async () => {},
};

const nowMs = (): number => performance.timeOrigin + performance.now();
const stamped = workflow({ id: "stamped", input: z.number(), prompt: (startedAtMs) => String(startedAtMs) });

function serve({ url, schema, way }: Setup): void {
  let tally: Tally = { loads: 0, pickUpsMs: [] };
  const store = postgresStore(url, { schema });
  const model = scriptedModel(
    ({ text }) => {
      tally.pickUpsMs.push(nowMs() - Number(text));
      return sleep(MODEL_MS, "Done.");
    },
    { record: false },
  );
  const load: Store["load"] = (runId) => (tally.loads++, store.load(runId));
  const harness = createHarness({ workflows: [stamped], model, store: { ...store, load }, queue: QUEUES[way](store) });
  let worker: { stop(): Promise<void> } | undefined;
  process.on("message", async (order) => {
    if (order === "work") worker = harness.work();
    if (order === "stop") await worker?.stop();
    process.send!(tally);
    tally = { loads: 0, pickUpsMs: [] };
  });
  process.once("disconnect", () => process.exit());
  process.send!(tally);
}

async function tell(workers: ChildProcess[], order: "work" | "stop" | "tally"): Promise<Tally> {
  const tallies = await Promise.all(
    workers.map(async (worker): Promise<Tally> => (worker.send(order), await once(worker, "message"))[0]),
  );
  return {
    loads: tallies.reduce((sum, { loads }) => sum + loads, 0),
    pickUpsMs: tallies.flatMap(({ pickUpsMs }) => pickUpsMs),
  };
}

async function measure(server: PostgresServer, setup: Setup) {
  const store = postgresStore(setup.url, { schema: setup.schema });
  const queue = QUEUES[setup.way](store) ?? NO_WAKE_UPS;
  const api = createHarness({ workflows: [stamped], model: scriptedModel([]), store, queue });
  const workers = Array.from({ length: WORKERS }, () => fork(new URL(import.meta.url), [JSON.stringify(setup)]));
  for (const worker of workers) worker.once("exit", (code) => assert.equal(code, 0, "A worker failed."));
  await Promise.all(workers.map((worker) => once(worker, "message")));

  const start = (at: number) => api.start(stamped, nowMs(), { tenant: `tenant-${at % 10}` });
  const drained = () =>
    until(
      "all runs have ended",
      async () => (await store.list({ status: "running" }, { limit: 1 })).length === 0,
      120_000,
    );

  /** The statements that `work` leads to, as the server counts them, without this script's own. */
  async function statementsOf(work: () => Promise<unknown>): Promise<number> {
    await server.query("SELECT pg_stat_statements_reset()");
    await work();
    const [{ sum }] = await server.query(
      "SELECT sum(calls) FROM pg_stat_statements WHERE query !~ 'pg_stat_statements|pawl_listings'",
    );
    return Number(sum);
  }

  async function backlog() {
    let seconds = 0;
    const statements = await statementsOf(async () => {
      for (let done = 0; done < BACKLOG; done += AT_ONCE)
        await Promise.all(Array.from({ length: AT_ONCE }, (_, at) => start(at)));
      const beganAtMs = nowMs();
      await tell(workers, "work").then(drained);
      seconds = (nowMs() - beganAtMs) / 1_000;
    });
    const { loads } = await tell(workers, "stop");
    return {
      "runs/s": Math.round(BACKLOG / seconds),
      "statements a run": (statements / BACKLOG).toFixed(1),
      "wasted loads a run": (loads / BACKLOG - 1).toFixed(2),
    };
  }

  // The first warms the workers up.
  const busy = await backlog().then(backlog);
  await tell(workers, "work");
  for (let at = 0; at < TRICKLE; at++) await Promise.all([start(at), sleep(2 * TRICKLE_GAP_MS * Math.random())]);
  await drained();
  const { loads, pickUpsMs } = await tell(workers, "tally");
  const idle = await statementsOf(() => sleep(IDLE_MS));
  for (const worker of workers) worker.disconnect();
  await api.close();
  return {
    ...busy,
    "trickle: p50 ms": Math.round(median(pickUpsMs)),
    "p95 ms": Math.round(percentile(pickUpsMs, 0.95)),
    "wasted loads": (loads / TRICKLE - 1).toFixed(2),
    "idle statements/s": Math.round((1_000 * idle) / IDLE_MS),
  };
}

async function compare(): Promise<void> {
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}, load ${loadavg()[0]!.toFixed(1)}`);
  const server = await startPostgres({ shared_preload_libraries: "pg_stat_statements" });
  const bouncer = await startPgbouncer(server);
  const rows: Record<string, object> = {};
  try {
    await server.query("CREATE EXTENSION pg_stat_statements");
    for (const [route, { url }] of Object.entries({ directly: server, pgbouncer: bouncer })) {
      for (const [at, way] of (Object.keys(QUEUES) as Setup["way"][]).entries())
        rows[`${way}, ${route}`] = await measure(server, { url, way, schema: `${route}_${at}` });
    }
  } finally {
    await bouncer.stop().then(() => server.stop());
  }
  console.table(rows);
}

if (process.send) serve(JSON.parse(process.argv[2]!));
else await compare();
