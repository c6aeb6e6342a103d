import type { Entry } from "../entries.ts";
import type { Player } from "../rig/player.ts";
import type { Workload } from "../workloads.ts";
import { type Cost, costOf } from "./cost.ts";
import { percentile } from "./statistics.ts";

export interface Plan {
  inFlight: number[];
  /** At the most in flight. Everyone does the same number, so their peaks of memory compare. */
  warmUpRuns: number;
  /** Whoever finishes those sooner goes on until then. Node takes seconds to optimise a library's code. */
  warmUpMs: number;
  countedRuns: number;
  rounds: number;
  roundMs: number;
}

const PLANS: Record<Workload, Plan> = {
  w: { inFlight: [1, 64], warmUpRuns: 320, warmUpMs: 6_000, countedRuns: 32, rounds: 9, roundMs: 250 },
  approval: { inFlight: [1, 64], warmUpRuns: 64, warmUpMs: 1_500, countedRuns: 16, rounds: 5, roundMs: 250 },
  // With 64 in flight, one round of the agents would outlast the rest of the benchmark.
  "short-loop": { inFlight: [1], warmUpRuns: 2, warmUpMs: 5_000, countedRuns: 2, rounds: 11, roundMs: 250 },
  loop: { inFlight: [1], warmUpRuns: 1, warmUpMs: 2_000, countedRuns: 1, rounds: 11, roundMs: 300 },
};

/** A contestant that needs longer than this for one run, in each of the first rounds, sits out the rest. */
const SLOW_RUN_MS = 750;
const FEWEST_ROUNDS = 3;

export function planFor(workload: Workload, isQuick = false): Plan {
  const plan = PLANS[workload];
  if (!isQuick) return plan;
  return {
    ...plan,
    rounds: 1,
    warmUpMs: 500,
    warmUpRuns: Math.min(plan.warmUpRuns, 64),
    countedRuns: Math.min(plan.countedRuns, 8),
  };
}

export interface Speed {
  /** Runs a second in each round. */
  rates: number[];
  /** Left out where there were too few runs to have one. */
  p99Ms?: number;
}

export interface Standing {
  entry: Entry;
  /** By the number in flight. */
  speeds: Record<number, Speed>;
  cost?: Cost;
  peakBytes: number;
}

type Round = { runsPerSecond: number; latenciesMs: number[] };

function speedOf(rounds: Round[]): Speed {
  const latenciesMs = rounds.flatMap((round) => round.latenciesMs);
  return {
    rates: rounds.map((round) => round.runsPerSecond),
    p99Ms: latenciesMs.length >= 100 ? percentile(latenciesMs, 0.99) : undefined,
  };
}

async function empty(player: Player, workload: Workload): Promise<void> {
  await player.site.empty?.();
  if (player.entry.store !== "memory") return;
  await player.ask("reopen");
  // What a library sets up on its first run is not part of a round.
  await player.ask("time", { workload, inFlight: 1 });
}

const isSlow = (rounds: Round[]) =>
  rounds.slice(0, FEWEST_ROUNDS).every(({ latenciesMs }) => latenciesMs[0]! > SLOW_RUN_MS);

/** One contestant works at a time, and they take turns, so that a slow spell of the machine falls on all of them. */
export async function race(players: Player[], workload: Workload, plan: Plan): Promise<Standing[]> {
  const lanes = [];
  for (const player of players) {
    const batch = { workload, inFlight: Math.max(...plan.inFlight) };
    const startedAtMs = performance.now();
    await player.ask("time", { ...batch, runs: plan.warmUpRuns });
    const peakBytes = await player.ask("peakBytes");
    const cost = await costOf(player, workload, plan.countedRuns);
    const durationMs = plan.warmUpMs - (performance.now() - startedAtMs);
    if (durationMs > 0) await player.ask("time", { ...batch, durationMs });
    lanes.push({ player, peakBytes, cost, rounds: plan.inFlight.map((): Round[] => []) });
  }

  for (let round = 0; round < plan.rounds; round++) {
    for (const { player, rounds } of round % 2 === 0 ? lanes : lanes.toReversed()) {
      if (round >= FEWEST_ROUNDS && isSlow(rounds[0]!)) continue;
      for (const [at, inFlight] of plan.inFlight.entries()) {
        await empty(player, workload);
        rounds[at]!.push(await player.ask("time", { workload, inFlight, durationMs: plan.roundMs }));
      }
    }
  }

  return lanes.map(({ player: { entry }, rounds, cost, peakBytes }) => ({
    entry,
    speeds: Object.fromEntries(plan.inFlight.map((inFlight, at) => [inFlight, speedOf(rounds[at]!)])),
    cost,
    peakBytes,
  }));
}
