import { type Store, tool, workflow } from "pawl";
import { bullmqQueue } from "pawl/bullmq";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { startRedis } from "../support/redis.ts";
import { eachStore } from "../support/stores.ts";
import { approve, echoModel, eventually, hasStatus, member, offerOnly, sweeps, tickUntil } from "./fleet.ts";
import { migrating, version1, version2 } from "./versions.ts";

const contentsOf = async (store: Store, runId: string) => [await store.load(runId), await store.payloads(runId)];

eachStore((open) => {
  test("two versions stand side by side: an old run ends under its own, and a new run takes the newest", async () => {
    const store = open();
    const { runId } = await member({ store, workflows: [version1], queue: offerOnly() }).start(version1, "Ada");
    const both = member({ store, workflows: [version1, version2] });
    await both.work({ once: true });
    await approve(both, runId);
    expect(await both.get(runId)).toMatchObject({ status: "accepted", value: "Hello Ada" });

    const fresh = await both.run("greet", { name: "Bo" });
    await approve(both, fresh.runId);
    expect(await both.get(fresh.runId)).toMatchObject({ value: "Welcome Bo" });
  });

  test("a run that paused under version 1 stays whole, parked and reported until version 1 is back", async () => {
    const store = open();
    const { runId } = await member({ store, workflows: [version1] }).run(version1, "Ada");
    const before = await contentsOf(store, runId);

    const deployed = member({ store, workflows: [version2] });
    await expect(approve(deployed, runId)).rejects.toThrow(/needs version 1 of "greet".*parked and whole/);
    expect((await deployed.doctor()).runs.stuck).toMatchObject([{ runId, version: 1, problem: "missing_version" }]);
    expect(await contentsOf(store, runId)).toEqual(before);

    const mended = member({ store, workflows: [version1, version2] });
    expect(await approve(mended, runId)).toBe("recorded");
    expect(await mended.get(runId)).toMatchObject({ status: "accepted", value: "Hello Ada" });
  });

  test("a worker that lacks a due run's version reports it once a minute, and a migration then resumes it", async () => {
    const store = open();
    const { runId } = await member({ store, workflows: [version1], queue: offerOnly() }).start(version1, "Ada");
    const before = await contentsOf(store, runId);

    const lacking = member({ store, workflows: [version2] });
    const worker = lacking.work();
    await eventually(() => lacking.errors.length > 0);
    await sweeps(lacking, 5);
    expect(lacking.errors).toMatchObject([{ code: "unknown_workflow", message: expect.stringContaining(runId) }]);
    await lacking.clock.advance({ minutes: 1 });
    await tickUntil([lacking], () => lacking.errors.length === 2);
    await worker.stop();
    expect(await contentsOf(store, runId)).toEqual(before);

    const able = member({ store, workflows: [migrating((name) => ({ name }))] });
    await able.work({ once: true });
    await approve(able, runId);
    expect(await able.get(runId)).toMatchObject({ status: "accepted", value: "Welcome Ada" });
  });

  test("a migration that fails leaves the run as it was", async () => {
    const store = open();
    const { runId } = await member({ store, workflows: [version1], queue: offerOnly() }).start(version1, "Ada");
    const before = await contentsOf(store, runId);
    const broken = member({ store, workflows: [migrating(() => ({ name: 7 }) as never)] });
    expect(await broken.work({ once: true })).toEqual({ woken: 0, skipped: 1 });
    expect(broken.errors[0]?.message).toMatch(/could not be migrated to version 2.*name/s);
    expect(await contentsOf(store, runId)).toEqual(before);
  });

  test("a parked run's lifetime still ends it, whether it was waiting or due", async () => {
    const store = open();
    const old = member({ store, workflows: [version1], queue: offerOnly() });
    const runs = [await old.run(version1, "Ada"), await old.start(version1, "Bo")];
    const lacking = member({ store, workflows: [version2] });
    await lacking.clock.advance({ days: 14 });
    expect(await lacking.work({ once: true })).toEqual({ woken: 2, skipped: 0 });
    const views = await Promise.all(runs.map(({ runId }) => lacking.get(runId)));
    expect(views).toMatchObject([
      { status: "cancelled", reason: { code: "approval_expired" } },
      { status: "failed", reason: { code: "lifetime_exceeded" } },
    ]);
  });

  test("a write that was proposed under version 1 runs once after a migration", async () => {
    const paid: unknown[] = [];
    const tools = { pay: tool({ input: z.object({}), risk: "write", run: (args) => paid.push(args) }) };
    const common = { id: "pay", input: z.string(), prompt: (text: string) => text, tools };
    const [first, second] = [workflow(common), workflow({ ...common, version: 2, migrations: { 1: String } })];
    const store = open();
    const model = scriptedModel([reply.call("pay"), "Paid."]);
    const { runId } = await member({ store, model, workflows: [first] }).run(first, "Pay");

    const deployed = member({ store, model, workflows: [second] });
    expect(await approve(deployed, runId)).toBe("recorded");
    expect(await deployed.wait(runId)).toMatchObject({ status: "accepted", value: "Paid." });
    expect(paid).toHaveLength(1);
  });
});

eachStore(
  (open) => {
    test("pages of parked runs don't keep a worker from the runs that it can drive", async () => {
      const store = open();
      const old = member({ store, workflows: [version1], queue: offerOnly() });
      await Promise.all(Array.from({ length: 450 }, () => old.start(version1, "Ada")));
      const deployed = member({ store, workflows: [version2], queue: offerOnly() });
      await deployed.clock.advance(1);
      const { runId } = await deployed.start(version2, { name: "Bo" });
      const worker = member({ store, workflows: [version2], clock: deployed.clock });
      worker.work();
      await eventually(() => hasStatus(worker, runId, "waiting"));
    });

    test("a run isn't starved by workers that lack its version and take its every wake-up", async () => {
      const redis = await startRedis();
      onTestFinished(() => redis.stop());
      const [store, model] = [open(), echoModel()];
      const lacking = member({ store, workflows: [version2], queue: bullmqQueue(redis.url) });
      const neverFirst = { ...bullmqQueue(redis.url), take: async function* () {} };
      const able = member({ store, model, workflows: [version1], queue: neverFirst });
      lacking.work();
      const { runId } = await able.start(version1, "Ada");
      await eventually(() => lacking.errors.length > 0);

      able.work();
      await tickUntil([able], () => hasStatus(able, runId, "waiting"));
      expect(model.calls).toHaveLength(1);
    });
  },
  ["memory"],
);
