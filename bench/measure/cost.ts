import type { Player } from "../rig/player.ts";
import type { Weight } from "../rig/sites.ts";
import type { Workload } from "../workloads.ts";
import { median } from "./statistics.ts";

/** What one run asks of its store. SQLite is in the process, so it has no traffic. */
export interface Cost extends Weight {
  elapsedMs: number;
  roundTrips?: number;
  sentBytes?: number;
}

/** For a contestant that has run before, so that its connections are open and its tables exist. */
export async function costOf(player: Player, workload: Workload, runs: number, turns?: number) {
  const { entry, site } = player;
  if (!site.weigh) return undefined;
  await site.empty?.();
  const before = await site.weigh();
  const { latenciesMs, ...traffic } = await player.ask("traffic", { workload, inFlight: 1, runs, turns });
  const after = await site.weigh();
  const cost: Cost = {
    ...(entry.store === "sqlite" ? {} : traffic),
    elapsedMs: median(latenciesMs),
    dataBytes: (after.dataBytes - before.dataBytes) / runs,
    spaceBytes: (after.spaceBytes - before.spaceBytes) / runs,
  };
  if (cost.dataBytes < 1_000 || cost.roundTrips === 0) throw new Error(`${entry.id} was not seen to store its runs.`);
  return cost;
}
