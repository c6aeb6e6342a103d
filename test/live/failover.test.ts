import { expect, onTestFinished, test } from "vitest";
import { runTrial } from "../chaos/trial.ts";
import { cutLink, rejoin, startSentinel, until } from "../support/redis.ts";

const TIMEOUT_MS = 400_000;

test(
  "when Sentinel promotes a replica that fell behind, no run or charge is lost, and no write runs twice",
  async () => {
    const { master, replica, sentinels, name, stop } = await startSentinel();
    onTestFinished(stop);

    const { faults, counts } = await runTrial({
      where: { kind: "sentinel", sentinels, name, prefix: "failover" },
      runs: 90,
      batch: 30,
      workers: 2,
      timeoutMs: TIMEOUT_MS,
      async strike(round) {
        if (round !== 1) return;
        const link = await cutLink(replica);
        const offsetOf = async (server: typeof master) =>
          Number(/master_repl_offset:(\d+)/.exec(await server.call("INFO", "replication"))![1]);
        await until("the replica has fallen behind", async () => (await offsetOf(master)) > (await offsetOf(replica)));
        await master.kill();
        await link.mend();
        await until("the replica is promoted", async () => (await replica.call("ROLE"))[0] === "master");
        await rejoin(master, replica);
      },
    });

    expect(faults).toEqual([]);
    expect(counts.runs).toBe(90);
    expect((await replica.call("ROLE"))[0]).toBe("master");
  },
  TIMEOUT_MS + 120_000,
);
