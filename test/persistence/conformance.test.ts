import { expect, test } from "vitest";
import { storeConformance } from "../../integrations/testing/store-conformance/index.ts";
import { memoryStore } from "../../persistence/memory/index.ts";
import { eachStore } from "../support/stores.ts";

eachStore(
  (open) => {
    for (const { name, run } of storeConformance(open)) test(name, run);
  },
  ["memory", "sqlite", "redis", "cluster", "sentinel"],
);

const FLAWS = {
  "ignores the expected version": (store) => ({
    commit: async (commit) =>
      store.commit({ ...commit, expectedVersion: (await store.load(commit.runId))?.version ?? 0 }),
  }),
  "forgets commit ids": (store) => ({ commit: (commit) => store.commit({ ...commit, id: crypto.randomUUID() }) }),
  "takes over a live lease": (store) => ({
    commit: (commit) => store.commit({ ...commit, ifLeaseEndedByMs: undefined }),
  }),
  "reads no tenant as any tenant": (store) => ({
    list: (filter, page) => store.list({ ...filter, tenant: filter.tenant || undefined }, page),
  }),
  "only ever erases payloads": (store) => ({ erase: (runId) => store.erase(runId, "payloads") }),
};

test.each(Object.keys(FLAWS))("the suite fails a store that %s", async (flaw) => {
  const cases = storeConformance(() => {
    const store = memoryStore();
    return { ...store, ...FLAWS[flaw](store) };
  });
  const outcomes = await Promise.allSettled(cases.map(({ run }) => run()));
  expect(outcomes.filter((outcome) => outcome.reason?.code === "ERR_ASSERTION")).not.toEqual([]);
});
