import { setTimeout as sleep } from "node:timers/promises";
import { cutLink, type RedisServer, startCluster, until, untilInStep } from "../support/redis.ts";
import { LEASE_MS } from "./shop.ts";
import { runTrial, type TrialSize } from "./trial.ts";
import type { Workers } from "./workers.ts";

interface Shard {
  master: RedisServer;
  replica: RedisServer;
}

/** Long enough for approvals and their payments to go by, if the store were to let them. */
const LAG_MS = 2_000;

/** Each kind of fault, on the `turn`th worker or shard. */
const FAULTS: Record<string, (turn: number, workers: Workers, shards: Shard[]) => Promise<unknown>> = {
  workersKilled: (turn, workers) => workers.replace(turn % workers.count),
  async workersPaused(turn, workers) {
    const at = (turn + 2) % workers.count;
    workers.signal(at, "SIGSTOP");
    // Long enough to lose its leases, and to wake up believing that it has them.
    await sleep(1.5 * LEASE_MS);
    workers.signal(at, "SIGCONT");
  },
  async mastersRestarted(turn, _, shards) {
    const { master, replica } = shards[turn % shards.length]!;
    // A master that came back from this snapshot would have forgotten all that follows.
    await master.call("BGSAVE", "SCHEDULE");
    await sleep(LAG_MS / 2);
    await master.restart();
    await untilInStep(master, replica);
  },
  async laggingFailovers(turn, _, shards) {
    const shard = shards[(turn + 1) % shards.length]!;
    const { master, replica } = shard;
    const link = await cutLink(replica);
    await sleep(LAG_MS);
    await master.kill();
    await replica.call("CLUSTER", "FAILOVER", "TAKEOVER");
    await link.mend();
    await master.restart();
    await until("the old master follows the new", async () => (await master.call("ROLE"))[0] === "slave");
    await untilInStep(replica, master);
    Object.assign(shard, { master: replica, replica: master });
  },
  connectionsCut: (_, __, shards) =>
    Promise.all(shards.map(({ master }) => master.call("CLIENT", "KILL", "TYPE", "normal"))),
};

/** Four workers on three masters of this process's own, each with a replica, struck by each kind of fault in turn. */
export async function clusterChaos(size: TrialSize) {
  const cluster = await startCluster({ replicated: true });
  const shards = cluster.servers.map((master, at) => ({ master, replica: cluster.replicas[at]! }));
  const names = Object.keys(FAULTS);
  const struck = Object.fromEntries(names.map((name) => [name, 0]));
  try {
    const outcome = await runTrial({
      ...size,
      where: { kind: "cluster", nodes: cluster.nodes, prefix: "chaos" },
      workers: 4,
      async strike(round, workers) {
        const name = names[round % names.length]!;
        await FAULTS[name]!(struck[name]!++, workers, shards);
      },
    });
    return { ...outcome, struck };
  } finally {
    await cluster.stop();
  }
}
