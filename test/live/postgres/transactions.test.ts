import { eq, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable, text } from "drizzle-orm/pg-core";
import { createHarness, memoryStore, type Store, ToolFailure, type Transaction, tool, workflow } from "pawl";
import { faultyStore, scriptedModel } from "pawl/testing";
import type { PoolClient } from "pg";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { forTest } from "../../persistence/redis-setup.ts";
import { startPgbouncer } from "../../support/postgres.ts";
import { freshPrefix } from "../../support/store-description.ts";
import { type DeskOptions, deferred, eventually, never, openDesk, refundOf, standingPolicy } from "../../tools/desk.ts";
import { poolOn, storeOn, useServer } from "./setup.ts";

const server = useServer();
const PAST_THE_LEASE_MS = 20_000;

interface Turn {
  tx: Transaction;
  table: string;
  /** Inserts a row that says which try this is. */
  pay(): Promise<unknown>;
  tries: number;
}

async function open(work: (turn: Turn) => unknown, options: DeskOptions = {}) {
  const table = freshPrefix();
  await server.query(`CREATE TABLE ${table} (name text UNIQUE DEFERRABLE INITIALLY DEFERRED, cents integer)`);
  const run = (_: unknown, { tx }: { tx: Transaction }) => {
    const tries = desk.effects.length;
    return work({ tx, table, tries, pay: () => tx.query(`INSERT INTO ${table} VALUES ($1, 500)`, [`try ${tries}`]) });
  };
  const desk = openDesk({
    store: storeOn(server.url),
    approver: standingPolicy,
    onError: () => {},
    ...options,
    refund: { transactional: true, run, ...options.refund } as never,
  });
  const rows = async () => (await server.query(`SELECT name FROM ${table} ORDER BY name`)).map(({ name }) => name);
  /** What the model was told of the call. */
  const told = () => JSON.stringify(desk.model.calls.at(-1));
  return { ...desk, table, rows, told };
}

/** Starts a run in a process that can be killed, and takes it over from another. */
async function startDying(desk: Awaited<ReturnType<typeof open>>) {
  const store = faultyStore(desk.store);
  return { store, runId: await desk.deploy({ store }).start() };
}

const waitingInserts = () => server.query("SELECT FROM pg_stat_activity WHERE wait_event = 'transactionid'");

describe.each(["directly", "through pgbouncer", "at the strictest isolation"])("%s", (how) => {
  async function store(): Promise<Store> {
    if (how === "through pgbouncer") return storeOn((await forTest(startPgbouncer(server))).url);
    const options = how === "directly" ? undefined : "-c default_transaction_isolation=serializable";
    return storeOn(poolOn(server.url, { options }));
  }

  test("a tool's statements commit with its receipt", async () => {
    const desk = await open(async ({ pay }) => pay().then(() => ({ at: new Date(0) })), { store: await store() });
    expect(await desk.run()).toMatchObject({ status: "accepted", receipts: [{ output: { at: new Date(0) } }] });
    expect(await desk.rows()).toEqual(["try 1"]);
  });

  test("a worker that has lost its run can't commit, and its successor waits to find that out", async () => {
    const [paid, thawed] = [deferred(), deferred()];
    const desk = await open(
      async ({ pay, tries }) => {
        await pay();
        paid.resolve();
        if (tries === 1) await thawed.promise;
        return tries;
      },
      { store: await store() },
    );
    // Its renewals get lost, as if it were frozen. The first call is the check before the write.
    let renewals = 0;
    const swapLease: Store["swapLease"] = (...args) => (renewals++ ? never() : desk.store.swapLease(...args));
    const runId = await desk.deploy({ store: { ...desk.store, swapLease } }).start();
    await paid.promise;
    await desk.clock.advance(PAST_THE_LEASE_MS);
    const result = desk.harness.wait(runId);
    await eventually(waitingInserts).toHaveLength(1);
    expect(desk.effects).toHaveLength(1);
    thawed.resolve();
    expect(await result).toMatchObject({ status: "accepted", receipts: [{ output: 2 }], unknownWrites: [] });
    expect(await desk.rows()).toEqual(["try 2"]);
  });
});

describe("a tool that fails has had no effect", () => {
  const quietly = (statement: Promise<unknown>) => statement.catch(() => {});
  test.each<[string, (turn: Turn) => unknown, string]>([
    ["throws", () => Promise.reject(new Error("No such order.")), "No such order."],
    ["throws a ToolFailure", () => Promise.reject(new ToolFailure("Too late.")), "Too late."],
    ["has a statement fail", ({ tx }) => tx.query("SELECT 1 / 0"), "division by zero"],
    ["hides that one failed", ({ tx }) => quietly(tx.query("SELECT 1 / 0")), "division by zero"],
    ["does not wait for one that fails", ({ tx }) => void tx.query("SELECT 1 / 0"), "division by zero"],
    ["breaks a deferred constraint", ({ pay }) => pay(), "duplicate key"],
    ["commits", ({ tx, pay }) => quietly(tx.query("COMMIT")).then(pay), "must not commit"],
    ["rolls back and goes on", ({ tx, pay }) => tx.query("ROLLBACK").then(pay), "must not end its transaction"],
    ["begins anew", ({ tx, pay }) => Promise.all([tx.query("ABORT AND CHAIN"), pay()]), "must not end"],
    [
      "sends two statements as one",
      ({ tx, table }) => tx.query(`ROLLBACK; INSERT INTO ${table} VALUES ('x')`),
      "multiple commands",
    ],
  ])("when it %s", async (_, then, words) => {
    const desk = await open((turn) => turn.pay().then(() => then(turn)));
    expect(await desk.run()).toMatchObject({ status: "accepted", receipts: [], unknownWrites: [] });
    expect([await desk.rows(), desk.effects.length]).toEqual([[], 1]);
    expect(desk.told()).toContain(words);
  });

  test("when it runs out of time, as often as the budget allows", async () => {
    let paid = 0;
    const desk = await open(({ pay }) => pay().then(() => (paid++, never())), { workflow: { budget: { replays: 1 } } });
    const result = desk.run();
    for (const tries of [1, 2]) {
      await eventually(() => paid).toBe(tries);
      await desk.clock.advance(60_000);
    }
    expect(await result).toMatchObject({ status: "accepted", receipts: [], unknownWrites: [] });
    expect(await desk.rows()).toEqual([]);
    expect(desk.told()).toContain("rolled back");
  });
});

describe("what the database interrupts is run again", () => {
  test.each([
    ["a lost connection", "SELECT pg_terminate_backend(pg_backend_pid())"],
    ["a deadlock", "DO $$ BEGIN RAISE deadlock_detected; END $$"],
  ])("%s", async (_, statement) => {
    const desk = await open(async ({ tx, pay, tries }) => {
      await pay();
      if (tries === 1) await tx.query(statement).catch(() => Promise.reject(new Error("The ORM's own error.")));
    });
    expect(await desk.run()).toMatchObject({ status: "accepted", receipts: [{ tool: "refund" }] });
    expect(await desk.rows()).toEqual(["try 2"]);
  });

  test("a transaction that a dead process left open, once the server has ended it", async () => {
    const paid = deferred();
    const work = ({ pay, tries }: Turn) => pay().then(() => (tries > 1 ? "paid" : (paid.resolve(), never())));
    const desk = await open(work, { refund: { timeoutMs: 1_500 }, leaseMs: 1_000 });
    const { store, runId } = await startDying(desk);
    await paid.promise;
    store.kill();
    await desk.clock.advance(1_100);
    expect(await desk.harness.wait(runId)).toMatchObject({ status: "accepted", unknownWrites: [] });
    expect(await desk.rows()).toHaveLength(1);
    // Closing the store waits for the first try's deadline.
    await desk.clock.advance(1_000);
  });
});

describe("a worker dies just after the commit", () => {
  async function orphan(options: DeskOptions = {}) {
    const armed = deferred();
    const desk = await open(({ pay }) => armed.promise.then(pay).then(() => "paid"), options);
    const { store, runId } = await startDying(desk);
    await desk.dispatched;
    const death = store.killBeforeCommit();
    armed.resolve();
    await death;
    await desk.clock.advance(PAST_THE_LEASE_MS);
    return { desk, runId };
  }
  const paidOnce = { receipts: [{ output: "paid" }], unknownWrites: [] };

  test.each<[string, DeskOptions["workflow"], string]>([
    ["with budget left", {}, "accepted"],
    ["with no replay left", { budget: { replays: 0 } }, "accepted"],
    ["with no tool call left", { budget: { toolCalls: 1 } }, "accepted"],
    ["with no takeover left", { budget: { takeovers: 0 } }, "failed"],
    ["at the end of the run's life", { budget: { lifetimeMs: 10_000 } }, "failed"],
  ])("and the receipt is found %s", async (_, changes, status) => {
    const { desk, runId } = await orphan({ workflow: changes });
    expect(await desk.harness.wait(runId)).toMatchObject({ status, ...paidOnce });
    expect([await desk.rows(), desk.effects.length]).toEqual([["try 1"], 1]);
  });

  test("and a run that is cancelled meanwhile ends with the receipt", async () => {
    const { desk, runId } = await orphan();
    await desk.harness.cancel(runId);
    expect(await desk.harness.wait(runId)).toMatchObject({ status: "cancelled", ...paidOnce });
  });

  test("and a deploy that changes the tool keeps the receipt, and what the model is shown of it", async () => {
    const toModelOutput = () => ({ type: "text", value: "Shown instead." }) as const;
    const { desk, runId } = await orphan({ refund: { toModelOutput } });
    expect(await desk.deploy({ refund: {} }).harness.wait(runId)).toMatchObject({ status: "accepted", ...paidOnce });
    expect(desk.told()).toContain("Shown instead.");
  });
});

test("transactions leave the pool's last connection, and don't lock their runs", async () => {
  const [over, pool] = [deferred(), poolOn(server.url, { max: 3 })];
  const script = [refundOf("A")];
  const desk = await open(({ pay }) => pay().then(() => over.promise), { store: storeOn(pool), script });
  const runIds = await Promise.all([1, 2, 3, 4, 5].map(() => desk.start()));
  const isDispatching = async (runId: string) =>
    (await desk.harness.history(runId)).some(({ call }) => call?.status === "running");
  for (const runId of runIds) await eventually(() => isDispatching(runId)).toBe(true);
  await eventually(() => desk.effects.length).toBe(2);
  for (const runId of runIds) expect(await desk.harness.cancel(runId)).toMatchObject({ status: "running" });
  expect(desk.effects).toHaveLength(2);
  over.resolve();
  for (const runId of runIds) await eventually(() => desk.harness.get(runId)).toMatchObject({ status: "cancelled" });
  expect(await desk.rows()).toHaveLength(5);
});

test("Drizzle works on `tx`, and its own transactions nest", async () => {
  const desk = await open(async ({ tx, table }) => {
    const payments = pgTable(table, { name: text(), cents: integer() });
    const db = drizzle(tx as PoolClient);
    await db.transaction((inner) => inner.insert(payments).values({ name: "kept", cents: 1 }));
    const failing = db.transaction(async (inner) => {
      await inner.insert(payments).values({ name: "undone", cents: 1 });
      await inner.execute(sql`SELECT 1 / 0`);
    });
    await failing.catch(() => {});
    return db.update(payments).set({ cents: 2 }).where(eq(payments.name, "kept")).returning();
  });
  expect((await desk.run()).receipts).toMatchObject([{ output: [{ name: "kept", cents: 2 }] }]);
  expect(await desk.rows()).toEqual(["kept"]);
});

test("a tool may take another role, can't use `tx` afterwards, and its receipt is erased with the run", async () => {
  const [role, schema] = [freshPrefix(), freshPrefix()];
  await server.query(`CREATE ROLE ${role}`);
  let late!: Turn;
  const work = async (turn: Turn) =>
    (late = turn).pay().then(() => turn.tx.query(`SET LOCAL ROLE ${role}`).then(() => "paid"));
  const desk = await open(work, { store: storeOn(server.url, { schema }) });
  const { runId, receipts } = await desk.run();
  expect(receipts).toMatchObject([{ output: "paid" }]);
  await expect(late.pay()).rejects.toThrow("The tool has returned");
  expect(await server.query(`SELECT FROM ${schema}.pawl_receipts`)).toHaveLength(1);
  await desk.harness.erase(runId);
  expect([await server.query(`SELECT FROM ${schema}.pawl_receipts`), await desk.rows()]).toEqual([[], ["try 1"]]);
});

test("where it can't work, it is refused before anything runs", async () => {
  const definition = { input: z.object({}), risk: "write", transactional: true, run: () => "paid" } as const;
  const credit = tool(definition);
  const shop = { id: "shop", input: z.string(), prompt: String };
  const model = scriptedModel(["Done."]);
  const workflows = [workflow({ ...shop, tools: { credit } })];
  for (const store of [memoryStore(), storeOn(poolOn(server.url, { max: 1 }))])
    expect(() => createHarness({ workflows, model, store })).toThrow('"credit" of workflow "shop" is transactional');
  for (const change of [{ risk: "read" }, { risk: "external" }, { deferred: true }])
    expect(() => tool({ ...definition, ...change } as never)).toThrow("`transactional` is for a write");
  expect(() => workflow({ ...shop, tools: { credit }, risks: { credit: "read" } })).toThrow("is for a write");

  const dynamic = workflow({ ...shop, dynamicTools: () => ({ credit }), budget: { reprepares: 0 } });
  const result = await createHarness({ workflows: [dynamic], model, store: memoryStore() }).run(dynamic, "Help.");
  expect([result.status, model.calls.length]).toEqual(["failed", 0]);
});
