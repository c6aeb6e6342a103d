import { setTimeout as sleep } from "node:timers/promises";
import { LEASE_MS } from "./shop.ts";
import { runTrial, type Trial } from "./trial.ts";
import type { Workers } from "./workers.ts";

/** Each kind of fault by name. `turn` counts how often it has struck before. */
export type Faults = Record<string, (turn: number, workers: Workers) => Promise<unknown>>;

const ON_WORKERS: Faults = {
  workersKilled: (turn, workers) => workers.replace(turn % workers.count),
  async workersPaused(turn, workers) {
    const at = (turn + 2) % workers.count;
    workers.signal(at, "SIGSTOP");
    // Long enough to lose its leases, and to wake up believing that it has them.
    await sleep(1.5 * LEASE_MS);
    workers.signal(at, "SIGCONT");
  },
};

/** A trial with four workers, struck in turn by the faults of workers and by those of its store. */
export async function strikeInTurn(trial: Omit<Trial, "workers" | "strike">, onStore: Faults) {
  const faults = { ...ON_WORKERS, ...onStore };
  const names = Object.keys(faults);
  const struck = Object.fromEntries(names.map((name) => [name, 0]));
  const outcome = await runTrial({
    ...trial,
    workers: 4,
    async strike(round, workers) {
      const name = names[round % names.length]!;
      await faults[name]!(struck[name]!++, workers);
    },
  });
  return { ...outcome, struck };
}
