import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Cluster, Redis } from "ioredis";
import { expect, onTestFinished, test, vi } from "vitest";
import { commitOf, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import { startCluster, startReplica, until } from "../support/redis.ts";
import { openBank } from "./bank.ts";
import { clientForTest, failure, forTest, keysOf, serverWith, storeOn, unavailable } from "./redis-setup.ts";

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
  ["has no AOF", NO_AOF, /appendonly is off.*appendonly yes.*allowDataLoss/],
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

test.each(["allowDataLoss", "allowVolatile"])(
  "%s accepts a server without an AOF, but not one that evicts",
  async (option) => {
    const server = await serverWith(...NO_AOF);
    const store = storeOn(server.url, { [option]: true });
    await write(store, "r", 1, { durable: true });
    expect(await store.verify()).toMatch(/a restart can lose/);
    await server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-random");
    expect((await failure(store.verify())).code).toBe("store_unsafe");
  },
);

test("a policy that evicts only expiring keys is accepted, since no run expires", async () => {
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

test("a replica is no place to write", async () => {
  const replica = await forTest(startReplica(await serverWith()));
  expect(await failure(storeOn(replica.url).commit(commitOf("r", 1)))).toMatchObject({
    code: "store_unavailable",
    message: expect.stringMatching(/is a replica/),
  });
});

test.each([
  ["maxmemory-policy", "allkeys-lru", "noeviction"],
  ["appendonly", "no", "yes"],
  ["appendfsync", "no", "always"],
])("%s %s, set on a running server, stops every write within a second", async (name, unsafe, safe) => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const server = await serverWith();
  const store = storeOn(server.url);
  await write(store, "r", 1);
  await server.call("CONFIG", "SET", name, unsafe);
  vi.advanceTimersByTime(1_000);
  const refusals = await Promise.all(
    [
      store.commit(commitOf("r", 2)),
      store.note("r", { events: "late", payloads: [], keep: true }),
      store.ledger.charge("t", { id: "c", credits: 1, atMs: 0, detail: "" }),
    ].map(failure),
  );
  for (const { code, message } of refusals) {
    expect([code, message]).toEqual(["store_unsafe", expect.stringMatching(`${name} is .*Nothing was written`)]);
  }
  await server.call("CONFIG", "SET", name, safe);
  await write(store, "r", 2);
});

test("an idle worker reports that its server has begun to evict", async () => {
  const server = await serverWith();
  const errors: Error[] = [];
  const { harness } = openBank(storeOn(server.url), { onError: (error) => errors.push(error) });
  harness.work();
  await until("it has swept", async () => /cmdstat_zrangebylex/.test(await server.call("INFO", "commandstats")));
  await server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
  await until("it is reported", async () => errors.length > 0);
  expect(errors[0]).toMatchObject({ code: "store_unsafe", message: expect.stringMatching(/allkeys-lru/) });
});

test.each([
  ["OOM", ["CONFIG", "SET", "maxmemory", "1"], ["CONFIG", "SET", "maxmemory", "0"]],
  ["NOREPLICAS", ["CONFIG", "SET", "min-replicas-to-write", "1"], ["CONFIG", "SET", "min-replicas-to-write", "0"]],
  ["no answer", ["CLIENT", "PAUSE", "100000", "WRITE"], ["CLIENT", "UNPAUSE"]],
] as const)(
  "a refusal that passes (%s) is store_unavailable, and the same commit succeeds later",
  async (words, begin, end) => {
    const server = await serverWith();
    const store = storeOn(server.url, { timeoutMs: 1_000 });
    await write(store, "r", 1);
    const commit = commitOf("r", 2, { durable: true });
    await server.call(begin[0], ...begin.slice(1));
    expect(await failure(store.commit(commit))).toMatchObject(unavailable(words));
    await server.call(end[0], ...end.slice(1));
    expect(await store.commit(commit)).toBe("committed");
  },
);

test("a server that can't save (MISCONF) is store_unavailable until it is put right", async () => {
  const server = await serverWith("--save", "3600 1");
  const store = storeOn(server.url);
  await write(store, "r", 1);
  // A snapshot can't take the place of a folder.
  mkdirSync(join((await server.call("CONFIG", "GET", "dir"))[1], "dump.rdb"));
  await server.call("BGSAVE");
  await until("the save has failed", async () => /bgsave_status:err/.test(await server.call("INFO")));
  expect(await failure(store.commit(commitOf("r", 2)))).toMatchObject(unavailable("MISCONF"));
  await server.call("CONFIG", "SET", "save", "");
  await write(store, "r", 2);
});

test("a server that is loading its data is store_unavailable, and not taken for one without an AOF", async () => {
  const slowly = ["--key-load-delay", "2000", "--loading-process-events-interval-bytes", "1024"];
  const server = await serverWith("--enable-debug-command", "local", "--rdbcompression", "no", ...slowly);
  await server.call("DEBUG", "POPULATE", 20_000, "key", 1_024);
  const client = clientForTest(new Redis(server.url, { enableReadyCheck: false }));
  const reloading = server.call("DEBUG", "RELOAD");
  await until("it is loading", async () => /^loading:1/m.test(await client.info()));
  const store = storeOn(client);
  expect(await failure(store.commit(commitOf("r", 1)))).toMatchObject(unavailable("still loading"));
  expect(await failure(store.load("r"))).toMatchObject(unavailable("LOADING"));
  await client.call("CONFIG", "SET", "key-load-delay", "0");
  await reloading;
  await write(store, "r", 1);
});

test("every master of a cluster is checked, and a lone node is refused", async () => {
  const { servers, nodes } = await forTest(startCluster());
  const open = () => storeOn(clientForTest(new Cluster(nodes.slice(0, 1), { lazyConnect: true })));
  for (const server of servers.toReversed()) {
    await server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
    const error = await failure(open().commit(commitOf("r", 1)));
    expect(error).toMatchObject({ code: "store_unsafe", message: expect.stringContaining(`:${server.port} `) });
    await server.call("CONFIG", "SET", "maxmemory-policy", "noeviction");
  }
  expect(await open().verify()).toMatch(/Cluster of 3 masters/);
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
