import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { memoryStore, type Store, workflow } from "pawl";
import { redisStore } from "pawl/redis";
import { sqliteStore } from "pawl/sqlite";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { startRedis } from "../support/redis.ts";
import { eachStore } from "../support/stores.ts";
import { counted, echo, member, offerOnly, reviewed } from "./fleet.ts";
import { migrating, version1 } from "./versions.ts";

/** Stores runs with their records or payloads changed on the way in. */
const tampered = (store: Store, change: (commit: Parameters<Store["commit"]>[0]) => object): Store => ({
  ...store,
  commit: (commit) => store.commit({ ...commit, ...change(commit) }),
  close: async () => {},
});

eachStore((open) => {
  test("the doctor names each live run that would not resume, and why, and writes nothing", async () => {
    const store = open();
    const staged = (name: string) =>
      workflow({ id: "staged", input: z.string(), stages: (stages) => stages.model(name, { prompt: (text) => text }) });
    const [before, gone] = [staged("draft"), workflow({ id: "gone", input: z.string(), prompt: (text) => text })];
    const startOn = async (own: Store, name: string, input = "text") => {
      const harness = member({ store: own, workflows: [version1, before, gone, echo], queue: offerOnly() });
      return (await harness.start(name, input)).runId;
    };
    const newer = ({ record }: { record: string }) => ({
      record: JSON.stringify({ ...JSON.parse(record), format: 99 }),
    });
    const expected = {
      [await startOn(store, "gone")]: "missing_version",
      [await startOn(store, "staged")]: "changed_stages",
      [await startOn(store, "greet", "unmigratable")]: "migration_fails",
      [await startOn(
        tampered(store, () => ({ record: "{" })),
        "echo",
      )]: "record_corrupt",
      [await startOn(
        tampered(store, () => ({ payloads: [] })),
        "echo",
      )]: "record_corrupt",
      [await startOn(tampered(store, newer), "echo")]: "format_too_new",
    };
    await startOn(store, "echo");
    await member({ store, workflows: [version1] }).run(version1, "Ada");
    await member({ store, workflows: [gone] }).run(gone, "ended, so it needs no version");

    const watched = counted({ ...store, close: async () => {} });
    const next = migrating((name) => ({ name: name === "Ada" ? name : (7 as never) }));
    const { ok, runs } = await member({ store: watched, workflows: [next, staged("write"), echo] }).doctor();
    expect(Object.fromEntries(runs.stuck.map(({ runId, problem }) => [runId, problem]))).toEqual(expected);
    expect({ ok, live: runs.live, migrating: runs.migrating }).toEqual({ ok: false, live: 8, migrating: 1 });
    expect(Object.keys(watched.counts).sort()).toEqual(["list", "load", "payloads", "verify"]);
  });

  test("the doctor looks at every page of live runs", async () => {
    const harness = member({ store: open() });
    await Promise.all(Array.from({ length: 120 }, () => harness.run(reviewed, "text")));
    expect(await harness.doctor()).toMatchObject({ ok: true, store: { ok: true }, runs: { live: 120, stuck: [] } });
  });
});

test("the doctor tries each distinct model once, those of routes, routers and judges included", async () => {
  const named = (modelId: string, step: Parameters<typeof scriptedModel>[0] = () => "OK") =>
    scriptedModel(step, { modelId });
  const [main, router, judge] = [named("main"), named("router"), named("judge")];
  const locked = named("locked", [reply.httpError(401)]);
  const routed = workflow({
    id: "routed",
    input: z.string(),
    prompt: (text) => text,
    routes: { one: { model: main }, two: { model: locked } },
    router: { model: router },
    checks: (check) => [check.judge("rude", { criteria: "It is polite.", model: judge })],
  });
  const harness = member({ store: memoryStore(), workflows: [routed, echo], model: main });

  expect(await harness.doctor({ models: false })).toMatchObject({ ok: true, models: [] });
  const { ok, models } = await harness.doctor();
  expect(ok).toBe(false);
  const verdicts = Object.fromEntries(models.map((each) => [each.model, each.ok]));
  expect(verdicts).toEqual({ main: true, locked: false, router: true, judge: true });
  expect(main.calls).toHaveLength(1);
});

test("the doctor reports a store that is unsafe, and one that is away, without throwing", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  await member({ store: redisStore(redis.url) }).run(reviewed, "text");
  await redis.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
  expect(await member({ store: redisStore(redis.url) }).doctor()).toMatchObject({
    ok: false,
    store: { ok: false, message: expect.stringContaining("noeviction") },
    runs: { live: 1 },
  });
  await redis.kill();
  const { store } = await member({ store: redisStore(redis.url, { timeoutMs: 200 }) }).doctor();
  expect(store).toEqual({ ok: false, message: expect.stringContaining("unavailable") });
});

test("pawl doctor exits with 1 and names the parked run or the stale request, and with 0 once all is well", async () => {
  const dir = mkdtempSync(join(tmpdir(), "pawl-doctor-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));
  const path = join(dir, "pawl.db");
  const { runId } = await member({ store: sqliteStore(path), workflows: [version1] }).run(version1, "Ada");

  function doctor(versions: string[], ...args: string[]) {
    const config = join(dir, `${versions.join("-")}.config.ts`);
    const from = (path: string) => JSON.stringify(source(path));
    writeFileSync(
      config,
      `import { createHarness } from ${from("../../index.ts")};
      import { sqliteStore } from ${from("../../persistence/sqlite/index.ts")};
      import { scriptedModel } from ${from("../../integrations/testing/index.ts")};
      import { stricter, version1, version2 } from ${from("versions.ts")};
      const workflows = [${versions.join()}];
      export default createHarness({ workflows, model: scriptedModel(["OK"]), store: sqliteStore(${JSON.stringify(path)}) });`,
    );
    const command = ["--import", "tsx", source("../../cli/main.ts"), "doctor", "--config", config, ...args];
    return new Promise<{ code: unknown; out: string }>((resolve) =>
      execFile(process.execPath, command, (error, out, err) => resolve({ code: error?.code ?? 0, out: out || err })),
    );
  }

  const [parked, stale, well] = await Promise.all([
    doctor(["version2"]),
    doctor(["stricter"]),
    doctor(["version1", "version2"], "--json"),
  ]);
  expect(stale).toEqual({ code: 1, out: expect.stringMatching(/FAIL +requests +0 of 1 [^]*changed_rules: greet/) });
  expect(stale.out).toContain(`${runId}.1`);
  expect(parked).toEqual({ code: 1, out: expect.stringContaining("missing_version: greet, version 1 (1)") });
  expect(parked.out).toContain(runId);
  expect(well.code).toBe(0);
  expect(JSON.parse(well.out)).toMatchObject({ ok: true, models: [{ ok: true }], runs: { live: 1, stuck: [] } });
});
