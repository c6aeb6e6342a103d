import { Cluster, Redis } from "ioredis";
import { expect, onTestFinished, test, vi } from "vitest";
import { writeFullRun } from "../../integrations/testing/store-conformance/erasure.ts";
import { ALL, commitOf, runIds, T0, times, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import { redisStore } from "../../persistence/redis/index.ts";
import { startCluster, until } from "../support/redis.ts";
import { startProxy } from "./proxy.ts";
import { clientForTest, failure, forTest, keysOf, serverWith, storeOn } from "./redis-setup.ts";

test("an ordinary commit is one small request", async () => {
  // So that no check of the server's settings falls due.
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const proxy = await forTest(startProxy((await serverWith()).port));
  const store = storeOn(proxy.url);
  await write(store, "r", 1);
  proxy.sent.length = 0;
  await write(store, "r", 2, {
    payloads: [["a", "A"]],
    lease: { holder: "h", untilMs: T0 },
    listing: { status: "waiting" },
  });
  expect(proxy.sent).toHaveLength(1);
  expect(proxy.sent[0].match(/evalsha/g)).toHaveLength(1);
  expect(proxy.sent[0].length).toBeLessThan(400);
});

test("erased runs leave no key, and nothing scans the keyspace", async () => {
  const server = await serverWith("--rename-command", "SCAN", "");
  const store = storeOn(server.url);
  for (const runId of ["a", "b"]) await writeFullRun(store, runId, T0);
  await store.erase("a", "payloads");
  for (const { runId } of await store.list({}, ALL)) await store.erase(runId, "run");
  expect(await server.call("INFO", "commandstats")).not.toMatch(/cmdstat_keys/);
  expect(await keysOf(server)).toEqual([]);
});

test("stored keys stay where later releases will look for them", async () => {
  const server = await serverWith();
  await write(storeOn(server.url), "run_1", 1);
  expect((await keysOf(server)).toSorted()).toEqual(["pawl:{6n}:index", "pawl:{6n}:run:run_1"]);
});

test("stores with different prefixes share nothing", async () => {
  const { url } = await serverWith();
  await write(storeOn(url, { prefix: "a" }), "r", 1);
  expect(await storeOn(url, { prefix: "a:b" }).list({}, ALL)).toEqual([]);
  expect(runIds(await storeOn(url, { prefix: "a" }).list({}, ALL))).toEqual(["r"]);
});

test.each([
  { keyPrefix: "app:", db: 3 },
  { protocol: 2, stringNumbers: true },
  { replyMapping: "resp3", enableAutoPipelining: true },
  { lazyConnect: true, maxRetriesPerRequest: null },
])("a client with %o works, and is left as it was found", async (options) => {
  const server = await serverWith();
  const client = clientForTest(new Redis(server.url, options));
  const store = redisStore(client);
  await writeFullRun(store, "r");
  await write(store, "r", 3, { durable: true, listing: { status: "waiting" } });
  expect(await store.list({ tenant: "t" }, ALL)).toMatchObject([{ runId: "r", status: "waiting", actor: "u" }]);
  expect(await store.inbox({}, ALL)).toMatchObject([{ id: "q" }]);
  await store.close();
  const keys = await client.keys("*");
  expect(keys.map((key) => key.split("{")[0])).toEqual(times(4, () => `${options.keyPrefix ?? ""}pawl:`));
  expect(client.listenerCount("error")).toBe(0);
  await until("only the user's connection is left", async () => /connected_clients:1\s/.test(await client.info()));
});

test("a cluster client with a key prefix spreads runs over every master", async () => {
  const { nodes, servers } = await forTest(startCluster());
  const store = storeOn(clientForTest(new Cluster(nodes, { keyPrefix: "app:" })));
  await Promise.all(times(90, (at) => write(store, `r${at}`, 1, { durable: true })));
  for (const server of servers) {
    expect((await keysOf(server)).filter((key) => /^app:pawl:.*:run:/.test(key)).length).toBeGreaterThan(15);
  }
  await servers[1].restart();
  await until("the cluster is back", () =>
    Promise.all(times(90, (at) => write(store, `r${at}`, 2, { durable: true }))),
  );
  expect(await store.list({}, ALL)).toHaveLength(90);
});

test("closing finishes the writes under way, ends the store's connections and refuses more", async () => {
  const server = await serverWith();
  const store = redisStore(server.url);
  const pending = store.commit(commitOf("r", 1, { durable: true }));
  await store.close();
  expect(await pending).toBe("committed");
  expect((await failure(store.load("r"))).message).toMatch(/closed/);
  await until("the connections are gone", async () => /connected_clients:1\s/.test(await server.call("INFO")));
});

test.each([
  [undefined, {}, /environment variable/],
  ["", {}, /not a Redis URL/],
  ["http://127.0.0.1", {}, /not a Redis URL/],
  [{ host: "127.0.0.1" }, {}, /ioredis client/],
  ["redis://127.0.0.1", { prefix: "{a}" }, /braces/],
  ["redis://127.0.0.1", { allowDataLoss: "false" }, /true or false/],
  ["redis://127.0.0.1", { timeoutMs: Number.NaN }, /timeoutMs/],
])("redisStore(%o, %o) is refused at once", (target, options, message) => {
  expect(() => redisStore(target, options)).toThrow(message);
});
