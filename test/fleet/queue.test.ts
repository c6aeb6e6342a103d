import { Redis } from "ioredis";
import { memoryStore, type Queue } from "pawl";
import { bullmqQueue } from "pawl/bullmq";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type RedisServer, startRedis } from "../support/redis.ts";
import { freshPrefix } from "../support/store-description.ts";
import { eachSharedStore } from "../support/stores.ts";
import {
  approve,
  counted,
  echo,
  echoModel,
  eventually,
  hasStatus,
  heldModel,
  member,
  reviewed,
  sweeps,
  tickUntil,
} from "./fleet.ts";
import { openQueue } from "./queue-description.ts";

eachSharedStore(
  ({ fresh, open }) => {
    test("a run that is started and decided in one process is driven by a worker in another", async () => {
      const where = fresh();
      const [apiModel, workerModel] = [echoModel(), echoModel()];
      const api = member({ store: open(where), queue: openQueue(where), model: apiModel });
      const worker = member({ store: open(where), queue: openQueue(where), model: workerModel });
      worker.work();
      // Its clock stands still from here on, so no sweep can do the queue's work.
      await sweeps(worker, 0);

      const { runId } = await api.start(reviewed, "hello", { tenant: "a:{b}" });
      await eventually(() => hasStatus(api, runId, "waiting"));
      expect(await approve(api, runId)).toBe("recorded");
      expect(await api.get(runId)).toMatchObject({ status: "accepted", value: "hello" });
      expect([apiModel.calls.length, workerModel.calls.length]).toEqual([0, 1]);
      expect([...api.errors, ...worker.errors]).toEqual([]);
    });
  },
  ["redis", "cluster", "sentinel"],
);

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis({ args: ["--appendonly", "no"] })));
afterAll(() => redis.stop());

function fleet() {
  const prefix = freshPrefix();
  const store = memoryStore();
  const queue = (): Queue => bullmqQueue(redis.url, { prefix });
  const jobs = (): Promise<string[]> => redis.call("KEYS", `{${prefix}:queue}:wake:for-*`);
  return { prefix, store, queue, jobs, api: member({ store, queue: queue() }) };
}

async function startMany(api: ReturnType<typeof member>, count: number, tenant?: string): Promise<string[]> {
  const started = await Promise.all(Array.from({ length: count }, () => api.start(echo, `${tenant}`, { tenant })));
  return started.map(({ runId }) => runId);
}

const acceptedCount = async (api: ReturnType<typeof member>, tenant?: string) =>
  (await api.runs.list({ status: "accepted", tenant, limit: 1_000 })).length;

test("a worker drives no more than its concurrency, and leaves the rest in the queue for others", async () => {
  const { store, queue, jobs, api } = fleet();
  const model = heldModel();
  await startMany(api, 10);
  member({ store, queue: queue(), model }).work({ concurrency: 3 });
  await eventually(() => model.held.length === 3);
  member({ store, queue: queue() }).work();
  await eventually(async () => (await acceptedCount(api)) === 7);
  expect(model.calls).toHaveLength(3);
  expect(await jobs()).toEqual([]);
});

test("a tenant's first run doesn't wait behind another tenant's backlog", async () => {
  const { store, queue, api } = fleet();
  const model = echoModel();
  await startMany(api, 100, "busy");
  await startMany(api, 3, "quiet");
  member({ store, queue: queue(), model }).work({ concurrency: 1 });
  await eventually(() => model.calls.length === 103);
  expect(model.calls.findLastIndex(({ text }) => text === "quiet")).toBeLessThan(8);
});

test("a tenant whose runs hang takes only its share of each worker", async () => {
  const { store, queue, api } = fleet();
  const models = [heldModel((text) => text === "slow"), heldModel((text) => text === "slow")];
  const workers = models.map((model) => member({ store, queue: queue(), model }));
  await startMany(api, 20, "slow");
  for (const worker of workers) worker.work({ concurrency: 4, perTenant: 2 });
  await startMany(api, 10, "quick");
  await tickUntil(workers, async () => (await acceptedCount(api, "quick")) === 10 && models.every((m) => m.held[1]));
  expect(models.map(({ held }) => held.length)).toEqual([2, 2]);

  for (const model of models) model.open();
  await tickUntil(workers, async () => (await acceptedCount(api, "slow")) === 20);
});

test("a run whose wake-up was lost, or never enqueued, is enqueued by a sweep", async () => {
  const { store, queue, jobs, api } = fleet();
  await startMany(api, 2);
  await redis.call("FLUSHALL");
  const crashing = member({ store, queue: { ...queue(), enqueue: () => Promise.reject(new Error("crashed")) } });
  await startMany(crashing, 1);
  expect(await jobs()).toEqual([]);

  const own = counted(queue());
  member({ store, queue: own }).work();
  await eventually(async () => (await acceptedCount(api)) === 3);
  expect(own.counts.enqueue).toBe(3);
});

test("a wake-up that was on its way to a worker when it died goes to another", async () => {
  const { prefix, store, queue, api } = fleet();
  const [runId] = await startMany(api, 1);
  const { Worker } = await import("bullmq");
  const options = { connection: { port: redis.port, host: "127.0.0.1" }, prefix: `{${prefix}:queue}` };
  const dying = new Worker("wake", null, { ...options, lockDuration: 100 });
  expect((await dying.getNextJob("token")).data.runId).toBe(runId);
  await dying.close(true);

  member({ store, queue: queue(), leaseMs: 400 }).work();
  await eventually(() => hasStatus(api, runId!, "accepted"));
});

test("a wake-up that comes early by its worker's clock does nothing, and the run goes on when it is due", async () => {
  const { store, queue, jobs } = fleet();
  const failing = member({ store, model: scriptedModel([reply.httpError(503, { headers: { "retry-after": "5" } })]) });
  const { runId } = await failing.start(echo, "hello");
  await eventually(async () => (await failing.history(runId)).at(-1)?.to === "recoverable");

  // A worker whose clock is a minute ahead enqueues it, and takes nothing itself.
  const deaf = { ...queue(), take: async function* () {} };
  const ahead = member({ store, queue: deaf, clock: manualClock(failing.clock.now() + 60_000) });
  ahead.work();
  await eventually(async () => (await jobs()).length === 1);

  const behind = member({ store, queue: queue() });
  behind.work();
  await eventually(async () => (await jobs()).length === 0);
  await sweeps(behind, 2);
  expect(await behind.get(runId)).toMatchObject({ status: "running", usage: { modelCalls: 1 } });
  await tickUntil([behind], () => hasStatus(behind, runId, "accepted"));
});

test("sweeping a backlog reads none of its runs, and no more of the index than is new", async () => {
  const { store, queue, api } = fleet();
  await startMany(api, 900);
  const watched = counted(store);
  const own = counted({ ...queue(), take: async function* () {} });
  const worker = member({ store: watched, queue: own });
  worker.work();
  const settled = () => eventually(() => worker.clock.pending() === 2);
  await settled();

  const before = watched.counts.due!;
  for (let round = 0; round < 10; round++) await worker.clock.advance(1_000).then(settled);
  expect(watched.counts.due! - before).toBe(20);
  expect([watched.counts.load, own.counts.enqueue]).toEqual([undefined, undefined]);
});

test("a wake-up that is lost deep in a backlog is found again", async () => {
  const { store, queue, jobs, api } = fleet();
  const runIds = await startMany(api, 500);
  const own = { ...queue(), take: async function* () {} };
  const worker = member({ store, queue: own });
  worker.work();
  await eventually(() => worker.clock.pending() === 2);
  await own.withdraw(runIds.sort()[450]!);
  expect(await jobs()).toHaveLength(499);
  await tickUntil([worker], async () => (await jobs()).length === 500);
});

test("waiting and finished runs leave nothing of theirs in the queue, and no timer in the worker", async () => {
  const { prefix, store, queue, api } = fleet();
  const worker = member({ store, queue: queue() });
  const { runId: cancelled } = await api.start(echo, "hello");
  await api.cancel(cancelled);
  await Promise.all(Array.from({ length: 20 }, () => api.start(reviewed, "hello")));
  worker.work();
  await startMany(api, 20, "acme");
  await eventually(async () => (await api.runs.list({ status: "running" })).length === 0);
  await eventually(() => worker.clock.pending() === 1);

  const keys: string[] = await redis.call("KEYS", `{${prefix}:queue}*`);
  expect(keys.filter((key) => key.includes("run_"))).toEqual([]);
  expect(await redis.call("HKEYS", `{${prefix}:queue}:wake:turns`)).not.toContain("acme");
  // BullMQ trims its events before it adds one, so those of the last job stay.
  expect(await redis.call("XLEN", `{${prefix}:queue}:wake:events`)).toBeLessThan(4);
  expect(await api.runs.list({ status: "waiting" })).toHaveLength(20);
});

test("work({ once: true }) takes the wake-ups of the runs that it drives out of the queue", async () => {
  const { jobs, api } = fleet();
  await startMany(api, 3);
  expect(await jobs()).toHaveLength(3);
  expect(await api.work({ once: true })).toEqual({ woken: 3, skipped: 0 });
  expect(await jobs()).toEqual([]);
});

test("while the queue's server is away, runs start and finish, and the queue is used again when it is back", async () => {
  const server = await startRedis();
  onTestFinished(() => server.stop());
  await server.kill();
  const store = memoryStore();
  const [api, worker] = [1, 2].map(() => member({ store, queue: bullmqQueue(server.url, { timeoutMs: 500 }) }));
  worker!.work();
  await startMany(api!, 1);
  expect(api!.errors).toMatchObject([
    { code: "store_unavailable", message: expect.stringContaining("No run is lost") },
  ]);
  await tickUntil([worker!], async () => (await acceptedCount(api!)) === 1);

  await server.restart();
  await eventually(async () => (await api!.doctor({ models: false })).ok);
  const [runId] = await startMany(api!, 1);
  await eventually(() => hasStatus(api!, runId!, "accepted"));

  await server.kill();
  await Promise.all([api!.close(), worker!.close()]);
});

test("a client with a keyPrefix and default retries is accepted, and left open", async () => {
  const client = new Redis(redis.url, { keyPrefix: "app:" });
  onTestFinished(() => client.disconnect());
  const harness = member({ store: memoryStore(), queue: bullmqQueue(client) });
  const { runId } = await harness.start(echo, "hello");
  expect(await redis.call("EXISTS", `{app:pawl:queue}:wake:for-${runId}`)).toBe(1);
  harness.work();
  await eventually(() => hasStatus(harness, runId, "accepted"));
  await harness.close();
  expect(await client.ping()).toBe("PONG");
});

test("bad arguments are refused by name, and a password is not repeated", () => {
  expect(() => bullmqQueue(undefined as never)).toThrow(/environment variable/);
  expect(() => bullmqQueue("http://user:secret@localhost")).toThrow(/^(?!.*secret).*redis:\/\/ URL/);
  expect(() => bullmqQueue(redis.url, { prefix: "{a}" })).toThrow(/prefix.*braces/s);
  expect(() => bullmqQueue(redis.url, { concurrency: 2 } as never)).toThrow(/concurrency/);
  expect(() => member({ store: memoryStore() }).work({ perTenant: 1 })).toThrow(/needs a queue/);
});
