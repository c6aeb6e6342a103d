import { createHarness, workflow } from "pawl";
import { manualClock, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import {
  changeOf,
  commitOf,
  keyOf,
  T0,
  times,
  turnOf,
  write,
} from "../../integrations/testing/store-conformance/fixtures.ts";
import { Keys } from "../../persistence/redis/keys.ts";
import type { Payload } from "../../run/stored/payloads.ts";
import { startReplica } from "../support/redis.ts";
import { startProxy } from "./proxy.ts";
import { failure, forTest, keysOf, serverWith, storeOn, unavailable } from "./redis-setup.ts";

const MB = 1024 * 1024;

test("a thread and its runs share a slot, and an account that is named like one of them doesn't follow", async () => {
  const server = await serverWith();
  const store = storeOn(server.url);
  const runs = times(20, (at) => turnOf("a", at));
  const tagsOf = async (kind: RegExp) =>
    new Set((await keysOf(server)).filter((key) => kind.test(key)).map((key) => /{.*}/.exec(key)![0]));
  for (const [at, run] of runs.entries()) await write(store, run, 1, { thread: changeOf("a", at + 1) });
  expect((await tagsOf(/./)).size).toBe(1);
  for (const name of runs) await store.ledger.grant(name, { id: "g", credits: 1, atMs: 0, detail: "" });
  expect((await tagsOf(/:account:/)).size).toBeGreaterThan(5);
});

test("a run outside a thread is in the shard of its whole id", () => {
  const keys = new Keys("pawl");
  for (const id of times(64, (at) => `run_${at.toString(16).padStart(28, "0")}`)) {
    expect(keys.shardOfRun(id)).toBe(keys.shardOf(id));
  }
});

test("a full server refuses a turn whole, and still lets turns and threads be erased without a trace", async () => {
  const server = await serverWith();
  const chat = workflow({ id: "chat", input: z.string(), prompt: (text) => text });
  const model = scriptedModel(() => "Hello");
  const harness = createHarness({ workflows: [chat], model, store: storeOn(server.url), clock: manualClock(T0) });
  const owner = { tenant: "t", actor: "u" };
  const say = (thread: string) => harness.run(chat, "Hi", { ...owner, thread });
  const { runId } = await say("a");
  for (const thread of ["a", "b"]) await say(thread);
  await server.call("CONFIG", "SET", "maxmemory", "1");
  expect(await failure(say("a"))).toMatchObject(unavailable(/OOM/));
  expect(await harness.threads.messages("a", owner)).toHaveLength(4);
  const outcomes = [await harness.erase(runId), await harness.threads.erase("a", owner), await harness.erase(owner)];
  expect(outcomes).toEqual(times(3, () => ({ erased: 1, live: [] })));
  expect(await keysOf(server)).toEqual([]);
});

test("a change whose reply is lost is stored once, with a run or alone", async () => {
  const proxy = await forTest(startProxy((await serverWith()).port));
  const store = storeOn(proxy.url);
  await write(store, turnOf("a", 1), 1, { thread: changeOf("a", 1) });
  proxy.loseReplyTo(/entry 2/);
  await write(store, turnOf("a", 1), 2, { thread: changeOf("a", 2) });
  proxy.loseReplyTo(/entry 3/);
  expect(await store.threads!.commit(changeOf("a", 3))).toBe("committed");
  expect(proxy.cuts).toBe(2);
  expect((await store.threads!.load(keyOf("a"), 0))?.entries).toEqual(["entry 1", "entry 2", "entry 3"]);
});

test("a change to a thread alone is not acknowledged while a replica lacks it", async () => {
  const master = await serverWith();
  const replica = await forTest(startReplica(master));
  const threads = storeOn(master.url, { timeoutMs: 1_000 }).threads!;
  await threads.commit(changeOf("a", 1));
  replica.signal("SIGSTOP");
  for (const _ of [1, 2]) expect((await failure(threads.commit(changeOf("a", 2)))).code).toBe("store_unavailable");
  replica.signal("SIGCONT");
});

test("a commit that goes in pieces takes its thread along", async () => {
  const master = await serverWith();
  await forTest(startReplica(master));
  const store = storeOn(master.url, { timeoutMs: 30_000 });
  const run = turnOf("a", 1);
  const payloads = times(2, (at): Payload => [`p${at}`, "x".repeat(10 * MB)]);
  await write(store, run, 1, { thread: changeOf("a", 1) });
  expect(await store.commit(commitOf(run, 2, { payloads, thread: changeOf("a", 9) }))).toBe("thread_conflict");
  await write(store, run, 2, { payloads, thread: changeOf("a", 2) });
  expect(Object.keys(await store.payloads(run)).sort()).toEqual(["p0", "p1"]);
  expect((await store.threads!.load(keyOf("a"), 0))?.entries).toEqual(["entry 1", "entry 2"]);
});

test("an entry that can never fit is not taken for an outage", async () => {
  const store = storeOn((await serverWith("--proto-max-bulk-len", "2mb")).url);
  const thread = changeOf("a", 1, { entries: ["x".repeat(3 * MB)] });
  for (const send of [
    () => store.threads!.commit(thread),
    () => store.commit(commitOf(turnOf("a", 1), 1, { thread })),
  ]) {
    expect(await failure(send())).toMatchObject({ code: "limit_exceeded" });
  }
});

test("the 500th turn writes as much as the tenth", async () => {
  const server = await serverWith("--appendfsync", "no");
  const store = storeOn(server.url, { allowDataLoss: true });
  const written = async () => Number(/aof_current_size:(\d+)/.exec(await server.call("INFO", "persistence"))![1]);
  const costs: number[] = [];
  for (let turn = 1; turn <= 500; turn++) {
    const before = turn % 490 === 10 ? await written() : undefined;
    await write(store, turnOf("a", turn), 1, { thread: changeOf("a", turn, { listing: { updatedAtMs: T0 + turn } }) });
    if (before !== undefined) costs.push((await written()) - before);
  }
  expect(costs[1]! / costs[0]!).toBeCloseTo(1, 1);
});
