import { beforeAll, expect, test } from "vitest";
import { clusterChaos } from "../chaos/cluster.ts";
import { judge } from "../chaos/verdict.ts";

const TIMEOUT_MS = 400_000;

let outcome: Awaited<ReturnType<typeof clusterChaos>>;
beforeAll(async () => {
  outcome = await clusterChaos({ runs: 300, batch: 30, timeoutMs: TIMEOUT_MS });
}, TIMEOUT_MS + 120_000);

test("under every kind of fault, no run is lost or stuck, no write runs twice, and the ledger balances", () => {
  expect(outcome.faults).toEqual([]);
  expect(outcome.counts.runs).toBe(300);
  expect(outcome.struck).toEqual({
    workersKilled: 2,
    workersPaused: 2,
    mastersRestarted: 2,
    laggingFailovers: 2,
    connectionsCut: 2,
  });
});

test("the verdict notices a repeated write, a lost run and a credit gone astray", () => {
  const { books, effects } = outcome;
  const write = effects.find((effect) => effect.kind === "write")!;
  const [account, ...others] = books.accounts;
  const short = [{ ...account!, available: account!.available - 1 }, ...others];

  expect(judge(books, [...effects, { ...write, key: "again" }]).join()).toContain("was paid 2 times");
  expect(judge({ ...books, runs: [undefined, ...books.runs.slice(1)] }, effects).join()).toContain("is lost");
  expect(judge({ ...books, accounts: short }, effects).join()).toContain("was granted");
});
