import { Cluster } from "ioredis";
import { expect, test } from "vitest";
import { commitOf, T0, times, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import { cutLink, type RedisServer, rejoin, startCluster, startRedis, startReplica, until } from "../support/redis.ts";
import { openBank } from "./bank.ts";
import { clientForTest, failure, forTest, keysOf, serverWith, storeOn, unavailable } from "./redis-setup.ts";

const STOCK = ["--appendonly", "no", "--appendfsync", "everysec", "--save", "3600 1"];
const SOON = { timeoutMs: 1_000 };

async function pair(...args: string[]) {
  const master = await serverWith(...args);
  return { master, replica: await forTest(startReplica(master, { args })) };
}

async function failOver(master: RedisServer, replica: RedisServer): Promise<void> {
  await master.kill();
  await replica.call("REPLICAOF", "NO", "ONE");
}

const untilListed = (master: RedisServer, count: number) =>
  until("the master has noticed", async () => (await master.call("INFO")).includes(`connected_slaves:${count}`));

test("stock settings are unsafe even with a replica, for a run and for the doctor", async () => {
  const { master } = await pair(...STOCK);
  const { harness, ask } = openBank(storeOn(master.url));
  const fix = expect.stringMatching(/appendonly is off.*allowDataLoss/);
  expect(await failure(ask())).toMatchObject({ code: "store_unsafe", message: fix });
  expect(await harness.doctor({ models: false })).toMatchObject({ ok: false, store: { ok: false, message: fix } });
});

test("a master that restarts after a snapshot in mid-run still knows that it has paid", async () => {
  const { master } = await pair();
  const before = openBank(storeOn(master.url));
  const runId = await before.ask();
  await master.call("SAVE");
  await before.approve(runId);
  await before.harness.wait(runId);
  await master.restart();
  const after = openBank(storeOn(master.url), before);
  expect(await after.approve(runId)).toBe("not_found");
  expect(await after.harness.get(runId)).toMatchObject({ status: "accepted" });
  expect(after.payments).toHaveLength(1);
});

test.each([
  ["has lost its link", 1, cutLink],
  ["has lost its link, while another keeps up", 2, cutLink],
  ["is frozen, and restarts", 1, freeze],
])("an approval pays once across a failover to a replica that %s", async (_, replicas, holdBack) => {
  const { master, replica } = await pair();
  const others = await Promise.all(times(replicas - 1, () => forTest(startReplica(master))));
  const before = openBank(storeOn(master.url, SOON));
  const runId = await before.ask();
  const link = await holdBack(replica);
  expect((await failure(before.approve(runId))).code).toBe("store_unavailable");
  expect(before.payments).toEqual([]);

  await master.kill();
  await link.mend();
  await replica.call("REPLICAOF", "NO", "ONE");
  for (const server of [master, ...others]) await rejoin(server, replica);
  const after = openBank(storeOn(replica.url), before);
  expect(await after.approve(runId)).toBe("recorded");
  expect(await after.harness.wait(runId)).toMatchObject({ status: "accepted" });
  expect(after.payments).toHaveLength(1);
});

/** The restart drops what was sent to it meanwhile. */
async function freeze(replica: RedisServer) {
  replica.signal("SIGSTOP");
  return { mend: () => replica.restart() };
}

test("while a replica is away, a new process is refused before it writes, until the link is back", async () => {
  const { master, replica } = await pair();
  await write(storeOn(master.url), "r", 1);
  const link = await cutLink(replica);
  await untilListed(master, 0);
  const store = storeOn(master.url);
  const grant = { id: "g", credits: 1, atMs: 0, detail: "" };
  for (const attempt of [store.commit(commitOf("r", 2)), store.ledger.grant("t", grant), store.verify()].map(failure)) {
    expect(await attempt).toMatchObject(unavailable(/0 of its 1 replicas.*SET pawl:replicas 0.*Nothing was written/));
  }
  expect((await store.load("r"))?.version).toBe(1);
  expect(await store.ledger.balance("t", 0)).toEqual({ available: 0, held: 0 });
  await link.mend();
  await until("writes go on", async () => (await store.commit(commitOf("r", 2))) === "committed");
});

test("a replica that went away before the store first looked is waited for too", async () => {
  const { master, replica } = await pair();
  await cutLink(replica);
  await untilListed(master, 0);
  expect(await failure(storeOn(master.url).commit(commitOf("r", 1)))).toMatchObject(unavailable(/0 of its 1/));
});

test("a replica that is taking its first copy is waited for, and counted once", async () => {
  const master = await serverWith("--rdb-key-save-delay", "500000");
  const store = storeOn(master.url);
  await master.call("MSET", ...times(6, (at) => [`key${at}`, ""]).flat());
  await forTest(startRedis({ args: ["--replicaof", "127.0.0.1", String(master.port)] }));
  await until("the copy has begun", async () => /^slave0:/m.test(await master.call("INFO")));
  const commit = commitOf("r", 1, { durable: true });
  expect(await failure(store.commit(commit))).toMatchObject(unavailable(/0 of its 1/));
  await until("writes go on", async () => (await store.commit(commit)) === "committed");
  expect(await master.call("GET", "pawl:replicas")).toBe("1");
});

test("a promoted replica waits for the old master, until an operator says that it is gone", async () => {
  const { master, replica } = await pair();
  await write(storeOn(master.url), "r", 1);
  await failOver(master, replica);
  const store = storeOn(replica.url);
  const { message } = await failure(store.commit(commitOf("r", 2)));
  const [command, ...args] = /run (SET \S+ \d+)/.exec(message)![1]!.split(" ");
  await replica.call(command!, ...args);
  await until("writes go on", async () => (await store.commit(commitOf("r", 2, { durable: true }))) === "committed");
});

test("an ordinary commit that a replica lacks is not acknowledged, and neither is a repeat of its key", async () => {
  const { master, replica } = await pair();
  const { harness } = openBank(storeOn(master.url, SOON));
  replica.signal("SIGSTOP");
  const start = () => harness.start("refund", "Refund it", { key: "order-1" });
  for (const _ of [1, 2]) expect((await failure(start())).code).toBe("store_unavailable");
  expect(await harness.runs.list()).toHaveLength(1);
  replica.signal("SIGCONT");
  await until("it is confirmed", start);
});

test("a claim that can't be confirmed leaves the work on offer", async () => {
  const { master, replica } = await pair();
  const store = storeOn(master.url, SOON);
  await write(store, "r", 1, { durable: true, lease: { holder: "offer", untilMs: T0 } });
  replica.signal("SIGSTOP");
  const claim = () => store.swapLease("r", "offer", { holder: "worker", untilMs: T0 + 1 });
  expect((await failure(claim())).code).toBe("store_unavailable");
  expect((await store.load("r"))?.lease?.holder).toBe("offer");
  replica.signal("SIGCONT");
  await until("the claim is confirmed", claim);
});

test("verify tells of a replica without an AOF, and leaves no key but the count", async () => {
  const master = await serverWith();
  const replica = await forTest(startReplica(master, { args: STOCK }));
  expect(await failure(storeOn(master.url, SOON).verify())).toMatchObject(unavailable(/each needs "appendonly yes"/));
  await replica.call("CONFIG", "SET", "appendonly", "yes", "appendfsync", "always");
  expect(await storeOn(master.url, { timeoutMs: 30_000 }).verify()).toMatch(/every commit waits for its one replica/);
  expect(await keysOf(master)).toEqual(["pawl:replicas"]);
});

test("with allowDataLoss, a managed pair works, and goes on alone after a failover", async () => {
  const { master, replica } = await pair(...STOCK, "--rename-command", "CONFIG", "");
  const store = storeOn(master.url, { allowDataLoss: true });
  expect(await store.verify()).toMatch(/a restart can lose.*a failover can lose/);
  await write(store, "r", 1, { durable: true });
  await failOver(master, replica);
  await write(storeOn(replica.url, { allowDataLoss: true }), "r", 2, { durable: true });
});

test("in a cluster, a replica that is away stops its own master's writes, and no others", async () => {
  const { nodes, servers, replicas } = await forTest(startCluster({ replicated: true }));
  const store = storeOn(clientForTest(new Cluster(nodes)));
  const link = await cutLink(replicas[0]!);
  await untilListed(servers[0]!, 0);
  const commitAll = () => times(30, (at) => store.commit(commitOf(`r${at}`, 1, { durable: true })));
  const answers = await Promise.all(commitAll().map((commit) => commit.catch((error: Error) => error.message)));
  expect([...new Set(answers)].toSorted()).toEqual([
    expect.stringMatching(`:${servers[0]!.port} has 0 of its 1 replicas.*CLUSTER FORGET`),
    "committed",
  ]);
  expect(await keysOf(servers[0]!)).toEqual([]);
  await link.mend();
  await until("writes go on", () => Promise.all(commitAll()));
});
