import { beforeAll, expect, test } from "vitest";
import { type Report, simulate } from "./simulation.ts";

const SEEDS = 200;
/** Some cases come up once in a hundred seeds, and any change to the code deals the seeds anew. */
const MOST_SEEDS = 1_500;

// biome-ignore format: a list of names.
const MUST_OCCUR = [
  "child at depth 3", "child beside another", "child of a thread's turn", "child created as cancelled", "fallback child",
  "cancellation", "cancellation of a child", "twin denied", "repeat approved in a tree", "reconciliation recorded",
  "completion early", "completion late", "completion never", "completion repeated", "forged completion",
  "malformed completion invalid", "token shown to the client", "job submitted again",
  ...["recorded", "already_completed", "expired"].map((answer) => `completion answered ${answer}`),
  "message recorded", "message too_late", "call denied by a message", "steered run was accepted",
  "request over the window", "request with a stub", "request with a summary",
  ...["modelCalls", "toolCalls", "approvals", "tokens", "cost"].map((line) => `tree used most of its ${line}`),
  "crash before a commit", "crash after a commit", "lost reply to a commit", "pause past the lease", "long outage", "lost wake-up",
  ...[
    "completeCall", "expireCompletion", "noteChild", "stopTurn", "stopDispatch", "cancelAfterChildren", "failAfterChildren",
    "askOperatorLater", "reviewTurn", "delegateFallback", "endFallbackChild", "steer", "withdrawCandidate", "withdrawReview",
    "compact", "consultSummariser", "hearSummariser", "retrySmaller",
  ].map((id) => `edge ${id}`),
];

const reports: Report[] = [];
const missing = (): string[] => MUST_OCCUR.filter((what) => !reports.some(({ counts }) => counts[what]));

beforeAll(async () => {
  for (let seed = 1; seed <= (missing().length > 0 ? MOST_SEEDS : SEEDS); seed++)
    reports.push(await simulate(seed, { trees: true }));
}, 600_000);

test(`trees keep to their budgets, end from the leaves up, and heed tokens and messages under at least ${SEEDS} seeds`, () => {
  const failures = reports.filter(({ violations }) => violations.length > 0);
  expect(
    failures.map(({ seed, violations }) => `tsx scripts/simulate.ts --trees --seed ${seed}: ${violations[0]}`),
  ).toEqual([]);
});

test("all that can befall a tree really occurs", () => {
  expect(missing()).toEqual([]);
});

test("a seed with trees replays exactly", async () => {
  for (const report of reports.toSorted((a, b) => b.steps - a.steps).slice(0, 3))
    expect({ ...(await simulate(report.seed, { trees: true, trace: true })), trace: undefined }).toEqual(report);
});
