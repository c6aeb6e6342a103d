import { setTimeout as sleep } from "node:timers/promises";
import { cutLink, type RedisServer, startCluster, until, untilInStep } from "../support/redis.ts";
import { type Faults, strikeInTurn } from "./faults.ts";
import type { TrialSize } from "./trial.ts";

interface Shard {
  master: RedisServer;
  replica: RedisServer;
}

/** Long enough for approvals and their payments to go by, if the store were to let them. */
const LAG_MS = 2_000;

const faultsOn = (shards: Shard[]): Faults => ({
  async mastersRestarted(turn) {
    const { master, replica } = shards[turn % shards.length]!;
    // A master that came back from this snapshot would have forgotten all that follows.
    await master.call("BGSAVE", "SCHEDULE");
    await sleep(LAG_MS / 2);
    await master.restart();
    await untilInStep(master, replica);
  },
  async laggingFailovers(turn) {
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
  connectionsCut: () => Promise.all(shards.map(({ master }) => master.call("CLIENT", "KILL", "TYPE", "normal"))),
});

/** Three masters of this process's own, each with a replica. */
export async function clusterChaos(size: TrialSize) {
  const cluster = await startCluster({ replicated: true });
  const shards = cluster.servers.map((master, at) => ({ master, replica: cluster.replicas[at]! }));
  try {
    const where = { kind: "cluster", nodes: cluster.nodes, prefix: "chaos" } as const;
    return await strikeInTurn({ ...size, where }, faultsOn(shards));
  } finally {
    await cluster.stop();
  }
}
