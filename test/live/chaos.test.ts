import { beforeAll, expect, test } from "vitest";
import { judgeChats } from "../chaos/chat-verdict.ts";
import { clusterChaos } from "../chaos/cluster.ts";
import { judgeProjects } from "../chaos/project-verdict.ts";
import { sqliteChaos } from "../chaos/sqlite.ts";
import { judge } from "../chaos/verdict.ts";

const TIMEOUT_MS = 400_000;

let outcome: Awaited<ReturnType<typeof clusterChaos>>;
beforeAll(async () => {
  outcome = await clusterChaos({ runs: 240, batch: 24, chats: 1, projects: 2, timeoutMs: TIMEOUT_MS });
}, TIMEOUT_MS + 120_000);

test("under every kind of fault, no run or turn is lost or stuck, no write runs twice unseen, and the ledger balances", () => {
  expect(outcome.faults).toEqual([]);
  expect(outcome.counts).toMatchObject({ runs: 240, turns: 70, trees: 20 });
  expect(outcome.counts.deferredCalls).toBeGreaterThan(20);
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

test("the verdict on threads notices a lost turn, a turn out of order, two at work, and a repeat that nobody saw", () => {
  const { chats, effects, knownRepeats } = outcome;
  const chat = chats[0]!;
  const verdict = (changes: Partial<typeof chat>, more: typeof effects = []) =>
    judgeChats([{ ...chat, ...changes }], [...effects, ...more], knownRepeats).join();
  const [first, second, ...later] = chat.stored;
  const payment = { kind: "payment", chat: chat.number, runId: "another", callId: "c1" } as const;

  expect(verdict({ stored: [first!, ...later] })).toContain("is lost");
  expect(verdict({ stored: [second!, first!, ...later] })).toContain("out of order");
  expect(verdict({ stored: [first!, { ...second!, history: first!.history }, ...later] })).toContain("at once");
  expect(verdict({}, [payment, { ...payment, runId: "yet another" }])).toContain("nobody saw");
});

test("the verdict on trees notices a child that starts twice or ends late, a token that works twice, and an unlisted write", () => {
  const { trees, effects, knownRepeats, answers } = outcome;
  const shipment = effects.filter((effect) => effect.kind === "shipment").find(({ project }) => project % 5 === 0)!;
  const { project, token } = shipment;
  const tree = trees[project]!;
  const verdict = (more: typeof effects, runs = tree.runs, answered = answers) =>
    judgeProjects([{ ...tree, runs }], { effects: [...effects, ...more], knownRepeats, answers: answered }).join();
  const [root, part, ...others] = tree.runs;
  const endedLate = { ...part!, history: part!.history.map((event) => ({ ...event, at: "2999-01-01T00:00:00Z" })) };
  const invoice = { kind: "invoice", project, runId: "another", callId: "c1" } as const;

  expect(verdict([])).toBe("");
  expect(verdict([{ kind: "thought", project, job: "part 1", runId: "another" }])).toContain("its part 1 twice");
  expect(verdict([], [root!, endedLate, ...others])).toContain("outlived its parent");
  expect(verdict([], tree.runs, new Map([[token, ["recorded", "recorded"]]]))).toContain("worked twice");
  expect(verdict([{ ...shipment, callId: "c9" }])).toContain("does not list");
  expect(verdict([invoice, { ...invoice, runId: "yet another" }])).toContain("nobody saw");
});

test(
  "on SQLite, threads, trees and runs come through killed workers too",
  async () => {
    const size = { runs: 12, batch: 4, chats: 2, projects: 2 };
    const { faults, counts, struck } = await sqliteChaos({ ...size, timeoutMs: TIMEOUT_MS });
    expect(faults).toEqual([]);
    expect([counts.turns, counts.trees, struck.workersKilled]).toEqual([42, 6, 3]);
  },
  TIMEOUT_MS + 120_000,
);
