import { beforeAll, expect, test } from "vitest";
import { addCounts, type Report, simulate } from "./simulation.ts";

const SEEDS = 100;
const reports: Report[] = [];

beforeAll(async () => {
  for (let seed = 1; seed <= SEEDS; seed++) reports.push(await simulate(seed, { threads: true }));
}, 600_000);

test(`threads keep their turns, their order and their writes under ${SEEDS} seeds`, () => {
  const failures = reports.filter(({ violations }) => violations.length > 0);
  expect(
    failures.map(({ seed, violations }) => `tsx scripts/simulate.ts --threads --seed ${seed}: ${violations[0]}`),
  ).toEqual([]);
});

// biome-ignore format: a list of names.
const MUST_OCCUR = [
  "turn in line", "resumed in line", "turn ended in line", "request with earlier turns", "request with later turns",
  "regeneration", "twin denied", "repeat approved", "cancellation", "reconciliation recorded", "crash before a commit",
  "crash after a commit", "lost reply to a commit", "pause past the lease", "long outage", "lost wake-up", "edge takeOver",
];

test("all that can befall a thread really occurs", () => {
  const counts: Record<string, number> = {};
  for (const report of reports) addCounts(counts, report);
  expect(MUST_OCCUR.filter((what) => !counts[what])).toEqual([]);
});

test("a seed with threads replays exactly", async () => {
  for (const report of reports.slice(0, 3))
    expect({ ...(await simulate(report.seed, { threads: true, trace: true })), trace: undefined }).toEqual(report);
});
