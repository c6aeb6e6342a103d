import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import type { RunFilter, RunSearch, Store } from "../../../persistence/ports/store.ts";
import { ALL, type Cases, everyPage, runIds, T0, times, write } from "./fixtures.ts";

// A store may ignore `sinceMs`, `untilMs` and `correlation`. What it may not do is follow one of them in part.

const RUNS = times(48, (at) => ({
  runId: `r${at}`,
  correlation: ["c1", "c2", "c1", undefined][at % 4],
  listing: {
    workflow: at % 5 === 0 ? "w2" : "w1",
    tenant: ["t1", "t2", undefined][at % 3],
    actor: at % 7 < 3 ? "u1" : undefined,
    status: at % 11 < 5 ? ("waiting" as const) : ("running" as const),
    createdAtMs: T0 + (at >> 1),
  },
}));

async function writeRuns(store: Store): Promise<void> {
  await Promise.all(
    RUNS.map(async ({ runId, correlation, listing }) => {
      await write(store, runId, 1, { correlation, listing: { ...listing, status: "running" } });
      await write(store, runId, 2, { correlation, listing });
    }),
  );
}

/** Leaves out of a search what this store ignores. */
async function followedBy(store: Store): Promise<(search: RunSearch) => RunSearch> {
  const whole = runIds(await store.list({}, ALL));
  const ignored: RunSearch = {};
  for (const [field, value] of Object.entries({ sinceMs: T0 + 1_000, untilMs: T0 - 1_000, correlation: "absent" })) {
    if (isDeepStrictEqual(runIds(await store.list({}, ALL, { [field]: value })), whole))
      Object.assign(ignored, { [field]: undefined });
  }
  return (search) => ({ ...search, ...ignored });
}

const FILTERS: RunFilter[] = [
  {},
  { tenant: "t1" },
  { tenant: "" },
  { workflow: "w2" },
  { actor: "u1", status: "waiting" },
];

async function assertFinds(store: Store, searches: RunSearch[]): Promise<void> {
  await writeRuns(store);
  const followed = await followedBy(store);
  for (const search of searches) {
    const { sinceMs = -Infinity, untilMs = Infinity, correlation } = followed(search);
    const matches = (runId: string): boolean => {
      const { listing, correlation: own } = RUNS.find((run) => run.runId === runId)!;
      return listing.createdAtMs >= sinceMs && listing.createdAtMs < untilMs && (correlation ?? own) === own;
    };
    for (const filter of FILTERS) {
      const expected = runIds(await store.list(filter, ALL)).filter(matches);
      const found = runIds(await everyPage(3, (page) => store.list(filter, page, search)));
      assert.deepEqual(found, expected, JSON.stringify({ ...filter, ...search }));
    }
  }
}

export const searchCases: Cases = {
  "a span of time takes in its start and not its end, unless it is ignored": (store) =>
    assertFinds(store, [
      { sinceMs: T0 + 5 },
      { untilMs: T0 + 5 },
      { sinceMs: T0 + 3, untilMs: T0 + 20 },
      { sinceMs: T0 + 9, untilMs: T0 + 9 },
    ]),

  "a correlation finds exactly its runs, with any other filter, unless it is ignored": (store) =>
    assertFinds(store, [
      { correlation: "c1" },
      { correlation: "c" },
      { correlation: "c2", sinceMs: T0 + 2, untilMs: T0 + 20 },
    ]),

  async "a run is found by its correlation until the whole of it is erased"(store) {
    const found = async (correlation: string) => runIds(await store.list({}, ALL, { correlation }));
    await write(store, "r", 1, { correlation: "c1" });
    await write(store, "r", 2, { correlation: "c1", listing: { status: "accepted", endedAtMs: T0 } });
    await store.erase("r", "payloads");
    assert.deepEqual(await found("c1"), ["r"]);
    await store.erase("r", "run");
    assert.deepEqual(await found("c1"), []);

    // A key that is used again gives the same id.
    await write(store, "r", 1, { correlation: "c2" });
    assert.deepEqual(await found("c2"), ["r"]);
    assert.deepEqual(await found("c1"), await found("absent"));
  },
};
