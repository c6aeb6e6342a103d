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
  "writes a thread apart from its run": (store) => ({
    async commit({ thread, ...commit }) {
      const answer = await store.commit(commit);
      return thread && (await store.threads.commit(thread)) === "conflict" ? "thread_conflict" : answer;
    },
  }),
  "only ever erases payloads": (store) => ({ erase: (runId) => store.erase(runId, "payloads") }),
  "checks a limit apart from taking the hold": ({ ledger }) => ({
    ledger: {
      ...ledger,
      async reserve(account, hold, most) {
        const { held } = await ledger.balance(account, hold.atMs);
        return ledger.reserve(account, hold, held + hold.credits <= most ? Infinity : most);
      },
    },
  }),
  "lets a reservation expire": ({ ledger }) => ({
    ledger: { ...ledger, settle: (account, hold, until = hold.atMs + 1e9) => ledger.settle(account, hold, until) },
  }),
  "ends a window a moment late": ({ ledger }) => ({
    ledger: { ...ledger, settle: (account, hold, until) => ledger.settle(account, hold, until && until + 1) },
  }),
  "forgets a release that comes before its reservation": ({ ledger }) => ({
    ledger: {
      ...ledger,
      settle: (account, hold, until) =>
        hold.credits > 0 ? ledger.settle(account, hold, until) : ledger.release(account, hold.id, hold.atMs),
    },
  }),
  "can reserve but not settle": ({ ledger }) => ({ ledger: { ...ledger, settle: undefined } }),
};

test.each(Object.keys(FLAWS))("the suite fails a store that %s", async (flaw) => {
  const cases = storeConformance(() => {
    const store = memoryStore();
    return { ...store, ...FLAWS[flaw](store) };
  });
  const outcomes = await Promise.allSettled(cases.map(({ run }) => run()));
  expect(outcomes.filter((outcome) => outcome.reason?.code === "ERR_ASSERTION")).not.toEqual([]);
});

test.each([
  ["threads", { threads: undefined }],
  ["a ledger", { ledger: undefined }],
  ["reservations", { ledger: { ...memoryStore().ledger, reserve: undefined, settle: undefined } }],
])("a store without %s passes", async (_, lacking) => {
  for (const { run } of storeConformance(() => ({ ...memoryStore(), ...lacking }))) await run();
});
