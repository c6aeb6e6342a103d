import { beforeAll, expect, test } from "vitest";
import { addCounts, type Report, simulate } from "./simulation.ts";

const SEEDS = 300;
const reports: Report[] = [];

beforeAll(async () => {
  for (let seed = 1; seed <= SEEDS; seed++) reports.push(await simulate(seed));
}, 600_000);

test(`the guarantees and the ledger hold under ${SEEDS} seeds`, () => {
  const failures = reports.filter(({ violations }) => violations.length > 0);
  expect(failures.map(({ seed, violations }) => `tsx scripts/simulate.ts --seed ${seed}: ${violations[0]}`)).toEqual(
    [],
  );
});

// biome-ignore format: a list of names.
const MUST_OCCUR = [
  "crash before a commit", "crash after a commit", "crash at another call", "crash in a model call", "crash in a write",
  "pause past the lease", "clock skew", "slow store", "failed commit", "failed call", "lost reply to a commit",
  "lost reply to another call", "version conflict", "lease lost", "lost wake-up", "duplicate wake-up", "cancellation",
  "concurrent keyed starts", "concurrent decisions", "duplicate decision", "decision with another digest",
  "decision without the role", "decision from the requester", "decision from another tenant", "call from another tenant",
  "ignored model.replied", "ignored approval.decided", "ignored receipt.arrived", "ignored run.cancelled",
  "reconciliation recorded", "reconciliation too_early", "idempotent write repeated", "credit refused", "hold left to lapse",
  "late billed reply", "long outage", "stall with nobody else to take over", "throttling",
  ...["accepted", "degraded", "rejected", "failed", "cancelled", "transferred"].map((status) => `ended ${status}`),
  ...[
    "repair", "reroute", "consultRouter", "consultJudge", "fallBack", "requestWaiver", "approveStage", "dispatchReads",
    "dispatchWrite", "loseAttempt", "loseCalls", "takeOver", "exhaustTakeovers", "receiveLateReceipt", "deferCancellation",
    "expireLifetime", "wait", "holdBack", "postponeVerdict", "postponeScreening", "retryCheck",
  ].map((id) => `edge ${id}`),
];

test("each kind of fault, and each part of the loop, really occurs", () => {
  const counts: Record<string, number> = {};
  for (const report of reports) addCounts(counts, report);
  expect(MUST_OCCUR.filter((what) => !counts[what])).toEqual([]);
});

test("a seed replays exactly, whatever ran before it", async () => {
  const busiest = reports.toSorted((a, b) => b.steps - a.steps).slice(0, 5);
  const traces = new Set<string>();
  for (const report of busiest) {
    const traced = await simulate(report.seed, { trace: true });
    expect({ ...traced, trace: undefined }).toEqual(report);
    expect(await simulate(report.seed, { trace: true })).toEqual(traced);
    traces.add(traced.trace!.join("\n"));
  }
  expect(traces.size).toBe(busiest.length);
});
