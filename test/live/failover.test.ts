import { expect, onTestFinished, test } from "vitest";
import { runTrial } from "../chaos/trial.ts";
import { startSentinel, until } from "../support/redis.ts";

const TIMEOUT_MS = 400_000;

test(
  "when Sentinel replaces a killed master, the store, the ledger and the queue carry on, and no write runs twice",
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
        // A failover may lose ordinary commits that the replica doesn't have yet, and a test can't expect what may or
        // may not happen. So writes are held, in mid-flight, until the replica has every one that was acknowledged.
        await master.call("CLIENT", "PAUSE", 60_000, "WRITE");
        const offsetOf = async (server: typeof master) =>
          Number(/master_repl_offset:(\d+)/.exec(await server.call("INFO", "replication"))![1]);
        const offset = await offsetOf(master);
        await until("the replica has caught up", async () => (await offsetOf(replica)) >= offset);
        await master.kill();
      },
    });

    expect(faults).toEqual([]);
    expect(counts.runs).toBe(90);
    expect((await replica.call("ROLE"))[0]).toBe("master");
  },
  TIMEOUT_MS + 120_000,
);
