import { createHarness, memoryStore, PawlError, type Store, tool } from "pawl";
import { creditLedger } from "pawl/credits";
import { redisStore } from "pawl/redis";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { counting, counts, eventually, latch, never, rig } from "../loop/rig.ts";
import { type RedisServer, startRedis, until } from "../support/redis.ts";

const approver = () => "approve" as const;
const paying = (run: () => unknown, risk: "read" | "write" = "write") =>
  counting({ tools: { pay: tool({ input: z.object({ n: z.number() }), risk, run }) } });
const payOnce = ({ prompt }) => (prompt.at(-1).role === "tool" ? counts(1)[0]! : reply.calls(["pay", { n: 1 }]));

describe("on Redis, a live process keeps its receipts and replies", () => {
  const OUTAGES: Record<string, (server: RedisServer) => Promise<() => Promise<unknown>>> = {
    "refuses writes": async (server) => {
      await server.call("CONFIG", "SET", "min-replicas-to-write", 1);
      return () => server.call("CONFIG", "SET", "min-replicas-to-write", 0);
    },
    "is out of memory": async (server) => {
      await server.call("CONFIG", "SET", "maxmemory", 1);
      return () => server.call("CONFIG", "SET", "maxmemory", 0);
    },
    "is away": async (server) => {
      await server.kill();
      return () => server.restart();
    },
  };

  test.each(Object.keys(OUTAGES))("while the server %s for longer than a lease", async (outage) => {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const [clock, gate, errors] = [manualClock(), latch(), [] as Error[]];
    let [payments, slowReplies] = [0, 0];
    const flow = paying(() => (payments++, gate.wait()));
    const model = scriptedModel((call) =>
      call.text.includes("slow") ? (slowReplies++, gate.wait().then(() => counts(1)[0]!)) : payOnce(call),
    );
    const store = redisStore(server.url);
    const meter = creditLedger(store, { price: () => 7, clock });
    await meter.grant("", 1_000, { id: "opening" });
    const onError = (error: Error) => errors.push(error);
    const harness = createHarness({ workflows: [flow], model, store, meter, clock, approver, onError });
    const inputs = [...Array(20).fill("sheep"), ...Array(5).fill("slow")];
    const runIds = await Promise.all(inputs.map(async (input) => (await harness.start(flow, input)).runId));
    await eventually(() => expect([payments, slowReplies]).toEqual([20, 5]));
    harness.work();

    const mend = await OUTAGES[outage]!(server);
    gate.release(true);
    await eventually(() => expect(errors).not.toEqual([]));
    await clock.advance({ seconds: 18 });
    await mend();
    await until("all have ended", async () => {
      await clock.advance(100);
      return (await harness.runs.list({ status: "running" })).length === 0;
    });

    const results = await Promise.all(runIds.map((runId) => harness.get(runId)));
    expect(results.map(({ status, receipts }) => `${status} ${receipts.length}`)).toEqual(
      inputs.map((input) => (input === "slow" ? "accepted 0" : "accepted 1")),
    );
    expect([payments, model.calls.length]).toEqual([20, 45]);
    await harness.close();
  });
});

/** A store that can be cut off from one process. */
function behindSwitch(inner: Store) {
  const line = { isDown: false };
  const away = () => Promise.reject(new PawlError("store_unavailable", "The store is away."));
  const methods = Object.entries(inner).filter(([name, value]) => typeof value === "function" && name !== "close");
  const store = Object.fromEntries(
    methods.map(([name, method]) => [name, (...args) => (line.isDown ? away() : method(...args))]),
  );
  return { line, store: { ...store, close: async () => {} } as Store };
}

test("a receipt that waited out a long outage is delivered, though another process took the run over", async () => {
  const [shared, clock, gate] = [memoryStore(), manualClock(), latch()];
  const { line, store } = behindSwitch(shared);
  const flow = paying(gate.wait);
  const first = rig(flow, payOnce, { store, clock, approver });
  const runId = await first.start();
  await gate.entered;
  line.isDown = true;
  gate.release(true);
  await clock.advance({ seconds: 20 });
  const second = rig(flow, payOnce, { store: shared, clock, approver });
  expect(await second.harness.wait(runId)).toMatchObject({ on: "reconciliation" });

  await clock.advance({ minutes: 10 });
  line.isDown = false;
  await clock.advance({ seconds: 2 });
  expect(await second.harness.get(runId)).toMatchObject({ status: "accepted", receipts: [{ output: true }] });
  expect(first.errors.length).toBeLessThan(15);
});

test("a caller of `run` is told of an outage after 30 s, and the run goes on", async () => {
  const gate = latch();
  const { line, store } = behindSwitch(memoryStore());
  const { run, skipAhead, clock, model } = rig(counting(), () => gate.wait().then(() => counts(1)[0]!), { store });
  const [running, startMs] = [run("sheep", { key: "only" }), clock.now()];
  await gate.entered;
  line.isDown = true;
  gate.release(true);
  await expect(skipAhead(running)).rejects.toMatchObject({ code: "store_unavailable" });
  expect(Math.floor((clock.now() - startMs) / 1_000)).toBe(30);
  line.isDown = false;
  expect(await skipAhead(run("sheep", { key: "only" }))).toMatchObject({ status: "accepted" });
  expect(model.calls).toHaveLength(1);
});

test("a process that stalls for longer than a lease does not take over its own runs", async () => {
  const [inner, gate] = [manualClock(), latch()];
  let lostMs = 0;
  // The time jumps, and no timer fires meanwhile.
  const clock = { ...inner, now: () => inner.now() + lostMs };
  const { start, harness, model } = rig(counting(), () => gate.wait().then(() => counts(1)[0]!), { clock });
  harness.work({ sweepMs: 100 });
  await Promise.all(Array.from({ length: 50 }, () => start()));
  await inner.advance(0);
  lostMs = 16_000;
  await harness.work({ once: true });
  await inner.advance({ seconds: 10 });
  gate.release(true);
  await inner.advance(0);
  expect(await harness.runs.list({ status: "accepted" })).toHaveLength(50);
  expect(model.calls).toHaveLength(50);
});

test("a worker that starts as the store comes back gives the others time to renew their leases", async () => {
  const [shared, clock, gate, flow] = [memoryStore(), manualClock(), latch(), counting()];
  const { line, store } = behindSwitch(shared);
  const first = rig(flow, () => gate.wait().then(() => counts(1)[0]!), { store, clock });
  await first.start();
  line.isDown = true;
  await clock.advance(19_500);
  line.isDown = false;
  const fresh = rig(flow, counts(2), { store: shared, clock });
  fresh.harness.work();
  await clock.advance({ seconds: 20 });
  expect(fresh.model.calls).toEqual([]);
});

describe("close()", () => {
  const endless = ({ index }) => (index < 9 ? reply.calls(["pay", { n: index }]) : counts(1)[0]!);

  test.each(["model call", "read", "write"])(
    "lets a %s in flight end, starts nothing, and a worker goes on without a takeover",
    async (inFlight) => {
      const [store, clock, gate] = [memoryStore(), manualClock(), latch()];
      let [turn, toolRuns] = [0, 0];
      const flow = paying(
        () => (++toolRuns === 1 && inFlight !== "model call" ? gate.wait() : toolRuns),
        inFlight === "read" ? "read" : "write",
      );
      const script = async () => {
        if (turn === 0 && inFlight === "model call") await gate.wait();
        return endless({ index: turn++ });
      };
      const first = rig(flow, script, { store, clock, approver });
      const second = rig(flow, script, { store, clock, approver });
      const running = first.run("sheep", { key: "only" }).catch((error) => error);
      await gate.entered;
      const closing = first.harness.close();
      gate.release(true);
      await closing;
      expect(await running).toMatchObject({ code: "harness_closed" });
      expect([first.model.calls.length, toolRuns]).toEqual([1, inFlight === "model call" ? 0 : 1]);

      await second.harness.work({ once: true });
      const result = await second.run("sheep", { key: "only" });
      expect([result.status, result.usage.modelCalls, toolRuns]).toEqual(["accepted", 10, 9]);
      expect((await second.harness.history(result.runId)).at(-1)!.budget.after.takeovers).toBeUndefined();
    },
  );

  test("does not wait for a run's turn at a busy provider", async () => {
    const { start, clock, harness, model, store } = rig(counting(), [
      reply.httpError(429, { headers: { "retry-after": "2" } }),
    ]);
    await start();
    await clock.advance(0);
    await start();
    await harness.close();
    expect(model.calls).toHaveLength(1);
    expect(await store.due(clock.now(), { limit: 10 })).toHaveLength(1);
  });

  test("returns though `onEvent` hangs", async () => {
    const { run, harness, skipAhead, clock } = rig(counting(), counts(1), { onEvent: never });
    await run();
    const startMs = clock.now();
    await skipAhead(harness.close());
    expect(clock.now() - startMs).toBe(3_000);
  });

  test("waits for a store that is away, until the receipt is stored", async () => {
    const [shared, gate] = [memoryStore(), latch()];
    const { line, store } = behindSwitch(shared);
    const flow = paying(gate.wait);
    const { start, harness, skipAhead, errors, clock } = rig(flow, payOnce, { store, approver });
    const runId = await start();
    await gate.entered;
    line.isDown = true;
    gate.release(true);
    let isClosed = false;
    const closing = harness.close().then(() => (isClosed = true));
    await clock.advance({ minutes: 2 });
    expect([isClosed, errors.at(-1)]).toMatchObject([false, { code: "store_unavailable" }]);
    line.isDown = false;
    await skipAhead(closing);
    expect(await rig(flow, [], { store: shared }).harness.get(runId)).toMatchObject({ receipts: [{ output: true }] });
  });
});
