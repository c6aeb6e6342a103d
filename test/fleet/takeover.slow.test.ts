import { once } from "node:events";
import type { Queue } from "pawl";
import { bullmqQueue } from "pawl/bullmq";
import { redisStore } from "pawl/redis";
import { manualClock } from "pawl/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type RedisServer, startRedis } from "../support/redis.ts";
import { freshPrefix, freshRedis, openStore } from "../support/store-description.ts";
import { eachStore } from "../support/stores.ts";
import {
  echo,
  echoModel,
  eventually,
  hasStatus,
  heldModel,
  LEASE_MS,
  member,
  sweeps,
  tickUntil,
  workerProcess,
} from "./fleet.ts";
import { openQueue } from "./queue-description.ts";

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

describe.each([false, true])("with a queue: %s", (hasQueue) => {
  const queues =
    (prefix = freshPrefix()) =>
    (): Queue | undefined =>
      hasQueue ? bullmqQueue(redis.url, { prefix }) : undefined;

  eachStore((open) => {
    test("a second worker leaves a run alone while the first is in a model call", async () => {
      const [store, queue, slow, idle] = [open(), queues(), heldModel(), echoModel()];
      const first = member({ store, queue: queue(), model: slow });
      const second = member({ store, queue: queue(), model: idle });
      if (hasQueue) first.work();
      const { runId } = await first.start(echo, "hello");
      await eventually(() => slow.held.length === 1);

      second.work();
      for (let passedMs = 0; passedMs < 1.5 * LEASE_MS; passedMs += 1_000) {
        await tickUntil([first], async () => (await store.load(runId))!.lease!.untilMs > second.clock.now() + 5_000);
        await sweeps(second);
      }
      slow.open();
      await eventually(() => hasStatus(first, runId, "accepted"));
      expect(idle.calls).toEqual([]);
      expect((await first.get(runId)).usage.modelCalls).toBe(1);
    });

    test("a dead worker's run is taken over within two lease lengths, with no code but work()", async () => {
      const [store, queue, stuck] = [open(), queues(), heldModel()];
      const dead = member({ store, queue: queue(), model: stuck });
      const startedAtMs = dead.clock.now();
      if (hasQueue) dead.work({ concurrency: 1 });
      const { runId } = await dead.start(echo, "hello");
      await eventually(() => stuck.held.length === 1);

      const survivor = member({ store, queue: queue() });
      survivor.work();
      await sweeps(survivor, LEASE_MS / 1_000);
      const takeover = async () => (await survivor.history(runId)).find(({ trigger }) => trigger === "worker.lost");
      await eventually(takeover);
      expect(Date.parse((await takeover())!.at) - startedAtMs).toBe(LEASE_MS);
      await tickUntil([survivor], () => hasStatus(survivor, runId, "accepted"));
    });
  });

  test("when a worker is killed and Redis restarts during the takeover, a later sweep finishes the run", async () => {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const where = { kind: "redis", url: server.url, prefix: freshPrefix() } as const;
    const doomed = workerProcess(where, hasQueue);
    const called = once(doomed, "message");
    const api = member({ store: openStore(where), queue: openQueue(where), clock: manualClock(Date.now()) });
    const { runId } = await api.start(echo, "hello");
    await called;
    doomed.kill("SIGKILL");
    await once(doomed, "exit");

    const store = redisStore(server.url, { prefix: where.prefix, timeoutMs: 500 });
    let isFirstCommit = true;
    const commit: typeof store.commit = async (given) => {
      if (isFirstCommit) await server.kill();
      isFirstCommit = false;
      return store.commit(given);
    };
    const queue = hasQueue ? openQueue(where) : undefined;
    const survivor = member({ store: { ...store, commit }, queue, clock: manualClock(Date.now() + LEASE_MS) });
    survivor.work();
    await tickUntil([survivor], () => survivor.errors.some(({ message }) => message.includes("was not confirmed")));
    await server.restart();
    await tickUntil([survivor], () => hasStatus(survivor, runId, "accepted"));
    expect(await api.get(runId)).toMatchObject({ value: "hello", usage: { modelCalls: 2 } });
  });

  test("on SIGTERM a worker finishes the run that it has, takes no other, and exits by itself", async () => {
    const where = freshRedis(redis.url);
    const api = member({ store: openStore(where), queue: openQueue(where), clock: manualClock(Date.now()) });
    const started = [await api.start(echo, "one"), await api.start(echo, "two")];
    const child = workerProcess(where, hasQueue);
    await once(child, "message");
    child.kill("SIGTERM");
    expect((await once(child, "message"))[0]).toBe("closing");
    child.send("answer");
    expect(await once(child, "exit")).toEqual([0, null]);

    const views = await Promise.all(started.map(({ runId }) => api.get(runId)));
    expect(views.map(({ status, usage }) => `${status} ${usage.modelCalls}`).sort()).toEqual([
      "accepted 1",
      "running 0",
    ]);
  });
});

test("a takeover doesn't wait behind the queue's backlog", async () => {
  const where = freshRedis(redis.url);
  const [stuck, slow] = [heldModel(), heldModel()];
  const dead = member({ store: openStore(where), model: stuck });
  const { runId } = await dead.start(echo, "orphan");
  await eventually(() => stuck.held.length === 1);
  const api = member({ store: openStore(where), queue: openQueue(where) });
  for (let count = 0; count < 20; count++) await api.start(echo, "backlog");

  const survivor = member({ store: openStore(where), queue: openQueue(where), model: slow });
  const isTakenOver = async () => (await api.history(runId)).some(({ trigger }) => trigger === "worker.lost");
  survivor.work({ concurrency: 1 });
  await eventually(() => slow.held.length === 1);
  await tickUntil([survivor], () => survivor.clock.now() > dead.clock.now() + 2 * LEASE_MS);
  slow.held.pop()!();
  await eventually(isTakenOver);
  expect((await api.runs.list({ status: "accepted" })).length).toBe(1);
});
