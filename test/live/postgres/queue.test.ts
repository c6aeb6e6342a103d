import { once } from "node:events";
import { memoryStore, type Queue } from "pawl";
import { postgresQueue } from "pawl/postgres";
import { manualClock } from "pawl/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { times } from "../../../integrations/testing/store-conformance/fixtures.ts";
import { echo, eventually, hasStatus, member, tickUntil, workerProcess } from "../../fleet/fleet.ts";
import { acceptedCount, handOverCase, memberOn, queueCases, startMany } from "../../fleet/queue-cases.ts";
import { type PostgresServer, startPgbouncer } from "../../support/postgres.ts";
import { freshPostgres, freshPrefix } from "../../support/store-description.ts";
import { poolOn, storeOn, useServer } from "./setup.ts";

const server = useServer();
let bouncer: PostgresServer;
beforeAll(async () => void (bouncer = await startPgbouncer(server)));
afterAll(() => bouncer.stop());

function takerOf(queue: Queue) {
  const stopper = new AbortController();
  onTestFinished(() => stopper.abort());
  const taking = queue.take({ signal: stopper.signal, redeliverMs: 1_000 })[Symbol.asyncIterator]();
  return { next: async () => (await taking.next()).value, stop: () => stopper.abort() };
}

function fleetOn(url: string) {
  const schema = freshPrefix();
  const store = storeOn(url, { schema });
  const queue = (): Queue => postgresQueue(store);
  const jobs = () => server.query(`SELECT run_id FROM ${schema}.pawl_wake_ups`);
  const empty = () => server.query(`TRUNCATE ${schema}.pawl_wake_ups`);
  return { schema, store, queue, jobs, empty, api: member({ store, queue: queue() }) };
}

describe.each(["directly", "through pgbouncer"])("%s", (way) => {
  const url = (): string => (way === "directly" ? server : bouncer).url;
  const fleet = () => fleetOn(url());

  handOverCase(() => freshPostgres(url()));
  queueCases(fleet);

  test("a wake-up that was on its way to a worker when it died goes to another", async () => {
    const { store, queue, api } = fleet();
    const [runId] = await startMany(api, 1);
    expect(await takerOf(queue()).next()).toEqual({ runId });
    member({ store, queue: queue() }).work();
    await eventually(() => hasStatus(api, runId!, "accepted"));
  });

  test("three processes share a backlog, one is killed, and only the run that it held is asked for twice", async () => {
    const where = freshPostgres(url());
    const api = memberOn(where, { clock: manualClock(Date.now()) });
    const [doomed, ...others] = times(3, () => workerProcess(where, true, 4_000));
    const calls = others.map(() => 0);
    const firstCalls = [doomed!, ...others].map((worker) => once(worker, "message"));
    for (const [at, worker] of others.entries()) worker.on("message", () => calls[at]!++);
    await startMany(api, 40);
    await Promise.all(firstCalls);

    doomed!.kill("SIGKILL");
    for (const worker of others) worker.on("message", () => worker.send("answer")).send("answer");
    await eventually(async () => (await acceptedCount(api)) === 40);
    expect(calls[0]! + calls[1]!).toBe(40);
    expect((await api.usage()).total.modelCalls).toBe(41);
  });
});

test.each(["read\\ committed", "serializable"])(
  "at %s, each wake-up is held once and goes to one taker",
  async (level) => {
    const store = storeOn(poolOn(server.url, { options: `-c default_transaction_isolation=${level}` }));
    const queue = postgresQueue(store);
    const runIds = times(120, (at) => `r${at}`);
    await Promise.all([...runIds, ...runIds].map((runId, at) => queue.enqueue({ runId, tenant: `t${at % 7}` })));
    const takers = times(8, () => takerOf(queue));
    const taken = await Promise.all(takers.flatMap((taker) => times(15, taker.next)));
    expect(new Set(taken.map(({ runId }) => runId))).toEqual(new Set(runIds));
    expect(await queue.missing(runIds)).toEqual(runIds);
  },
);

test("a tenant that enqueues on many connections at once has one place in each turn", async () => {
  const { schema, queue } = fleetOn(server.url);
  await Promise.all(times(300, (at) => queue().enqueue({ runId: `r${at}`, tenant: "busy" })));
  expect(await server.query(`SELECT DISTINCT turn FROM ${schema}.pawl_wake_ups`)).toHaveLength(300);
});

test("a taker passes over a wake-up that another has locked", async () => {
  const { schema, queue } = fleetOn(server.url);
  for (const runId of ["first", "second"]) await queue().enqueue({ runId });
  const locker = await poolOn(server.url).connect();
  await locker.query(`BEGIN; SELECT FROM ${schema}.pawl_wake_ups WHERE run_id = 'first' FOR UPDATE`);
  const taken = await takerOf(queue())
    .next()
    .finally(() => locker.query("ROLLBACK").finally(() => locker.release()));
  expect(taken.runId).toBe("second");
});

test("any tenant's name comes back whole, and tenants take turns", async () => {
  const queue = fleetOn(server.url).queue();
  const tenants = [undefined, "'\0\ud800", times(2_000, String).join(""), "#"];
  const wakeUps = tenants.flatMap((tenant, at) => times(2, (turn) => ({ runId: `r${at}.${turn}`, tenant })));
  for (const wakeUp of wakeUps) await queue.enqueue(wakeUp);
  const taken = await Promise.all(times(8, takerOf(queue).next));
  // A tenant joins in the turn after the one that is being served.
  expect(taken).toEqual([0, 1, 2, 4, 6, 3, 5, 7].map((at) => wakeUps[at]));
});

test("a resting worker is roused by an enqueue in its own process, and by being stopped", async () => {
  const store = storeOn(server.url, { schema: "resting" });
  const queue = postgresQueue(store, { pollMs: 60_000 });
  const taker = takerOf(queue);
  const first = taker.next();
  const hasLooked = "SELECT FROM pg_stat_activity WHERE state = 'idle' AND query LIKE '%resting%.pawl_take_wake_up()'";
  await eventually(async () => (await server.query(hasLooked)).length > 0);
  await queue.enqueue({ runId: "r" });
  expect(await first).toMatchObject({ runId: "r" });
  const second = taker.next();
  taker.stop();
  expect(await second).toBeUndefined();
}, 25_000);

test("erasing a run takes its wake-up too", async () => {
  const { jobs, api } = fleetOn(server.url);
  const [runId] = await startMany(api, 1, "acme");
  await api.cancel(runId!);
  expect(await jobs()).toHaveLength(1);
  await api.erase(runId!);
  expect(await jobs()).toEqual([]);
});

test("a worker takes from the queue again after the server has been killed", async () => {
  const where = freshPostgres(server.url);
  const [api, worker] = [memberOn(where), memberOn(where)];
  worker.work();
  await api.doctor({ models: false });
  await server.kill();
  await eventually(() => worker.errors.length > 0);
  await server.restart();
  await eventually(async () => (await api.doctor({ models: false })).ok);
  const { runId } = await api.start(echo, "hello");
  await tickUntil([worker], () => hasStatus(api, runId, "accepted"));
});

test("bad arguments are refused by name, and a closed queue leaves its store open", async () => {
  const store = storeOn(server.url);
  for (const other of [undefined, "postgres://app:hunter2@127.0.0.1/db", memoryStore()])
    expect(() => postgresQueue(other as never)).toThrow(/^(?!.*hunter2).*store that postgresStore returned/);
  expect(() => postgresQueue(store, { pollMs: 0 })).toThrow(/pollMs/);
  expect(() => postgresQueue(store, { prefix: "a" } as never)).toThrow(/prefix/);
  const queue = postgresQueue(store);
  await queue.close();
  await expect(queue.enqueue({ runId: "r" })).rejects.toMatchObject({ code: "store_closed" });
  expect(await store.load("r")).toBeUndefined();
});
