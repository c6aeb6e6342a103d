import type { Player } from "../rig/player.ts";

export interface Reading {
  runs: number;
  liveBytes: number;
  residentBytes: number;
}

const READINGS = 5;

/** The memory of one process as it does W again and again. */
export async function soak(player: Player, runs: number): Promise<Reading[]> {
  const readings: Reading[] = [];
  for (let reading = 1; reading <= READINGS; reading++) {
    await player.ask("time", { workload: "w", inFlight: 64, runs: runs / READINGS });
    await player.site.empty?.();
    readings.push({ runs: (reading * runs) / READINGS, ...(await player.ask("memory")) });
  }
  return readings;
}
