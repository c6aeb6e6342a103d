import { Cluster } from "ioredis";
import { expect, test } from "vitest";
import { commitOf, write } from "../../testing/store-conformance-fixtures.ts";
import { startCluster, startReplica } from "../support/redis.ts";
import { clientForTest, failure, forTest, keysOf, serverWith, storeOn } from "./redis-setup.ts";

const NO_AOF = ["--appendonly", "no"];
const userWithout = (...commands: string[]) => [
  "--user",
  "default",
  "on",
  "nopass",
  "~*",
  "&*",
  "+@all",
  ...commands.map((command) => `-${command}`),
];

test.each([
  ["evicts keys", ["--maxmemory-policy", "allkeys-lru"], /maxmemory-policy noeviction/],
  ["has no AOF", NO_AOF, /appendonly is off.*appendonly yes.*allowVolatile/],
  ["never syncs its AOF", ["--appendfsync", "no"], /appendfsync is no/],
  [
    "syncs each second, without WAITAOF",
    ["--appendfsync", "everysec", ...userWithout("@connection"), "+hello", "+client", "+ping"],
    /appendfsync is everysec/,
  ],
  [
    "skips syncs during a rewrite",
    ["--no-appendfsync-on-rewrite", "yes", ...userWithout("@connection"), "+hello", "+client", "+ping"],
    /no-appendfsync-on-rewrite/,
  ],
  ["hides its settings, and has no AOF", [...NO_AOF, "--rename-command", "CONFIG", ""], /appendonly is off/],
  ["hides its settings, and evicts", ["--maxmemory-policy", "allkeys-lfu", ...userWithout("config")], /allkeys-lfu/],
  [
    "hides its settings, without WAITAOF",
    [...userWithout("config", "@connection"), "+hello", "+client", "+ping"],
    /CONFIG GET is not allowed/,
  ],
  ["forbids INFO", userWithout("info"), /\+info/],
])("a server that %s is refused before any write, with the fix", async (_, args, fix) => {
  const server = await serverWith(...args);
  const store = storeOn(server.url);
  const grant = { id: "g", credits: 1, atMs: 0, detail: "" };
  for (const attempt of [
    () => store.commit(commitOf("r", 1)),
    () => store.ledger.grant("t", grant),
    () => store.verify(),
  ]) {
    expect(await failure(attempt())).toMatchObject({ code: "store_unsafe", message: expect.stringMatching(fix) });
  }
  expect(await keysOf(server)).toEqual([]);
});

test("allowVolatile accepts a server without durability, but not one that evicts", async () => {
  const server = await serverWith(...NO_AOF);
  const store = storeOn(server.url, { allowVolatile: true });
  await write(store, "r", 1, { durable: true });
  expect(await store.verify()).toMatch(/volatile/);
  await server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-random");
  expect((await failure(store.verify())).code).toBe("store_unsafe");
});

test("a policy that evicts only expiring keys is accepted, since no key of the store expires", async () => {
  const server = await serverWith("--maxmemory-policy", "volatile-lru");
  await write(storeOn(server.url), "r", 1);
  expect(await server.call("INFO", "keyspace")).toMatch(/keys=2,expires=0/);
});

test("a server that has been put right is accepted at the next write", async () => {
  const server = await serverWith("--maxmemory-policy", "allkeys-lru");
  const store = storeOn(server.url);
  expect((await failure(store.commit(commitOf("r", 1)))).code).toBe("store_unsafe");
  await server.call("CONFIG", "SET", "maxmemory-policy", "noeviction");
  expect(await store.commit(commitOf("r", 1))).toBe("committed");
});

test("a server that comes back with unsafe settings is refused", async () => {
  const server = await serverWith();
  const store = storeOn(server.url);
  await write(store, "r", 1);
  await server.restart(["--maxmemory-policy", "allkeys-lru"]);
  expect((await failure(store.commit(commitOf("r", 2)))).code).toBe("store_unsafe");
  expect((await store.load("r"))?.version).toBe(1);
});

test("a durable commit notices that syncing was switched off since the last check", async () => {
  const server = await serverWith();
  const store = storeOn(server.url);
  await write(store, "r", 1, { durable: true });
  await server.call("CONFIG", "SET", "appendfsync", "no");
  expect((await failure(store.commit(commitOf("r", 2, { durable: true })))).code).toBe("store_unsafe");
});

test("a replica makes a server without AOF or CONFIG acceptable, but is no place to write", async () => {
  const master = await serverWith(...NO_AOF, "--rename-command", "CONFIG", "");
  const replica = await forTest(startReplica(master));
  const store = storeOn(master.url);
  expect(await store.verify()).toMatch(/on a replica/);
  await write(store, "r", 1, { durable: true });
  expect((await keysOf(replica)).filter((key) => key.endsWith("run:r"))).toHaveLength(1);
  expect((await failure(storeOn(replica.url).verify())).message).toMatch(/is a replica/);
});

test("every master of a cluster is checked, and a lone node is refused", async () => {
  const { servers, nodes } = await forTest(startCluster());
  const store = storeOn(clientForTest(new Cluster(nodes.slice(0, 1), { lazyConnect: true })));
  for (const server of servers.toReversed()) {
    await server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
    const error = await failure(store.commit(commitOf("r", 1)));
    expect(error).toMatchObject({ code: "store_unsafe", message: expect.stringContaining(`:${server.port} `) });
    await server.call("CONFIG", "SET", "maxmemory-policy", "noeviction");
  }
  expect(await store.verify()).toMatch(/Cluster of 3 masters/);
  expect((await failure(storeOn(servers[0].url).verify())).message).toMatch(/Cluster client/);
});

test("a full server refuses a commit whole, and still lets runs be erased", async () => {
  const server = await serverWith();
  const store = storeOn(server.url);
  await write(store, "done", 1, { listing: { status: "rejected", endedAtMs: 1 } });
  await server.call("CONFIG", "SET", "maxmemory", "1");
  expect(await failure(store.commit(commitOf("r", 1)))).toMatchObject({
    code: "store_unavailable",
    message: expect.stringMatching(/OOM/),
  });
  expect(await store.erase("done", "run")).toBe("erased");
  expect(await keysOf(server)).toEqual([]);
});
