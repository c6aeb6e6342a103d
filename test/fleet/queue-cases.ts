// What every queue must do.

import type { HarnessOptions, Queue, Store } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { openStore, type StoreDescription } from "../support/store-description.ts";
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

/** A fresh store with its queue. */
export interface Fleet {
  store: Store;
  /** A further handle on the queue, as another process would have. */
  queue(): Queue;
  /** What is in the queue, as its server shows it. */
  jobs(): Promise<unknown[]>;
  /** Loses all of that. */
  empty(): Promise<unknown>;
  api: ReturnType<typeof member>;
}

/** A member with connections of its own. */
export function memberOn(where: StoreDescription, options: Partial<HarnessOptions> = {}) {
  const store = openStore(where);
  return member({ store, queue: openQueue(where, store), ...options });
}

export async function startMany(api: ReturnType<typeof member>, count: number, tenant?: string): Promise<string[]> {
  const started = await Promise.all(Array.from({ length: count }, () => api.start(echo, `${tenant}`, { tenant })));
  return started.map(({ runId }) => runId);
}

export const acceptedCount = async (api: ReturnType<typeof member>, tenant?: string) =>
  (await api.runs.list({ status: "accepted", tenant, limit: 1_000 })).length;

export function handOverCase(fresh: () => StoreDescription): void {
  test("a run that is started and decided in one process is driven by a worker in another", async () => {
    const where = fresh();
    const [apiModel, workerModel] = [echoModel(), echoModel()];
    const [api, worker] = [memberOn(where, { model: apiModel }), memberOn(where, { model: workerModel })];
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
}

export function queueCases(fleet: () => Fleet): void {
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
    const { store, queue, jobs, empty, api } = fleet();
    await startMany(api, 2);
    await empty();
    const crashing = member({ store, queue: { ...queue(), enqueue: () => Promise.reject(new Error("crashed")) } });
    await startMany(crashing, 1);
    expect(await jobs()).toEqual([]);

    const own = counted(queue());
    member({ store, queue: own }).work();
    await eventually(async () => (await acceptedCount(api)) === 3);
    expect(own.counts.enqueue).toBe(3);
  });

  test("a wake-up that comes early by its worker's clock does nothing, and the run goes on when it is due", async () => {
    const { store, queue, jobs } = fleet();
    const failing = member({
      store,
      model: scriptedModel([reply.httpError(503, { headers: { "retry-after": "5" } })]),
    });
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

  test("work({ once: true }) takes the wake-ups of the runs that it drives out of the queue", async () => {
    const { jobs, api } = fleet();
    await startMany(api, 3);
    expect(await jobs()).toHaveLength(3);
    expect(await api.work({ once: true })).toEqual({ woken: 3, skipped: 0 });
    expect(await jobs()).toEqual([]);
  });
}
