import { readFileSync } from "node:fs";
import { createHarness, memoryStore, type Store, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { ACME, billing, counting, price, RIGHT, until, WRONG } from "../credits/setup.ts";
import { counted } from "../fleet/fleet.ts";
import { restoreRedis, restoreSqlite } from "../format/dumps.ts";
import { openSpecimens, WRITTEN_AT_MS } from "../format/specimens.ts";
import { latch } from "../loop/rig.ts";
import { eachSharedStore, eachStore } from "../support/stores.ts";

const CACHED = { inputTokens: 100, cacheReadTokens: 60, cacheWriteTokens: 20, outputTokens: 10, reasoningTokens: 4 };

/** A call of "small" costs 13 and one of "large" 130. "ask" calls once more after its review. The clock starts on 1 January. */
function shop(store: Store, more: object = {}) {
  const clock = manualClock();
  const text = { input: z.string(), prompt: String };
  const small = scriptedModel(() => reply.text("Yes.", { usage: { inputTokens: 10, outputTokens: 1 } }), {
    modelId: "small",
  });
  const large = scriptedModel(() => reply.text("Indeed.", { usage: CACHED }), { modelId: "large" });
  const errors: Error[] = [];
  const harness = createHarness({
    workflows: [
      workflow({ id: "quick", ...text }),
      workflow({ id: "deep", ...text, model: large }),
      workflow({ id: "ask", ...text, checks: (check) => [check.review()] }),
    ],
    model: small,
    price,
    approver: () => "pending",
    onError: (error) => errors.push(error),
    store,
    clock,
    ...more,
  });
  onTestFinished(() => harness.close());
  return { harness, clock, errors };
}

const spendIn = ({ toolCalls: _calls, activeMs: _time, ...spend }) => spend;

eachStore(
  (open) => {
    test("calls are grouped by model, workflow, tenant and day, and add up to the ledger's charges", async () => {
      const store = open();
      const meter = creditLedger(store, { price });
      for (const tenant of ["acme", "globex"]) await meter.grant(tenant, 1e6, { id: "opening" });
      const { harness, clock } = shop(store, { meter, price: undefined });
      await harness.run("quick", "a", ACME);
      await harness.run("deep", "b", ACME);
      await clock.advance({ hours: 24 });
      await harness.run("deep", "c", ACME);
      await harness.run("deep", "d", { tenant: "globex", thread: "t" });

      const { total, groups } = await harness.usage({ by: ["day", "tenant", "model", "workflow"] });
      const large = { model: "scripted/large", workflow: "deep", modelCalls: 1, ...CACHED, cost: 130 };
      expect(groups).toMatchObject([
        { day: "2030-01-01", tenant: "acme", ...large },
        { day: "2030-01-01", tenant: "acme", model: "scripted/small", workflow: "quick", cacheReadTokens: 0, cost: 13 },
        { day: "2030-01-02", tenant: "acme", ...large },
        { day: "2030-01-02", tenant: "globex", ...large },
      ]);
      expect(total).toMatchObject({ modelCalls: 4, inputTokens: 310, cacheReadTokens: 180, reasoningTokens: 12 });
      for (const { tenant, cost } of (await harness.usage({ by: ["tenant"] })).groups)
        expect(await meter.balance(tenant!)).toEqual({ available: 1e6 - cost, held: 0 });
      expect(await harness.usage({ tenant: "acme", workflow: "deep" })).toMatchObject({
        total: { cost: 260 },
        groups: [],
      });
    });

    test("a span takes in the calls made in it, by a live run that began before it, and reads no run that had ended", async () => {
      const store = counted(open());
      const { harness, clock } = shop(store);
      await clock.advance({ hours: 23 });
      await harness.run("deep", "over before the span");
      await harness.run("ask", "begun before the span");
      await clock.advance({ hours: 1 });
      const [{ id, digest, runId }] = await harness.approvals.list();
      const reviewer = { id: "rae", roles: ["approver"] };
      await harness.approvals.decide(id, { digest, reviewer, decision: "revise", note: "Again." });
      expect(await harness.wait(runId)).toMatchObject({ status: "waiting", usage: { modelCalls: 2 } });

      const before = { ...store.counts };
      expect((await harness.usage({ since: "2030-01-02" })).total).toMatchObject({ modelCalls: 1, cost: 13 });
      expect(store.counts).toEqual({ ...before, list: (before.list ?? 0) + 1, events: (before.events ?? 0) + 1 });
      expect((await harness.usage({ until: "2030-01-02T01:00:00+01:00" })).total).toMatchObject({ cost: 143 });
    });

    test("a lost call costs nothing until its late reply comes, and then counts on the day that it was made", async () => {
      const stalled = latch<typeof WRONG>();
      const flow = counting({ budget: { cost: 100_000 } });
      const { run, worker, model, clock, balance } = await billing(
        open(),
        (_, at) => (at ? RIGHT : stalled.wait()),
        flow,
      );
      await clock.advance({ hours: 23, minutes: 50 });
      const first = run({ clock: { now: () => clock.now(), after: () => () => {} } });
      await until(() => model.calls.length);
      expect((await worker().usage()).total).toMatchObject({ modelCalls: 1, inputTokens: 0, cost: 0 });
      await clock.advance({ minutes: 35 });
      const { runId, usage } = await run();
      expect((await worker().usage()).total).toMatchObject({ ...spendIn(usage), cost: 70, estimated: true });

      stalled.release(WRONG);
      await first;
      const { total, groups } = await worker().usage({ by: ["day"] });
      expect(total).toMatchObject(spendIn((await worker().get(runId)).usage));
      expect(groups).toMatchObject([
        { day: "2030-01-01", modelCalls: 1, inputTokens: 10, cost: 40 },
        { day: "2030-01-02", modelCalls: 1, inputTokens: 40, cost: 70 },
      ]);
      expect((await balance()).available).toBe(1e6 - total.cost);
    });

    test("it is the same after retention has removed the payloads", async () => {
      const { harness, clock } = shop(open(), { retention: { payloadsMs: 1_000 } });
      const { runId } = await harness.run("deep", "a");
      const report = await harness.usage({ by: ["model"] });
      await clock.advance({ hours: 1 });
      await harness.work({ once: true });
      await expect(harness.get(runId)).rejects.toMatchObject({ code: "payload_erased" });
      expect([report.total.cost, await harness.usage({ by: ["model"] })]).toEqual([130, report]);
    });
  },
  ["memory", "sqlite", "redis", "cluster"],
);

eachSharedStore(({ fresh, open }, kind) => {
  test("runs that 0.1.0 stored, in every state, add up to their results", async () => {
    const where = fresh();
    const dump = (name: string) => readFileSync(new URL(`../fixtures/format-1/${name}`, import.meta.url), "utf8");
    if (where.kind === "sqlite") restoreSqlite(where.path, dump("sqlite.sql"));
    if (where.kind === "redis") await restoreRedis(where.url, where.prefix, dump("redis.jsonl"));
    const store = open(where);
    const { harness } = openSpecimens(store, manualClock(WRITTEN_AT_MS), false);
    const records = await Promise.all((await harness.runs.list()).map(({ runId }) => store.load(runId)));
    const sum = (pick) => records.reduce((all, run) => all + (pick(JSON.parse(run!.record).context) ?? 0), 0);
    expect([kind, sum(({ spent }) => spent.cost) > 0]).toEqual([kind, true]);
    expect((await harness.usage()).total).toMatchObject({
      modelCalls: sum(({ spent }) => spent.modelCalls),
      cost: sum(({ spent }) => spent.cost),
      inputTokens: sum(({ usage }) => usage.inputTokens),
      outputTokens: sum(({ usage }) => usage.outputTokens),
    });
  });
});

test("calls that failed or were turned away count as their run counts them", async () => {
  const script = [reply.httpError(500), reply.httpError(429), WRONG, RIGHT];
  const { worker, flow } = await billing(memoryStore(), script, counting({ budget: { modelCalls: 6 } }));
  const harness = worker({ transport: { attempts: 1 } });
  const { usage, status } = await harness.run(flow, "Count", ACME);
  expect([status, usage.modelCalls]).toEqual(["accepted", 3]);
  expect((await harness.usage()).total).toMatchObject(spendIn(usage));
});

test("a caller's view has only what that caller may see", async () => {
  const { harness } = shop(memoryStore());
  await harness.run("quick", "a", { tenant: "acme", actor: "ada" });
  await harness.run("deep", "b", { tenant: "acme", actor: "bo" });
  await harness.run("deep", "c", { tenant: "globex", actor: "ada" });
  await harness.run("quick", "d");
  const costFor = async (caller, query = {}) => (await harness.as(caller).usage(query)).total.cost;
  expect(await costFor({ tenant: "acme", actor: "ada" })).toBe(13);
  expect(await costFor({ tenant: "acme", actor: "ada" }, { tenant: "globex" })).toBe(13);
  expect(await costFor({ tenant: "acme", actor: "root", roles: ["admin"] })).toBe(143);
  expect(await costFor({ actor: "ada" })).toBe(0);
  expect((await harness.usage({ by: ["tenant"] })).groups.map(({ tenant }) => tenant)).toEqual([
    undefined,
    "acme",
    "globex",
  ]);
});

test("a damaged run is counted as unreadable, and a store that is away is an error", async () => {
  const store = memoryStore();
  const { harness, errors } = shop(store);
  const { runId } = await harness.run("deep", "a");
  await harness.run("quick", "b");
  await store.rewriteLog!(runId, [[0, "{"]]);
  expect(await harness.usage()).toMatchObject({ total: { cost: 13 }, unreadable: 1 });
  expect(errors).toMatchObject([{ code: "record_corrupt" }]);
  const away = shop({ ...store, events: () => Promise.reject(new Error("away")) });
  await expect(away.harness.usage()).rejects.toThrow("away");
});

test("it reads on past a page, a few logs at a time, and lets the event loop turn", async () => {
  const inner = memoryStore();
  let [reading, most, turns] = [0, 0, 0];
  async function events(runId: string, skip: number) {
    most = Math.max(most, ++reading);
    return inner.events(runId, skip).finally(() => reading--);
  }
  const { harness } = shop({ ...inner, events });
  for (let at = 0; at < 1_050; at++) await harness.run("quick", "a");
  setImmediate(() => turns++);
  expect([(await harness.usage()).total.modelCalls, most, turns]).toEqual([1_050, 32, 1]);
});

test.each([
  { since: "2030-01-01T10:00" },
  { until: "2030-02-30" },
  { since: new Date(NaN) },
  { by: ["actor"] },
  { since: "2030-01-02", until: "2030-01-01" },
])("%j is refused", (query: any) =>
  expect(shop(memoryStore()).harness.usage(query)).rejects.toMatchObject({ code: "invalid_argument" }),
);
