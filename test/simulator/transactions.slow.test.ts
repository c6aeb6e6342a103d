import { beforeAll, expect, test } from "vitest";
import { type Mode, type Report, simulate } from "./simulation.ts";

const SEEDS = 80;
/** Some cases come up once in a hundred seeds, and any change to the code deals the seeds anew. */
const MOST_SEEDS = 800;

// biome-ignore format: a list of names.
const MUST_OCCUR = [
  "crash before a transaction", "crash in a transaction", "crash after a transaction", "transaction committed",
  "commit of a transaction refused", "receipt found in the store", "transactional write repeated",
  "edge closeTransaction", "edge loseTransaction", "pause past the lease",
  "freeze at the deadline", "thaw with work in hand", "run handed over by a shift", "run cut off by a shift",
];

const modeOf = (seed: number): Mode => ({ transactions: true, shifts: seed % 2 === 0 });
const reports: Report[] = [];
const missing = (): string[] => MUST_OCCUR.filter((what) => !reports.some(({ counts }) => counts[what]));

beforeAll(async () => {
  for (let seed = 1; seed <= (missing().length > 0 ? MOST_SEEDS : SEEDS); seed++)
    reports.push(await simulate(seed, modeOf(seed)));
}, 600_000);

test(`transactions happen exactly once, and shifts keep to their deadlines, under at least ${SEEDS} seeds`, () => {
  const failures = reports.filter(({ violations }) => violations.length > 0);
  const commandFor = (seed: number) =>
    `tsx scripts/simulate.ts --transactions${modeOf(seed).shifts ? " --shifts" : ""} --seed ${seed}`;
  expect(failures.map(({ seed, violations }) => `${commandFor(seed)}: ${violations[0]}`)).toEqual([]);
});

test("both are really put to the test", () => {
  expect(missing()).toEqual([]);
});

test("such a seed replays exactly", async () => {
  expect(await simulate(2, modeOf(2))).toEqual(reports[1]);
});
