import { memoryStore } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { counting, counts, guess, latch, rig } from "../loop/rig.ts";

const busy = (headers?: Record<string, string>) => reply.httpError(429, { headers });
const times = <T>(count: number, make: (at: number) => T): T[] => Array.from({ length: count }, (_, at) => make(at));
const [ONE] = counts(1);

describe("a call that a busy provider turns away", () => {
  test.each([
    ["a 429", busy(), "rate_limited"],
    ["a 529", reply.httpError(529, { body: { error: { type: "overloaded_error" } } }), "provider_unavailable"],
    [
      "a 503 that says so",
      reply.httpError(503, { body: { error: { message: "The model is overloaded." } } }),
      "provider_unavailable",
    ],
  ])("with %s spends neither a model call nor a replay", async (_, refusal, code) => {
    const flow = counting({ budget: { modelCalls: 1, replays: 0 } });
    const { run, skipAhead, harness } = rig(flow, [...times(7, () => refusal), ONE!]);
    const result = await skipAhead(run());
    expect(result).toMatchObject({ status: "accepted", usage: { modelCalls: 1 } });
    const history = await harness.history(result.runId);
    expect(history.at(-1)!.budget.after).toMatchObject({ modelCalls: 1, throttles: 7 });
    expect(history.find(({ transition }) => transition === "wait")!.reason).toBe(code);
    const attempts = history.filter(({ transition }) => transition === "invoke").map(({ attempt }) => attempt!.id);
    expect(new Set(attempts).size).toBe(8);
  });

  test("ends with its own budget line", async () => {
    const { run, skipAhead, model } = rig(counting({ budget: { throttles: 3 } }), () => busy());
    expect(await skipAhead(run())).toMatchObject({
      status: "failed",
      reason: { code: "rate_limited", exhausted: "throttles" },
    });
    expect(model.calls).toHaveLength(4);
  });

  test("waits in the store, so another process carries it on with what is left", async () => {
    const [store, clock, flow] = [memoryStore(), manualClock(), counting()];
    const first = rig(flow, [busy({ "retry-after": "30" })], { store, clock });
    const runId = await first.start();
    await clock.advance(0);
    await first.harness.close();

    const second = rig(flow, counts(1), { store, clock });
    await clock.advance({ seconds: 29 });
    await second.harness.work({ once: true });
    expect(second.model.calls).toHaveLength(0);
    await clock.advance({ seconds: 1 });
    await second.harness.work({ once: true });
    expect(await second.harness.get(runId)).toMatchObject({ status: "accepted", usage: { activeMs: 30_000 } });
  });

  test("opens no breaker", async () => {
    const { run, skipAhead, harness } = rig(counting(), [busy(), busy(), ONE!], { breaker: { failures: 1 } });
    expect(await skipAhead(run())).toMatchObject({ status: "accepted" });
    expect(harness.breakers.list()).toEqual([]);
  });

  test("takes the way out that names its code, after its replays", async () => {
    const flow = counting({ fallback: { ...guess, on: ["rate_limited"] } });
    const { run, skipAhead, model } = rig(flow, () => busy());
    expect(await skipAhead(run())).toMatchObject({ status: "degraded", reason: { exhausted: "replays" } });
    expect(model.calls).toHaveLength(3);
  });

  test("is waited for when it is a judge's", async () => {
    const flow = counting({ checks: (check) => [check.judge("unkind", { criteria: "It is kind." })] });
    const { run, skipAhead } = rig(flow, [ONE!, ...times(4, () => busy()), reply.json({ pass: true })]);
    expect(await skipAhead(run())).toMatchObject({ status: "accepted", usage: { modelCalls: 2 } });
  });
});

describe("a stated wait", () => {
  test.each([1, 120])("of %i s holds back the calls of other runs too", async (seconds) => {
    const { start, clock, model, harness } = rig(counting(), (_, index) =>
      index === 0 ? busy({ "retry-after": `${seconds}` }) : ONE!,
    );
    const runIds = [await start()];
    await clock.advance(0);
    runIds.push(await start(), await start());
    await clock.advance(seconds * 1_000 - 1);
    expect(model.calls).toHaveLength(1);
    await clock.advance(1);
    for (const runId of runIds) expect(await harness.get(runId)).toMatchObject({ status: "accepted" });
  });

  test("of one tenant's key holds back no other tenant", async () => {
    const models = { acme: scriptedModel([busy({ "retry-after": "60" })]), globex: scriptedModel(counts(1)) };
    const flow = counting();
    const { harness, clock, run } = rig(flow, [], { resolve: ({ tenant }) => ({ model: models[tenant!] }) });
    await harness.start(flow, "sheep", { tenant: "acme" });
    await clock.advance(0);
    expect(await run("sheep", { tenant: "globex" })).toMatchObject({ status: "accepted" });
  });
});

describe("the limiter", () => {
  /** A provider whose calls take `callMs`, and which turns away those beyond `room()`. */
  function crowded(room: () => number, callMs: number, options = {}) {
    const seen = { out: 0, most: 0, refused: 0 };
    const made = rig(
      counting(),
      async () => {
        if (seen.out >= room()) return (seen.refused++, busy());
        seen.most = Math.max(seen.most, ++seen.out);
        await new Promise<void>((resolve) => made.clock.after(callMs, resolve));
        seen.out--;
        return ONE!;
      },
      { leaseMs: 3_600_000, ...options },
    );
    const runAll = async (count: number) => {
      const results = await made.skipAhead(Promise.all(times(count, () => made.run())));
      return new Set(results.map(({ status }) => status));
    };
    return { ...made, seen, runAll };
  }

  test.each([
    [1, 50],
    [3, 20_000],
    [50, 2_000],
  ])("keeps refusals rare where %i calls of %i ms fit at once", async (room, callMs) => {
    const { seen, runAll } = crowded(() => room, callMs);
    expect(await runAll(400)).toEqual(new Set(["accepted"]));
    expect(seen.most).toBe(room);
    expect(seen.refused).toBeLessThan(160);
  });

  test("lets everything through to a provider that refuses nothing", async () => {
    const { seen, runAll } = crowded(() => Infinity, 10_000);
    await runAll(300);
    expect(seen.most).toBe(300);
  });

  test("finds the room again once a provider has recovered", async () => {
    let room = 1;
    const { seen, runAll } = crowded(() => room, 5_000);
    await runAll(3);
    room = Infinity;
    await runAll(200);
    expect(seen.most).toBeGreaterThan(100);
  });

  test("lets a run in line be cancelled, and gives its turn to the next", async () => {
    const { start, clock, harness, model } = rig(counting(), (_, index) =>
      index === 0 ? busy({ "retry-after": "2" }) : ONE!,
    );
    await start();
    await clock.advance(0);
    const [cancelled, next] = [await start(), await start()];
    await harness.cancel(cancelled);
    await clock.advance({ seconds: 2 });
    expect([await harness.get(cancelled), await harness.get(next)]).toMatchObject([
      { status: "cancelled", usage: { modelCalls: 0 } },
      { status: "accepted" },
    ]);
    expect(model.calls).toHaveLength(3);
  });

  test("gets back the place of a request that is then not sent", async () => {
    const { run, model } = rig(counting({ budget: { tokens: 1 } }));
    for (let at = 0; at < 100; at++) expect(await run()).toMatchObject({ reason: { exhausted: "tokens" } });
    expect(model.calls).toEqual([]);
  });
});

test("`start` has a bounded number of runs in hand, and leaves the rest due for any worker", async () => {
  const [store, clock, flow, gate] = [memoryStore(), manualClock(), counting(), latch()];
  const starter = rig(flow, () => gate.wait().then(() => ONE!), { store, clock, concurrency: 3 });
  const runIds = await Promise.all(times(10, () => starter.start()));
  await clock.advance(0);
  expect(starter.model.calls).toHaveLength(3);
  expect(await store.due(clock.now(), { limit: 100 })).toHaveLength(7);

  const worker = rig(flow, () => ONE!, { store, clock });
  await worker.harness.work({ once: true });
  gate.release(true);
  await clock.advance(0);
  expect([starter.model.calls.length, worker.model.calls.length]).toEqual([3, 7]);
  for (const runId of runIds) expect(await worker.path({ runId })).not.toContain("takeOver");
});

test("`start` gets to every run by itself", async () => {
  const { start, clock, harness } = rig(counting(), () => ONE!, { concurrency: 2 });
  await Promise.all(times(20, () => start()));
  await clock.advance(0);
  expect(await harness.runs.list({ status: "accepted" })).toHaveLength(20);
});

test("a backlog of many more pauses than a run has throttles gets through", async () => {
  let [windowEndsAtMs, served] = [0, 0];
  const { run, skipAhead, clock } = rig(counting({ budget: { throttles: 20 } }), () => {
    if (clock.now() >= windowEndsAtMs) [windowEndsAtMs, served] = [clock.now() + 3_000, 0];
    return served++ < 2 ? ONE! : busy({ "retry-after-ms": `${windowEndsAtMs - clock.now()}` });
  });
  const results = await skipAhead(Promise.all(times(70, () => run())));
  expect(new Set(results.map(({ status }) => status))).toEqual(new Set(["accepted"]));
});

describe("with no room left", () => {
  function slowRig() {
    const flow = counting();
    const made = rig(flow, () => new Promise((resolve) => made.clock.after(1_000, () => resolve(ONE!))), {
      concurrency: 2,
    });
    return { ...made, flow };
  }

  test("one tenant's backlog keeps another waiting for one turn", async () => {
    const { harness, flow, clock } = slowRig();
    for (let at = 0; at < 50; at++) await harness.start(flow, "sheep", { tenant: "acme" });
    const { runId } = await harness.start(flow, "sheep", { tenant: "globex" });
    await clock.advance({ seconds: 2 });
    expect(await harness.get(runId)).toMatchObject({ status: "accepted" });
  });

  test("callers who wait keep to the bound", async () => {
    const { harness, start, clock, model } = slowRig();
    for (const runId of await Promise.all(times(60, () => start()))) void harness.wait(runId);
    await clock.advance(20_500);
    expect(model.calls).toHaveLength(2 * 21);
  });

  test("a run in hand can still wait for one in line", async () => {
    const { harness, start, skipAhead } = rig(
      counting(),
      async ({ text }) => (text.includes("parent") && (await harness.wait(await start("child"))), ONE!),
      { concurrency: 1 },
    );
    expect(await skipAhead(harness.wait(await start("parent")))).toMatchObject({ status: "accepted" });
  });
});
