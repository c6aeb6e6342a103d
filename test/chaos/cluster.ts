import { setTimeout as sleep } from "node:timers/promises";
import { type RedisServer, startCluster } from "../support/redis.ts";
import { LEASE_MS } from "./shop.ts";
import { runTrial, type Trial } from "./trial.ts";
import type { Workers } from "./workers.ts";

/** Each kind of fault, on the `turn`th worker or node. */
const FAULTS: Record<string, (turn: number, workers: Workers, nodes: RedisServer[]) => Promise<unknown>> = {
  workersKilled: (turn, workers) => workers.replace(turn % workers.count),
  async workersPaused(turn, workers) {
    const at = (turn + 2) % workers.count;
    workers.signal(at, "SIGSTOP");
    // Long enough to lose its leases, and to wake up believing that it has them.
    await sleep(1.5 * LEASE_MS);
    workers.signal(at, "SIGCONT");
  },
  nodesRestarted: (turn, _, nodes) => nodes[turn % nodes.length]!.restart(),
  connectionsCut: (_, __, nodes) => Promise.all(nodes.map((node) => node.call("CLIENT", "KILL", "TYPE", "normal"))),
};

/** Four workers on three masters of this process's own, struck by each kind of fault in turn. */
export async function clusterChaos(size: Pick<Trial, "runs" | "batch" | "timeoutMs" | "onProgress">) {
  const cluster = await startCluster();
  const names = Object.keys(FAULTS);
  const struck = Object.fromEntries(names.map((name) => [name, 0]));
  try {
    const outcome = await runTrial({
      ...size,
      where: { kind: "cluster", nodes: cluster.nodes, prefix: "chaos" },
      workers: 4,
      async strike(round, workers) {
        const name = names[round % names.length]!;
        await FAULTS[name]!(struck[name]!++, workers, cluster.servers);
      },
    });
    return { ...outcome, struck };
  } finally {
    await cluster.stop();
  }
}
