import { beforeAll, expect, test } from "vitest";
import { addCounts, type Report, simulate } from "./simulation.ts";

const SEEDS = 100;
/** Some cases come up once in a hundred seeds, and any change to the code deals the seeds anew. */
const MOST_SEEDS = 600;
const SEEDS_IN_THREADS = 20;

// biome-ignore format: a list of names.
const MUST_OCCUR = [
  "write by rule", "write by a quorum", "over_cap", "cap_unavailable", "cap renewed by time",
  "write by an admin, for want of a role",
  "reservation kept by an unknown write", "trouble with reserve", "trouble with settle", "crash in a write",
  "pause past the lease", "cancellation", "reconciliation recorded", "duplicate decision",
  ...["denyDuplicate", "referToPerson", "approveByRule", "holdReservation", "countVote", "countSiblingVote"].map((id) => `edge ${id}`),
];

const reports: Report[] = [];
const missing = (): string[] => MUST_OCCUR.filter((what) => !reports.some(({ counts }) => counts[what]));

beforeAll(async () => {
  for (let seed = 1; seed <= (missing().length > 0 ? MOST_SEEDS : SEEDS); seed++)
    reports.push(await simulate(seed, { rules: true }));
}, 600_000);

test(`names, caps and quorums hold under at least ${SEEDS} seeds`, () => {
  const failures = reports.filter(({ violations }) => violations.length > 0);
  expect(
    failures.map(({ seed, violations }) => `tsx scripts/simulate.ts --rules --seed ${seed}: ${violations[0]}`),
  ).toEqual([]);
});

test("each rule is really put to the test", () => {
  expect(missing()).toEqual([]);
});

test(`in threads, rules hold and approve no repeat under ${SEEDS_IN_THREADS} seeds`, async () => {
  const counts: Record<string, number> = {};
  for (let seed = 1; seed <= SEEDS_IN_THREADS; seed++) {
    const report = await simulate(seed, { threads: true, rules: true });
    expect(report.violations, `tsx scripts/simulate.ts --threads --rules --seed ${seed}`).toEqual([]);
    addCounts(counts, report);
  }
  expect(["write by rule", "repeat approved", "turn in line"].filter((what) => !counts[what])).toEqual([]);
}, 600_000);

test("such a seed replays exactly", async () => {
  expect(await simulate(1, { rules: true })).toEqual(reports[0]);
});
