import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHarness, type Store } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { apiFor } from "../../visualizer/api/index.ts";
import { restoreSqlite } from "../format/dumps.ts";
import { type Mode, simulate } from "../simulator/simulation.ts";

/** Reads every run of a store as the page does, and gives how many model calls it met. */
async function readAll(store: Store, hasRequests = true): Promise<number> {
  const harness = createHarness({ workflows: [], store });
  const api = apiFor(harness, {}, () => {});
  const get = async (path: string): Promise<any> => (await api.request(path)).json();
  let calls = 0;
  for (const { runId } of await harness.runs.list()) {
    const { events, items, unreadable } = await get(`/runs/${runId}`);
    const eventsOf = (kind: string) => items.filter((item) => item.kind === kind).map(({ at }) => events[at]);
    const attempts = new Set(events.flatMap(({ kind, attempt }) => (kind === "transition" && attempt?.id) || []));
    expect(
      eventsOf("call").map(({ attempt }) => attempt.id),
      runId,
    ).toEqual([...attempts]);
    expect(eventsOf("reply"), runId).toEqual(events.filter(({ kind, usage }) => kind === "transition" && usage));
    const half = Math.floor(events.length / 2);
    expect((await get(`/runs/${runId}?skip=${half}`)).items).toEqual(items.filter(({ at }) => at >= half));
    calls += attempts.size;
    if (unreadable?.includes("retention") || !eventsOf("call").some(({ attempt }) => !attempt.consulting)) continue;
    expect(eventsOf("sent"), runId).not.toEqual([]);
    const last = [...attempts].at(-1);
    if (hasRequests)
      expect((await get(`/runs/${runId}/calls/${String(last)}`)).messages.length, runId).toBeGreaterThan(0);
  }
  return calls;
}

test.each<[string, Mode]>([
  ["that stand alone", {}],
  ["in threads under rules", { threads: true, rules: true }],
  ["with children", { trees: true }],
])("the conversations of the simulator's runs %s have each call once, in order", async (_, mode) => {
  let calls = 0;
  for (let seed = 1; seed <= 5; seed++)
    await simulate(seed, { ...mode, afterwards: async (store) => void (calls += await readAll(store)) });
  expect(calls).toBeGreaterThan(10);
});

test("runs of format 1 have a conversation too", async () => {
  const folder = mkdtempSync(join(tmpdir(), "pawl-studio-"));
  const path = join(folder, "runs.db");
  restoreSqlite(path, readFileSync(new URL("../fixtures/format-1/sqlite.sql", import.meta.url), "utf8"));
  const store = sqliteStore(path);
  onTestFinished(() => store.close().then(() => rmSync(folder, { recursive: true })));
  expect(await readAll(store, false)).toBeGreaterThan(10);
});
