import type { Harness } from "pawl";
import { redisStore } from "pawl/redis";
import { expect, onTestFinished, test } from "vitest";
import { dumpRedis, dumpSqlite } from "../format/dumps.ts";
import { startRedis } from "../support/redis.ts";
import { eachSharedStore, eachStore, type StoreDescription } from "../support/stores.ts";
import { approve, echo, eventually, member, reviewed } from "./fleet.ts";

const DAY_MS = 86_400_000;

const idsOf = (runs: { runId: string }[]) => runs.map(({ runId }) => runId);

async function paged(harness: Harness, query: Parameters<Harness["runs"]["list"]>[0]) {
  const runs = [];
  for (let page = await harness.runs.list({ ...query, limit: 4 }); page.length > 0; ) {
    runs.push(...page);
    page = await harness.runs.list({ ...query, limit: 4, after: page.at(-1)!.cursor });
  }
  return idsOf(runs);
}

eachStore((open) => {
  test("without retention, nothing is ever removed", async () => {
    const harness = member({ store: open() });
    const { runId } = await harness.run(echo, "kept");
    await harness.clock.advance({ days: 3_650 });
    await harness.work({ once: true });
    expect(await harness.get(runId)).toMatchObject({ value: "kept" });
  });

  test("payloads go first and events later, each counted from the run's end", async () => {
    const store = open();
    const harness = member({ store, retention: { payloadsMs: DAY_MS, eventsMs: 7 * DAY_MS } });
    const after = async (durationMs: number) =>
      harness.clock.advance(durationMs).then(() => harness.work({ once: true }));
    const { runId } = await harness.run(reviewed, "secret");
    await after(2 * DAY_MS);
    await approve(harness, runId);
    const history = await harness.history(runId);

    await after(DAY_MS - 1);
    expect(await harness.get(runId)).toMatchObject({ value: "secret" });
    await after(1);
    expect(await store.payloads(runId)).toEqual({});
    await expect(harness.get(runId)).rejects.toMatchObject({ code: "payload_erased" });
    expect(await harness.history(runId)).toEqual(history);
    expect(await harness.runs.list()).toMatchObject([{ runId, status: "accepted" }]);

    await after(6 * DAY_MS);
    await expect(harness.history(runId)).rejects.toMatchObject({ code: "run_not_found" });
    expect(await harness.runs.list()).toEqual([]);
  });

  test("a worker applies retention to more runs than one batch holds", async () => {
    const harness = member({ store: open(), retention: { eventsMs: 1 } });
    await Promise.all(Array.from({ length: 210 }, () => harness.run(echo, "text")));
    await harness.clock.advance(1);
    harness.work();
    await eventually(async () => (await harness.runs.list()).length === 0);
  });

  test("erasing a run frees its key, and a live run is refused", async () => {
    const harness = member({ store: open() });
    const { runId } = await harness.run(reviewed, "first", { key: "k" });
    await expect(harness.erase(runId)).rejects.toMatchObject({ code: "run_is_live" });
    await harness.cancel(runId);
    expect(await harness.erase(runId)).toEqual({ erased: 1, live: [] });
    await expect(harness.erase(runId)).rejects.toMatchObject({ code: "run_not_found" });
    expect(await harness.run(reviewed, "second", { key: "k" })).toMatchObject({ runId, status: "waiting" });
  });

  test("the operator can erase a live run whose record is corrupt, but not one in a newer format", async () => {
    const store = open();
    const storedAs = (record: string) =>
      member({ store: { ...store, commit: (commit) => store.commit({ ...commit, record }), close: async () => {} } });
    const corrupt = await storedAs("{").run(reviewed, "text", { tenant: "acme", actor: "ada" });
    const newer = await storedAs('{"format":99}').run(reviewed, "text");
    const harness = member({ store });
    const admin = harness.as({ tenant: "acme", actor: "root", roles: ["admin"] });
    await expect(admin.erase(corrupt.runId)).rejects.toMatchObject({ code: "record_corrupt" });
    await expect(harness.erase(newer.runId)).rejects.toMatchObject({ code: "format_too_new" });

    expect(await harness.erase(corrupt.runId)).toEqual({ erased: 1, live: [] });
    const left = [harness.runs.list(), harness.approvals.list(), store.due(Number.MAX_SAFE_INTEGER, { limit: 10 })];
    for (const rows of left) expect(idsOf(await rows)).toEqual([newer.runId]);
  });

  test("erasing a tenant takes all its finished runs, names its live ones, and leaves other tenants alone", async () => {
    const harness = member({ store: open() });
    await Promise.all(Array.from({ length: 210 }, () => harness.run(echo, "text", { tenant: "acme" })));
    const live = await harness.run(reviewed, "text", { tenant: "acme" });
    const other = await harness.run(echo, "text", { tenant: "acme2" });
    const outsider = harness.as({ tenant: "acme2", actor: "root", roles: ["admin"] });
    await expect(outsider.erase({ tenant: "acme" })).rejects.toMatchObject({ code: "forbidden" });

    expect(await harness.erase({ tenant: "acme" })).toEqual({ erased: 210, live: [live.runId] });
    expect(idsOf(await harness.runs.list()).sort()).toEqual(idsOf([live, other]).sort());
  });

  test("pages by tenant, workflow and status hold each matching run once, newest first", async () => {
    const harness = member({ store: open() });
    const all: { runId: string; tenant: string; workflow: string; status: string }[] = [];
    for (let at = 0; at < 30; at++) {
      const [tenant, workflow] = [at % 3 ? "acme" : "globex", at % 2 ? "echo" : "reviewed"];
      const { runId, status } = await harness.run(workflow, "text", { tenant });
      all.unshift({ runId, tenant, workflow, status });
      await harness.clock.advance(1);
    }
    const filters = [{}, { tenant: "acme" }, { workflow: "echo" }, { tenant: "globex", status: "waiting" }] as const;
    for (const filter of filters) {
      const matching = all.filter((run) => Object.entries(filter).every(([name, is]) => run[name as "tenant"] === is));
      expect(await paged(harness, filter)).toEqual(idsOf(matching));
    }
  });
});

const everythingIn = async (where: StoreDescription) =>
  where.kind === "sqlite" ? dumpSqlite(where.path) : where.kind === "redis" ? dumpRedis(where.url, where.prefix) : "";

eachSharedStore(({ fresh, open }) => {
  test("retention leaves no key or row of a finished run, and a waiting run resumes whole", async () => {
    const where = fresh();
    const harness = member({ store: open(where), retention: { payloadsMs: 1, eventsMs: 1 } });
    const options = { tenant: "acme", actor: "ada", stream: true };
    const waiting = await harness.run(reviewed, "still wanted", options);
    const before = await everythingIn(where);
    const finished = await harness.run(reviewed, "done with", options);
    await approve(harness, finished.runId);
    expect(await everythingIn(where)).toContain(finished.runId);

    await harness.clock.advance({ days: 1 });
    await harness.work({ once: true });
    expect(await everythingIn(where)).toBe(before);
    expect(await approve(harness, waiting.runId)).toBe("recorded");
    expect(await harness.get(waiting.runId)).toMatchObject({ status: "accepted", value: "still wanted" });
  });
});

test("a million unrelated keys in the same Redis cost nothing: the same commands are sent, and none scans", async () => {
  const redis = await startRedis({ args: ["--appendonly", "no", "--enable-debug-command", "local"] });
  onTestFinished(() => redis.stop());

  async function commandsOfALife(prefix: string) {
    const store = redisStore(redis.url, { prefix, allowDataLoss: true });
    const harness = member({ store, retention: { eventsMs: 1 } });
    await redis.call("CONFIG", "RESETSTAT");
    const { runId } = await harness.run(reviewed, "text", { tenant: "acme", key: "k" });
    await harness.doctor();
    await harness.runs.list({ tenant: "acme" });
    await approve(harness, runId);
    await harness.clock.advance(1);
    await harness.work({ once: true });
    await harness.erase({ tenant: "acme" });
    const stats: string = await redis.call("INFO", "commandstats");
    return Object.fromEntries(
      [...stats.matchAll(/cmdstat_(\S+):calls=(\d+)/g)].map(([, name, calls]) => [name, calls]),
    );
  }

  const alone = await commandsOfALife("alone");
  await redis.call("DEBUG", "POPULATE", 1_000_000);
  expect(await redis.call("DBSIZE")).toBe(1_000_000);
  expect(await commandsOfALife("crowded")).toEqual(alone);
  expect(Object.keys(alone)).toContain("hset");
  expect(Object.keys(alone).filter((name) => /^(scan|keys|randomkey)$/.test(name))).toEqual([]);
});
