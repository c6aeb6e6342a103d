import { expect, test } from "vitest";
import { commitOf, times, write } from "../../integrations/testing/store-conformance/fixtures.ts";
import type { Payload } from "../../run/stored/payloads.ts";
import { startReplica } from "../support/redis.ts";
import { failure, forTest, serverWith, storeOn, unavailable } from "./redis-setup.ts";

const MB = 1024 * 1024;
const payloadsOf = (count: number, megabytes: number): Payload[] =>
  times(count, (at) => [`p${at}`, String(at).padEnd(megabytes * MB, "x")]);
const lengthsIn = (payloads: Record<string, string>) => Object.values(payloads).map((text) => text.length / MB);

test("a commit larger than the buffers of the server and of its replica goes in pieces", async () => {
  const limits = ["--client-query-buffer-limit", "24mb", "--client-output-buffer-limit", "replica 40mb 0 0"];
  const master = await serverWith(...limits);
  const replica = await forTest(startReplica(master));
  const store = storeOn(master.url, { timeoutMs: 30_000 });
  await write(store, "r", 1);
  await write(store, "r", 2, { durable: true, payloads: payloadsOf(6, 10) });
  await store.note("r", { events: "late", keep: true, payloads: payloadsOf(9, 10) });
  expect(lengthsIn(await storeOn(replica.url).payloads("r"))).toEqual(times(9, () => 10));
  expect(await master.call("INFO", "stats")).toMatch(/sync_full:1\s/);
});

test("a large commit that has lost its race stores none of its payloads", async () => {
  const store = storeOn((await serverWith()).url);
  for (const version of [1, 2]) await write(store, "r", version);
  expect(await store.commit(commitOf("r", 2, { id: "rival", payloads: payloadsOf(2, 10) }))).toBe("conflict");
  expect(await store.payloads("r")).toEqual({});
});

test.each([
  ["proto-max-bulk-len", "2mb", payloadsOf(1, 3)],
  ["client-query-buffer-limit", "2mb", payloadsOf(1, 3)],
  ["maxmemory", "16mb", payloadsOf(2, 10)],
])("a commit that can never fit names %s, and is not taken for an outage", async (setting, limit, payloads) => {
  const store = storeOn((await serverWith(`--${setting}`, limit)).url);
  await write(store, "r", 1);
  expect(await failure(store.commit(commitOf("r", 2, { payloads })))).toMatchObject({
    code: "limit_exceeded",
    message: expect.stringMatching(`Raise its ${setting}.*Nothing was written`),
  });
  await write(store, "r", 2);
});

test("a large commit that doesn't fit for now leaves the room that there is to other runs", async () => {
  const server = await serverWith("--maxmemory", "40mb");
  await server.call("SETRANGE", "other", 20 * MB, "x");
  const store = storeOn(server.url);
  await write(store, "r", 1);
  expect(await failure(store.commit(commitOf("r", 2, { payloads: payloadsOf(3, 10) })))).toMatchObject(
    unavailable(/too full/),
  );
  expect(await store.payloads("r")).toEqual({});
});
