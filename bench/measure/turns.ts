// What a turn costs early and late in a long run.

import { type Launch, startChild } from "../rig/child.ts";
import type { Commands, Mark, Risk } from "../rig/long-run.ts";
import { median } from "./statistics.ts";

const TURNS = 3_000;
const WINDOW = 200;

/** The cost of one turn, averaged over the turns from `first` to `last`. */
export interface TurnCost extends Mark {
  risk: Risk;
  first: number;
  last: number;
}

export async function turnCosts(launch: Launch, rounds: number): Promise<TurnCost[]> {
  const child = await startChild<Commands>("long-run.ts", [], launch);
  const costs: TurnCost[] = [];
  for (const risk of ["read", "write"] as const) {
    await child.ask("marksOf", { risk, turns: 1_000 });
    const runs: Mark[][] = [];
    for (let round = 0; round < rounds; round++) runs.push(await child.ask("marksOf", { risk, turns: TURNS }));
    for (const from of [0, 800, TURNS - WINDOW]) {
      const perTurn = (name: keyof Mark) =>
        median(runs.map((marks) => (marks[from + WINDOW]![name] - marks[from]![name]) / WINDOW));
      const turns = { first: from + 1, last: from + WINDOW };
      costs.push({ risk, ...turns, cpuUs: perTurn("cpuUs"), read: perTurn("read"), written: perTurn("written") });
    }
  }
  await child.stop();
  return costs;
}
