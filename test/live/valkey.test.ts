import { expect, test } from "vitest";
import { times, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import { storeConformance } from "../../integrations/testing/store-conformance/index.ts";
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
  const callsSoFar = async () =>
    Number(/cmdstat_waitaof:calls=(\d+)/.exec(await server.call("INFO", "commandstats"))?.[1]);
  const before = await callsSoFar();
  await Promise.all(times(50, (at) => write(store, `r${at}`, 1, { durable: true })));
  const calls = (await callsSoFar()) - before;
  // Each shared wait probes for the command, and then waits.
  expect(calls).toBeGreaterThanOrEqual(2);
  expect(calls).toBeLessThan(15);
});

test("a durable commit fails where WAITAOF exists but the AOF is never synced", async () => {
  const args = ["--appendfsync", "no", "--rename-command", "CONFIG", ""];
  const server = await forTest(startRedis({ program: "valkey-server", args }));
  const store = storeOn(server.url, { timeoutMs: 1_500 });
  await expect(store.verify()).rejects.toThrow(/didn't reach the disk/);
  await expect(write(store, "r", 1, { durable: true })).rejects.toThrow(/didn't reach the disk/);
});
