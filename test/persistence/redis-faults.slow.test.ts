import { inspect } from "node:util";
import { Redis } from "ioredis";
import { expect, test, vi } from "vitest";
import { ALL, commitOf, times, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import { rejoin, startReplica, startSentinel, until } from "../support/redis.ts";
import { startProxy } from "./proxy.ts";
import { clientForTest, failure, forTest, serverWith, storeOn } from "./redis-setup.ts";

async function behindProxy(options = {}) {
  const server = await serverWith();
  const proxy = await forTest(startProxy(server.port));
  const store = storeOn(proxy.url, options);
  await write(store, "r", 1);
  return { server, proxy, store };
}

test("a commit whose reply is lost still wins, once", async () => {
  const { proxy, store } = await behindProxy();
  proxy.loseReplyTo(/record 2/);
  expect(await store.commit(commitOf("r", 2))).toBe("committed");
  expect(proxy.cuts).toBe(1);
  expect(await store.events("r", 0)).toEqual(["events 1", "events 2"]);
});

test("a note, a chunk of text or a grant whose reply is lost is stored once", async () => {
  const { proxy, store } = await behindProxy();
  proxy.loseReplyTo(/a late event/);
  await store.note("r", { events: "a late event", payloads: [], keep: false });
  proxy.loseReplyTo(/some words/);
  await Promise.all([store.appendText("r", "some words"), store.appendText("r", "more")]);
  proxy.loseReplyTo(/invoice-17/);
  await store.ledger.grant("t", { id: "invoice-17", credits: 5, atMs: 0, detail: "" });
  expect(proxy.cuts).toBe(3);
  expect(await store.events("r", 1)).toEqual(["a late event"]);
  expect(await store.text("r", 0)).toEqual(["some words", "more"]);
  expect(await store.ledger.balance("t", 0)).toEqual({ available: 5, held: 0 });
});

test("a durable commit fails while the replica is stalled, as does its repeat, and leases are renewed meanwhile", async () => {
  const { server, store } = await behindProxy({ timeoutMs: 1_000 });
  const replica = await forTest(startReplica(server));
  await write(store, "other", 1, { lease: { holder: "h", untilMs: 1 } });
  replica.signal("SIGSTOP");
  const commit = commitOf("r", 2, { durable: true });
  const stalled = failure(store.commit(commit));
  await until("the commit waits", async () => /blocked_clients:1/.test(await server.call("INFO", "clients")));
  expect(await Promise.race([store.swapLease("other", "h", { holder: "h", untilMs: 2 }), stalled])).toBe(true);
  expect((await stalled).message).toMatch(/0 of 1 replicas confirmed.*may or may not be stored/);
  // A new connection has written nothing, so a bare WAIT on it could succeed.
  expect((await failure(storeOn(server.url, { timeoutMs: 1_000 }).commit(commit))).message).toMatch(
    /0 of (its )?1 replicas/,
  );
  replica.signal("SIGCONT");
  await until("the replica confirms it", async () => (await store.commit(commit)) === "committed");
  expect(await store.events("r", 0)).toEqual(["events 1", "events 2"]);
});

test("a connection that is cut during WAIT confirms nothing", async () => {
  const { server, proxy, store } = await behindProxy({ timeoutMs: 1_000 });
  const replica = await forTest(startReplica(server));
  replica.signal("SIGSTOP");
  proxy.loseReplyTo(/wait\r\n\$1\r\n1\r\n/);
  const commit = commitOf("r", 2, { durable: true });
  expect((await failure(store.commit(commit))).code).toBe("store_unavailable");
  expect(proxy.cuts).toBe(1);
  replica.signal("SIGCONT");
  await until("its repeat is confirmed", async () => (await store.commit(commit)) === "committed");
});

test("a durable commit is not confirmed by a server that doesn't have it", async () => {
  const { proxy, store } = await behindProxy();
  proxy.port = (await serverWith()).port;
  expect((await failure(store.commit(commitOf("r", 2, { durable: true })))).message).toMatch(
    /no longer shows the write/,
  );
});

test("every acknowledged commit survives kill -9 of the server, and none is torn", async () => {
  const server = await serverWith();
  const store = storeOn(server.url);
  const acknowledged = times(8, () => 0);
  const writers = acknowledged.map(async (_, at) => {
    for (let version = 1; version <= 60; version++) {
      await write(store, `r${at}`, version, {
        payloads: [[`p${version}`, "text"]],
        durable: version % 10 === 0 && version > 30,
      });
      acknowledged[at] = version;
      if (at === 0 && version === 10) await server.restart();
    }
  });
  await Promise.allSettled(writers);
  await server.restart();
  expect(acknowledged[0]).toBe(60);
  for (const [at, version] of acknowledged.entries()) {
    const stored = (await store.load(`r${at}`))!.version;
    expect(stored).toBeGreaterThanOrEqual(version);
    expect(await store.events(`r${at}`, 0)).toEqual(times(stored, (each) => `events ${each + 1}`));
    expect(Object.keys(await store.payloads(`r${at}`))).toHaveLength(stored);
  }
});

test("a durable commit survives a Sentinel failover, and the store follows the new master", async () => {
  const { master, replica, sentinels, name } = await forTest(startSentinel());
  const store = storeOn(clientForTest(new Redis({ sentinels, name })));
  await write(store, "r", 1, { durable: true });
  await master.kill();
  await until("the replica is promoted", async () => (await replica.call("ROLE"))[0] === "master");
  await rejoin(master, replica);
  await until(
    "the new master answers",
    async () => (await store.commit(commitOf("r", 2, { durable: true }))) === "committed",
  );
  expect(await store.events("r", 0)).toEqual(["events 1", "events 2"]);
});

test("the store follows an address whose master has become a replica", async () => {
  const { server, proxy, store } = await behindProxy();
  const replica = await forTest(startReplica(server));
  await write(store, "r", 2, { durable: true });
  await replica.call("REPLICAOF", "NO", "ONE");
  await server.call("REPLICAOF", "127.0.0.1", replica.port);
  for (const _ of [1, 2]) expect((await failure(store.commit(commitOf("r", 3)))).code).toBe("store_unavailable");
  proxy.port = replica.port;
  await until("the new master answers", async () => (await store.commit(commitOf("r", 3))) === "committed");
  expect((await storeOn(replica.url).load("r"))?.version).toBe(3);
});

test("a server that is down or frozen gives store_unavailable and no noise, and the store recovers", async () => {
  const noise = vi.spyOn(console, "error");
  const server = await serverWith();
  await server.kill();
  const stores = [server.url, clientForTest(new Redis(server.url))].map((target) =>
    storeOn(target, { timeoutMs: 500 }),
  );
  const attempts = () =>
    Promise.all(
      stores.flatMap((store) => [store.verify(), store.commit(commitOf("r", 1)), store.list({}, ALL)].map(failure)),
    );
  for (const error of await attempts())
    expect(error).toMatchObject({ code: "store_unavailable", message: expect.stringMatching(/ECONNREFUSED/) });
  await server.restart();
  for (const store of stores) await until("the store reconnects", () => store.verify());
  server.signal("SIGSTOP");
  for (const error of await attempts()) expect(error.message).toMatch(/no answer in 500 ms/);
  server.signal("SIGCONT");
  for (const store of stores) await until("the store answers", () => store.commit(commitOf("r", 1)));
  expect(await stores[0].events("r", 0)).toEqual(["events 1"]);
  expect(noise).not.toHaveBeenCalled();
});

test("errors hold neither the password nor a run's text", async () => {
  const server = await serverWith("--requirepass", "right-secret");
  const at = (password: string) => storeOn(`redis://:${password}@127.0.0.1:${server.port}`, { timeoutMs: 1_000 });
  const commit = commitOf("r", 1, { record: "secret prompt" });
  const wrong = await failure(at("wrong-secret").commit(commit));
  expect(wrong).toMatchObject({ code: "store_unavailable", message: expect.stringMatching(/WRONGPASS/) });
  expect((await failure(storeOn(server.url).commit(commit))).message).toMatch(/NOAUTH/);

  await server.restart(["--rename-command", "EVAL", ""]);
  const renamed = await failure(at("right-secret").commit(commit));
  expect(renamed.message).toMatch(/unknown command/);
  const malformed = await Promise.all(
    ["a/secret", "secret%"].map(async (password) => failure((async () => at(password))())),
  );
  expect(malformed.map((error) => error.code)).toEqual(["invalid_argument", "invalid_argument"]);
  expect(inspect([wrong, renamed, malformed], { depth: 9 })).not.toMatch(/secret/);
});
