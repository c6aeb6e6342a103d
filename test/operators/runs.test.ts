import { readFileSync } from "node:fs";
import { memoryStore, type RunQuery, type Store } from "pawl";
import { manualClock, storeConformance } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { AWKWARD_NAMES, commitOf, times } from "../../integrations/testing/store-conformance/fixtures.ts";
import { correlationOf } from "../../run/stored/correlation.ts";
import { counted } from "../fleet/fleet.ts";
import { dumpRedis, dumpSqlite, restoreRedis, restoreSqlite } from "../format/dumps.ts";
import { openSpecimens, WRITTEN_AT_MS } from "../format/specimens.ts";
import { counting, counts, rig } from "../loop/rig.ts";
import { serverWith, storeOn } from "../persistence/redis-setup.ts";
import { eachSharedStore, eachStore, type StoreDescription } from "../support/stores.ts";

const MAIL = "ada@example.com";
const hour = (at: number) => new Date(Date.UTC(2030, 0, 1, at));

/** A store written for 0.1.0, which compares every field of a filter with its rows, as generated SQL would. */
function firstReleaseStore(): Store {
  const store = memoryStore();
  return {
    ...store,
    commit: (commit) => store.commit({ ...commit, correlation: undefined }),
    async list(filter, page) {
      const isKnown = (field: string) => ["workflow", "tenant", "actor", "status"].includes(field);
      return Object.keys(filter).every(isKnown) ? store.list(filter, page) : [];
    },
  };
}

/** Twelve runs, one an hour. Every third is Ada's by its correlation id, and the tenants take turns. */
async function twelve(inner: Store) {
  const store = counted(inner);
  const { harness, run, clock } = rig(counting(), () => counts(1)[0]!, { store });
  const ids: string[] = [];
  for (let at = 0; at < 12; at++) {
    const correlationId = [MAIL, "other", undefined][at % 3];
    ids.push((await run("sheep", { tenant: at % 2 ? "globex" : "acme", correlationId })).runId);
    await clock.advance({ hours: 1 });
  }
  async function hours(query: RunQuery, client: Pick<typeof harness, "runs"> = harness) {
    const rows: { runId: string; cursor: string }[] = [];
    for (let page; !page || page.length === 2; rows.push(...page))
      page = await client.runs.list({ ...query, limit: 2, after: rows.at(-1)?.cursor });
    return rows.map(({ runId }) => ids.indexOf(runId));
  }
  return { harness, store, ids, hours };
}

function searches(open: () => Store): void {
  test("runs are found by time and by correlation id, page by page, within a caller's view", async () => {
    const { harness, hours } = await twelve(open());
    expect(await hours({ since: hour(3), until: hour(8).toISOString() })).toEqual([7, 6, 5, 4, 3]);
    expect(await hours({ since: "2030-01-02" })).toEqual([]);
    expect(await hours({ correlationId: MAIL })).toEqual([9, 6, 3, 0]);
    expect(await hours({ correlationId: MAIL, since: hour(1), until: hour(9) })).toEqual([6, 3]);
    expect(await hours({ correlationId: MAIL, status: "failed" })).toEqual([]);
    expect(await hours({ correlationId: MAIL }, harness.as({ tenant: "acme" }))).toEqual([6, 0]);
    expect(await hours({ correlationId: MAIL, tenant: "globex" }, harness.as({ tenant: "acme" }))).toEqual([6, 0]);
    expect(await hours({ correlationId: MAIL }, harness.as({ actor: "ada", roles: ["admin"] }))).toEqual([]);
    expect((await harness.usage({ since: hour(3), until: hour(8) })).total.modelCalls).toBe(5);
    await expect(hours({ since: hour(8), until: hour(3) })).rejects.toThrow("`until` is before `since`");
  });

  test("a correlation id is only ever text", async () => {
    const { harness, run } = rig(counting(), () => counts(1)[0]!, { store: open() });
    const ids: string[] = [];
    for (const correlationId of AWKWARD_NAMES) ids.push((await run("sheep", { correlationId })).runId);
    for (const [at, correlationId] of AWKWARD_NAMES.entries())
      expect(await harness.runs.list({ correlationId })).toMatchObject([{ runId: ids[at] }]);
  });
}

describe("a store that ignores the filters", () => {
  searches(firstReleaseStore);

  test("conforms, and one that follows them in part does not", async () => {
    for (const { run } of storeConformance(firstReleaseStore)) await run();
    for (const shifted of ["untilMs", "sinceMs"]) {
      const cases = storeConformance(() => {
        const store = memoryStore();
        const list = (filter, page, search = {}) =>
          store.list(filter, page, { ...search, [shifted]: search[shifted] && search[shifted] + 1 });
        return { ...store, list };
      });
      await expect(cases.find(({ name }) => name.startsWith("a span"))!.run()).rejects.toThrow();
    }
  });
});

eachStore(
  (open) => {
    searches(open);

    test("a search reads only the runs that it finds", async () => {
      const { harness, store } = await twelve(open());
      const before = store.counts.load ?? 0;
      expect(await harness.runs.list({ correlationId: MAIL })).toHaveLength(4);
      expect(store.counts.load! - before).toBe(4);
      const span = { sinceMs: hour(3).getTime(), untilMs: hour(5).getTime() };
      expect(await store.list({}, { limit: 100 }, span)).toHaveLength(2);
    });
  },
  ["memory", "sqlite", "redis", "cluster"],
);

const dumpOf = async (where: StoreDescription): Promise<string> =>
  where.kind === "redis" ? dumpRedis(where.url, where.prefix) : dumpSqlite((where as { path: string }).path);

eachSharedStore(({ fresh, open }) => {
  test("the index holds a hash, nothing for a run without an id, and nothing once the run is erased", async () => {
    const where = fresh();
    const { harness, ids } = await twelve(open(where));
    const indexed = async () =>
      (await dumpOf(where))
        .split("\n")
        .filter((line) => /^INSERT INTO pawl_correlations|"ZADD".*"correlation:/.test(line));
    expect(await indexed()).toHaveLength(8);
    expect((await indexed()).join()).not.toContain(MAIL);
    expect(await dumpOf(where)).toContain(correlationOf(MAIL));
    for (const at of [0, 3, 6, 9]) await harness.erase(ids[at]!);
    expect(await dumpOf(where)).not.toContain(correlationOf(MAIL));
  });

  test("runs that 0.1.0 stored are found, also as they end, and leave the index when they are erased", async () => {
    const where = fresh();
    const fixture = (name: string) => readFileSync(new URL(`../fixtures/format-1/${name}`, import.meta.url), "utf8");
    // That version kept the id in the record alone.
    const withId = (text: string, quote: string) =>
      text.replaceAll(`${quote}run${quote}:{`, `$&${quote}correlationId${quote}:${quote}old${quote},`);
    if (where.kind === "sqlite") restoreSqlite(where.path, withId(fixture("sqlite.sql"), '"'));
    if (where.kind === "redis") await restoreRedis(where.url, where.prefix, withId(fixture("redis.jsonl"), '\\"'));
    const [one, other] = times(2, () => openSpecimens(open(where), manualClock(WRITTEN_AT_MS), false).harness);
    const all = await one!.runs.list();
    const found = await Promise.all([one!, other!].map((harness) => harness.runs.list({ correlationId: "old" })));
    expect([all.length > 20, ...found]).toEqual([true, all, all]);

    const { runId } = (await one!.approvals.list())[0]!;
    await one!.cancel(runId);
    const cancelled = await one!.runs.list({ correlationId: "old", status: "cancelled" });
    expect(cancelled.map((run) => run.runId)).toContain(runId);
    expect(await one!.runs.list({ correlationId: "old" })).toEqual(await one!.runs.list());
    await one!.erase(runId);
    expect(
      (await dumpOf(where)).split("\n").filter((line) => line.includes(runId) && /correlation/.test(line)),
    ).toEqual([]);
  });

  test("erasure and retention take the input from the store, and from a process that has read it", async () => {
    const where = fresh();
    const { harness, run, clock } = rig(counting(), () => counts(1)[0]!, {
      store: open(where),
      retention: { payloadsMs: 1_000 },
    });
    const reader = rig(counting(), [], { store: open(where) }).harness;
    const [erased, expired] = [(await run("private one")).runId, (await run("private two")).runId];
    expect([(await reader.get(erased)).input, (await reader.get(expired)).input]).toEqual([
      "private one",
      "private two",
    ]);
    await harness.erase(erased);
    await clock.advance({ hours: 1 });
    await harness.work({ once: true });
    await expect(reader.get(erased)).rejects.toMatchObject({ code: "run_not_found" });
    await expect(reader.get(expired)).rejects.toMatchObject({ code: "payload_erased" });
    expect(await dumpOf(where)).not.toContain("private");
  });

  test("more old runs than are indexed at once are all found", async () => {
    const where = fresh();
    const store = open(where);
    const record = JSON.stringify({ context: { run: { correlationId: "old\0\ud83e" } } });
    // A thread's runs share one of Redis's shards.
    const idOf = (at: number) => `run_t${"0".repeat(24)}_${at}`;
    await Promise.all(times(450, (at) => store.commit(commitOf(idOf(at), 1, { record }))));
    if (where.kind === "sqlite") restoreSqlite(where.path, "INSERT INTO pawl_unindexed VALUES (450);");
    expect(await store.list({}, { limit: 1_000 }, { correlation: correlationOf("old\0\ud83e") })).toHaveLength(450);
  });
});

test("on Redis, searches share one pass over the older runs, and a pass that failed is begun again", async () => {
  const server = await serverWith();
  const store = storeOn(server.url);
  const record = JSON.stringify({ context: { run: { correlationId: "old" } } });
  await Promise.all(times(40, (at) => store.commit(commitOf(`r${at}`, 1, { record }))));
  const search = () => store.list({}, { limit: 100 }, { correlation: correlationOf("old") });

  await server.call("ACL", "SETUSER", "default", "-zscore");
  await expect(search()).rejects.toThrow();
  await server.call("ACL", "SETUSER", "default", "+zscore");
  await server.call("CONFIG", "RESETSTAT");
  expect((await Promise.all(times(5, search))).map(({ length }) => length)).toEqual([40, 40, 40, 40, 40]);
  // A pass asks each of the 16 shards whether it is done.
  expect(await server.call("INFO", "commandstats")).toContain("cmdstat_zscore:calls=16,");
});

describe("a run's input", () => {
  class Flock {
    constructor(readonly size: number) {}
  }
  const input = z.object({
    at: z.coerce.date(),
    flock: z
      .int()
      .default(3)
      .transform((size) => new Flock(size)),
  });
  const flow = counting({ input, prompt: () => "Count", checks: (check) => [check.review()] } as never);

  test("comes from `get` as the schema gave it, in another process too, and is not in the result", async () => {
    const { run, store } = rig(flow, counts(1));
    const result = await run({ at: "2030-01-01", extra: true } as never);
    const view = await rig(flow, [], { store }).harness.get(result.runId);
    expect(view.input).toStrictEqual({ at: hour(0), flock: new Flock(3) });
    expect(result).not.toHaveProperty("input");
  });

  test("is left out if it was refused, or needs a workflow that is not here", async () => {
    const { run, harness, store } = rig(flow, counts(1));
    const refused = await harness.get((await run("nonsense")).runId);
    expect([refused.status, "input" in refused]).toEqual(["rejected", false]);
    const { runId } = await run({ at: "2030-01-01" } as never);
    const elsewhere = rig(counting({ id: "another" }), [], { store });
    const parked = await elsewhere.harness.get(runId);
    expect([parked.status, "input" in parked, elsewhere.errors]).toEqual(["waiting", false, []]);
  });
});
