import { Redis } from "ioredis";
import { memoryStore, type Queue } from "pawl";
import { bullmqQueue } from "pawl/bullmq";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type RedisServer, startRedis } from "../support/redis.ts";
import { freshPrefix } from "../support/store-description.ts";
import { eachSharedStore } from "../support/stores.ts";
import { echo, eventually, hasStatus, member, reviewed, tickUntil } from "./fleet.ts";
import { acceptedCount, handOverCase, queueCases, startMany } from "./queue-cases.ts";

eachSharedStore(({ fresh }) => handOverCase(fresh), ["redis", "cluster", "sentinel"]);

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis({ args: ["--appendonly", "no"] })));
afterAll(() => redis.stop());

function fleet() {
  const prefix = freshPrefix();
  const store = memoryStore();
  const queue = (): Queue => bullmqQueue(redis.url, { prefix });
  const jobs = (): Promise<string[]> => redis.call("KEYS", `{${prefix}:queue}:wake:for-*`);
  return { prefix, store, queue, jobs, empty: () => redis.call("FLUSHALL"), api: member({ store, queue: queue() }) };
}

queueCases(fleet);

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
