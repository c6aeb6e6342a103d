import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { ACME, billing, counting, patched, price, RIGHT, until, using } from "../credits/setup.ts";
import { latch } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";

/** Keeps a manual clock moving while work on a real store goes on. */
async function whileTimePasses<T>(clock, work: Promise<T>): Promise<T> {
  let isDone = false;
  work.finally(() => (isDone = true)).catch(() => {});
  await until(async () => (await clock.advance(100), isDone));
  return work;
}

const PATIENT = { onEvent: undefined, leaseMs: 3_600_000, timeouts: { codeMs: 3_600_000 } };

eachStore((open) => {
  test.each([
    [100_000, 1],
    [100_000, 3],
    [3_000, 2],
  ])("ten runs at once on %i credits, in %i processes, wait for each other's holds", async (grant, processes) => {
    const gate = latch();
    const { worker, flow, clock, balance, holds } = await billing(
      open(),
      () => gate.wait().then(() => RIGHT),
      counting(),
      grant,
    );
    const workers = Array.from({ length: processes }, () => worker(PATIENT));
    const runs = Array.from({ length: 10 }, (_, at) =>
      workers[at % processes]!.run(flow, "Count", { ...ACME, key: `key-${at}` }),
    );
    await until(() => holds.length >= 5);
    gate.release(true);
    const results = await whileTimePasses(clock, Promise.all(runs));
    expect(results).toMatchObject(Array(10).fill({ status: "accepted", usage: { modelCalls: 1, cost: 70 } }));
    expect(await balance()).toEqual({ available: grant - 700, held: 0 });
  });

  test("a reply that comes after two takeovers keeps the ledger within the budget, and the result agrees", async () => {
    const gate = latch();
    const flow = counting({ budget: { cost: 10_000 }, settings: { maxOutputTokens: 1_000 } });
    const { worker, clock, model, balance } = await billing(
      open(),
      async ({ options: { maxOutputTokens } }, index) => {
        if (index < 2) await gate.wait();
        return reply.json({ count: 3 }, using(10, maxOutputTokens!));
      },
      flow,
    );
    // Their timers never fire, so they renew no lease and never learn that they have lost the run.
    const stalled = () => worker({ clock: { now: clock.now, after: () => () => {} }, onEvent: undefined });
    const [first, second, third] = [stalled(), stalled(), stalled()];
    const { runId } = await first.start(flow, "Count", ACME);
    for (const [at, next] of [second, third].entries()) {
      await until(() => model.calls.length > at);
      await clock.advance({ seconds: 16 });
      void next.wait(runId).catch(() => {});
    }
    await until(async () => (await third.get(runId)).status !== "running");
    gate.release(true);
    await until(async () => (await balance()).held === 0);

    const charged = 1_000_000 - (await balance()).available;
    expect(charged).toBeGreaterThan(6_000);
    expect(charged).toBeLessThanOrEqual(10_000);
    await until(async () => (await third.get(runId)).usage.cost === charged);
    const { usage } = await third.get(runId);
    expect(price(usage)).toBe(charged);
  });
});

describe("in memory", () => {
  eachStore(
    (open) => {
      test("a lost call that could take the whole cost budget is not made again", async () => {
        const flow = counting({ budget: { cost: 10_000 } });
        const { worker, clock, model } = await billing(open(), [reply.hang(), RIGHT], flow);
        const stalled = worker({ clock: { now: clock.now, after: () => () => {} }, onEvent: undefined });
        const { runId } = await stalled.start(flow, "Count", ACME);
        await clock.advance({ seconds: 16 });
        expect(await worker().wait(runId)).toMatchObject({ reason: { exhausted: "cost" }, usage: { cost: 0 } });
        expect(model.calls).toHaveLength(1);
      });

      test.each([{}, { settings: { maxOutputTokens: 4_096 } }])(
        "a balance is spent down to about the price of a call, with %j",
        async (options) => {
          const { worker, flow, balance } = await billing(open(), () => RIGHT, counting(options), 17_896);
          const harness = worker();
          let result: any;
          do result = await harness.run(flow, "hi", ACME);
          while (result.status === "accepted");
          expect(result.reason).toEqual({ code: "credit_refused", message: expect.any(String) });
          // What is left is the bound on a prompt with a schema, and the shortest reply.
          expect((await balance()).available).toBeGreaterThanOrEqual(0);
          expect((await balance()).available).toBeLessThan(2_000);
        },
      );

      test("a model that writes all that it may can't overdraw the balance", async () => {
        const greedy = ({ options: { maxOutputTokens } }) => reply.json({ count: 3 }, using(40, maxOutputTokens));
        const { run, balance } = await billing(open(), greedy, counting(), 5_000);
        expect(await run()).toMatchObject({ status: "accepted" });
        expect((await balance()).available).toBeGreaterThanOrEqual(0);
      });

      test("a run makes do with what is free, once it can't wait any longer for a hold", async () => {
        const flow = counting({ budget: { throttles: 2 } });
        const { run, ledger, clock } = await billing(open(), [RIGHT], flow, 30_000);
        const stuck = { id: "stuck", runId: "", workflow: "", provider: "", model: "", ...ACME };
        await ledger.reserve({ ...stuck, ...using(25_000, 0), expiresAtMs: clock.now() + 3_600_000 } as any);
        expect(await run()).toMatchObject({ status: "accepted" });
      });

      test("a dead worker's hold keeps nobody waiting for long, while the rest of the balance will do", async () => {
        const { worker, flow, ledger, clock } = await billing(open(), () => RIGHT, counting(), 40_000);
        const stuck = { id: "stuck", runId: "", workflow: "", provider: "", model: "", ...ACME };
        await ledger.reserve({ ...stuck, ...using(25_000, 0), expiresAtMs: clock.now() + 3_600_000 } as any);
        const harness = worker({ onEvent: undefined });
        await Promise.all(Array.from({ length: 10 }, () => harness.start(flow, "Count", ACME)));
        await clock.advance({ seconds: 30 });
        expect(await harness.runs.list({ status: "accepted" })).toHaveLength(10);
      });

      test("a meter that refuses for reasons of its own is not waited for", async () => {
        const { run, meter } = await billing(open(), []);
        const result = await run({ meter: patched(meter, { reserve: async () => false }), onEvent: undefined });
        expect(result).toMatchObject({ status: "failed", reason: { code: "credit_refused" } });
      });

      test("a `price` that returns a promise is refused by name, and its rejection ends nothing", async () => {
        const { run, model } = await billing(open(), []);
        const result = await run({ meter: undefined, price: () => Promise.reject(new Error("No prices.")) });
        expect(result).toMatchObject({
          status: "failed",
          reason: { message: expect.stringMatching(/price.*promise/) },
        });
        expect(model.calls).toEqual([]);
      });
    },
    ["memory"],
  );
});
