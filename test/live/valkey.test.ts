import { expect, test } from "vitest";
import { storeConformance } from "../../testing/store-conformance.ts";
import { times, write } from "../../testing/store-conformance-fixtures.ts";
import { forTest, storeOn } from "../persistence/redis-setup.ts";
import { startRedis } from "../support/redis.ts";
import { eachStore } from "../support/stores.ts";

eachStore(
  (open) => {
    for (const { name, run } of storeConformance(open)) test(name, run);
  },
  ["valkey"],
);

test("without CONFIG, on a server that syncs each second, durable commits share a WAITAOF", async () => {
  const args = ["--appendfsync", "everysec", "--rename-command", "CONFIG", ""];
  const server = await forTest(startRedis({ program: "valkey-server", args }));
  const store = storeOn(server.url);
  expect(await store.verify()).toMatch(/WAITAOF/);
  await Promise.all(times(50, (at) => write(store, `r${at}`, 1, { durable: true })));
  const calls = Number(/cmdstat_waitaof:calls=(\d+)/.exec(await server.call("INFO", "commandstats"))?.[1]);
  // One call probes for the command. Each shared wait then probes and waits.
  expect(calls).toBeGreaterThanOrEqual(3);
  expect(calls).toBeLessThan(15);
});

test("a durable commit fails where WAITAOF exists but the AOF is never synced", async () => {
  const args = ["--appendfsync", "no", "--rename-command", "CONFIG", ""];
  const server = await forTest(startRedis({ program: "valkey-server", args }));
  const store = storeOn(server.url, { timeoutMs: 1_500 });
  await expect(write(store, "r", 1, { durable: true })).rejects.toThrow(/didn't reach the disk/);
});
