import type { Player } from "../rig/player.ts";
import { LONG_LOOP_TURNS, LOOP_TURNS } from "../workloads.ts";
import { type Cost, costOf } from "./cost.ts";

export type Growth = Record<"short" | "long", Cost & { turns: number }>;

/** What a long run costs, beside a short one. */
export async function growthOf(player: Player): Promise<Growth> {
  const measure = async (turns: number) => ({ ...(await costOf(player, "loop", 1, turns))!, turns });
  await player.ask("time", { workload: "loop", inFlight: 1, runs: 3 });
  return { short: await measure(LOOP_TURNS), long: await measure(LONG_LOOP_TURNS) };
}
