// PAWL_TRANSFERS=1000 npx vitest run --project live test/live/postgres/transfers.test.ts
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { createHarness, type Harness, type Queue } from "pawl";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { forTest } from "../../persistence/redis-setup.ts";
import { startPgbouncer, startPostgres } from "../../support/postgres.ts";
import { bankWith, type Order, type Point, type Word } from "./bank.ts";
import { storeOn } from "./setup.ts";

const TRANSFERS = Number(process.env.PAWL_TRANSFERS ?? 150);
const TRANSFERS_PER_FAULT = 10;
const WALLETS = 5;
const OPENING_CENTS = 1_000_000;
const PATIENTLY = { timeout: 60_000 + 200 * TRANSFERS, interval: 100 };

type Fault = `${"killed" | "frozen"} ${Point}`;

const at = (how: "killed" | "frozen") =>
  (["before", "inside", "after"] as const).map((point): Fault => `${how} ${point}`);
const CYCLE = [...at("killed"), ...at("frozen"), ...at("killed")];

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
// A bundle starts several times as fast as the source does, and each kill is followed by a start.
const TELLER = here(`../../../.tools/teller-${process.pid}.mjs`);
beforeAll(async () => {
  const js = 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);';
  await build({
    entryPoints: [here("teller.ts")],
    outfile: TELLER,
    bundle: true,
    format: "esm",
    platform: "node",
    banner: { js },
  });
});
afterAll(() => rm(TELLER));

/** Each goes the other way from the one before it, so that the two lock the same wallets in opposite orders. */
function orderOf(number: number): Order {
  const pair = [0, 1].map((side) => (Math.floor(number / 2) + side) % WALLETS);
  return { number, from: pair[number % 2]!, to: pair[1 - (number % 2)]!, cents: 1 + number };
}

/** Three worker processes. Each is ended by its own id. */
async function startTellers(url: string, harness: Harness) {
  const alive = new Set<ChildProcess>();
  const counts: Partial<Record<Fault | "deadlock", number>> = {};
  const count = (what: keyof typeof counts) => (counts[what] = (counts[what] ?? 0) + 1);
  let trap: { fault: Fault; spring(child: ChildProcess, runId: string): void } | undefined;
  onTestFinished(() => alive.forEach((child) => child.kill("SIGKILL")));

  async function hire(): Promise<void> {
    const child = fork(TELLER, [url], { execArgv: [] });
    alive.add(child.once("exit", () => alive.delete(child)));
    child.on("message", (word: Word) => {
      if ("news" in word && word.news === "deadlock") count("deadlock");
      if ("news" in word) return;
      if (trap?.fault.endsWith(word.point)) trap.spring(child, word.runId);
      child.send(word.id, () => {});
    });
    await once(child, "message");
  }

  /** Strikes the next worker that reaches the point, and resolves once there are three at work again. */
  async function strike(fault: Fault): Promise<void> {
    const signal = fault.startsWith("killed") ? "SIGKILL" : "SIGSTOP";
    const { child, runId, struckAt } = await new Promise<{ child: ChildProcess; runId: string; struckAt: string }>(
      (resolve) => {
        const spring = (child: ChildProcess, runId: string): void => {
          trap = undefined;
          process.kill(child.pid!, signal);
          resolve({ child, runId, struckAt: new Date().toISOString() });
        };
        trap = { fault, spring };
      },
    );
    if (signal === "SIGKILL") {
      expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
      await hire();
    } else {
      // On a busy machine, the worker may have lost the run even before it was frozen.
      const hasLostRun = async () =>
        (await harness.history(runId)).some(({ trigger, at }) => trigger === "worker.lost" && at >= struckAt) ||
        (await harness.get(runId)).status !== "running";
      await vi.waitUntil(hasLostRun, PATIENTLY);
      process.kill(child.pid!, "SIGCONT");
    }
    count(fault);
  }

  await Promise.all([hire(), hire(), hire()]);
  return { strike, counts, alive };
}

/** With a queue, a harness only stores the runs that it starts. The workers find them in the store. */
const NOWHERE: Queue = {
  enqueue: async () => {},
  withdraw: async () => {},
  async *take() {},
  missing: async (runIds) => runIds,
  close: async () => {},
};

test.each(["directly", "through pgbouncer"])(
  `${TRANSFERS} transfers happen exactly once under kills, freezes and deadlocks, %s`,
  { timeout: 3 * PATIENTLY.timeout },
  async (way) => {
    const server = await forTest(startPostgres({ deadlock_timeout: "20ms" }));
    const { url } = way === "directly" ? server : await forTest(startPgbouncer(server));
    // With no key, a transfer that happened twice would have two rows.
    await server.query("CREATE TABLE transfers (number integer)");
    await server.query("CREATE TABLE wallets (id integer PRIMARY KEY, cents integer)");
    await server.query("INSERT INTO wallets SELECT generate_series(0, $1 - 1), $2", [WALLETS, OPENING_CENTS]);
    const bank = bankWith(() => Promise.reject(new Error("Only the workers make transfers.")));
    const store = storeOn(server.url, { schema: "bank_runs" });
    const harness = createHarness({ workflows: [bank], store, queue: NOWHERE, approver: () => "approve" });
    const tellers = await startTellers(url, harness as Harness);

    const orders = Array.from({ length: TRANSFERS }, (_, number) => orderOf(number));
    const runIds: string[] = [];
    for (let round = 0; runIds.length < TRANSFERS; round++) {
      const batch = orders.slice(runIds.length, runIds.length + TRANSFERS_PER_FAULT);
      const [, ...started] = await Promise.all([
        tellers.strike(CYCLE[round % CYCLE.length]!),
        ...batch.map((order) => harness.start(bank, order)),
      ]);
      runIds.push(...started.map(({ runId }) => runId));
    }
    const [results, edges] = [[] as unknown[], [] as string[]];
    for (const runId of runIds) {
      await vi.waitUntil(async () => (await harness.get(runId)).status !== "running", PATIENTLY);
      const { status, receipts, unknownWrites } = await harness.get(runId);
      results.push({ status, outputs: receipts.map(({ output }) => output), unknownWrites });
      edges.push(...(await harness.history(runId)).flatMap(({ transition }) => transition ?? []));
    }

    const rows = (await server.query("SELECT number FROM transfers ORDER BY number")).map(({ number }) => number);
    const times = (edge: string): number => edges.filter((taken) => taken === edge).length;
    const tally = { rows: rows.length, reconciliations: times("askOperator"), repeats: times("repeatCalls") };
    console.log(way, { ...tally, ...tellers.counts });
    expect(rows).toEqual(orders.map(({ number }) => number));
    expect(tally.reconciliations).toBe(0);
    expect(results).toEqual(rows.map((number) => ({ status: "accepted", outputs: [number], unknownWrites: [] })));

    const balances = Array.from({ length: WALLETS }, () => OPENING_CENTS);
    for (const { from, to, cents } of orders) {
      balances[from]! -= cents;
      balances[to]! += cents;
    }
    expect((await server.query("SELECT cents FROM wallets ORDER BY id")).map(({ cents }) => cents)).toEqual(balances);
    expect(new Set(Object.keys(tellers.counts))).toEqual(new Set([...CYCLE, "deadlock"]));
    expect(tellers.alive.size, "No worker exits by itself.").toBe(3);
  },
);
