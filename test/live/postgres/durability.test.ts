import type { StoreWithLedger } from "pawl";
import { describe, expect, test } from "vitest";
import { commitOf, T0, write } from "../../../integrations/testing/store-conformance/fixtures.ts";
import { forTest } from "../../persistence/redis-setup.ts";
import { startPgbouncer, startPostgres } from "../../support/postgres.ts";
import { until } from "../../support/redis.ts";
import { storeOn, useServer } from "./setup.ts";

// Left alone, this server keeps commits in its memory for ten seconds, and SIGKILL loses them.
const server = useServer({ synchronous_commit: "off", wal_writer_delay: "10s", autovacuum: "off" });

const HOLD = { id: "h", credits: 5, atMs: T0, detail: "" };
const heldIn = async ({ ledger }: StoreWithLedger) => (await ledger.balance("a", T0)).held;
const versionIn = async (store: StoreWithLedger) => (await store.load("r"))?.version;

type Case = [
  name: string,
  act: (store: StoreWithLedger) => Promise<unknown>,
  look: (store: StoreWithLedger) => Promise<unknown>,
  kept: unknown,
];

const CASES: Case[] = [
  ["a durable commit", (store) => write(store, "r", 2, { durable: true }), versionIn, 2],
  [
    "the repeat of a durable commit whose first try was not confirmed",
    (store) => write(store, "r", 2).then(() => write(store, "r", 2, { durable: true })),
    versionIn,
    2,
  ],
  [
    "a durable commit that is made together with others",
    (store) =>
      Promise.all([
        write(store, "a", 1),
        write(store, "r", 2, { durable: true }),
        write(store, "b", 1, { durable: true }),
      ]),
    versionIn,
    2,
  ],
  [
    "a claim",
    (store) => store.swapLease("r", "one", { holder: "two", untilMs: T0 }),
    async (store) => (await store.load("r"))?.lease?.holder,
    "two",
  ],
  [
    "a grant",
    ({ ledger }) => ledger.grant("a", HOLD),
    async ({ ledger }) => (await ledger.balance("a", T0)).available,
    5,
  ],
  ["a reservation", ({ ledger }) => ledger.reserve!("a", HOLD, 5), heldIn, 5],
  ["a settled reservation", ({ ledger }) => ledger.settle!("a", HOLD), heldIn, 5],
];

/** Does something to a new store that has one run, kills the server, and gives the store once the server is back. */
async function afterCrash(url: string, act: Case[1]): Promise<StoreWithLedger> {
  const store = storeOn(url);
  await write(store, "r", 1, { durable: true, lease: { holder: "one", untilMs: T0 } });
  await act(store);
  await server.restart();
  await until("the store is back", () => store.verify());
  return store;
}

describe("under synchronous_commit = off, when the server is killed", () => {
  test("an ordinary commit can be lost, as `verify` says", async () => {
    const lose = async () => versionIn(await afterCrash(server.url, (store) => write(store, "r", 2)));
    // The server may happen to write its log just then.
    await expect.poll(lose, { timeout: 60_000 }).toBe(1);
    expect(await storeOn(server.url).verify()).toContain("each durable commit is on disk");
  });

  test.each(CASES)("%s is kept", async (_, act, look, kept) => {
    expect(await look(await afterCrash(server.url, act))).toBe(kept);
  });

  test("a durable commit is kept through pgbouncer, and leaves no setting behind in its session", async () => {
    const bouncer = await forTest(startPgbouncer(server));
    const store = await afterCrash(bouncer.url, async (opened) => {
      await write(opened, "r", 2, { durable: true });
      for (let at = 0; at < 5; at++)
        expect(await bouncer.query("SHOW synchronous_commit")).toEqual([{ synchronous_commit: "off" }]);
    });
    expect(await versionIn(store)).toBe(2);
  });
});

test("a server that is down is `store_unavailable`, and the same store works once it is back", async () => {
  await server.kill();
  const store = storeOn(server.url.replace("pawl@", "pawl:hunter2@"));
  const error = await store.commit(commitOf("r", 1)).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "store_unavailable", message: expect.stringContaining("ECONNREFUSED") });
  expect(error.message).not.toContain("hunter2");
  await server.restart();
  await write(store, "r", 1);
});

test("a commit whose wait for an absent standby is cancelled is not taken for durable, and nor is its run", async () => {
  const primary = await forTest(startPostgres());
  const store = storeOn(primary.url);
  await store.verify();
  await primary.query("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
  await primary.query("CHECKPOINT");
  await primary.restart();
  await until("the store is back", async () => (await store.load("r")) === undefined);

  const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  const commit = () => store.commit(commitOf("r", 1, { durable: true }));
  for (const attempt of [commit, commit, () => store.confirm!("r"), () => store.verify()]) {
    const outcome = attempt().catch((error) => error);
    await until("it waits for the standby", async () => (await primary.query(cancel)).length > 0, 8_000);
    expect(await outcome).toMatchObject({ code: "store_unavailable", message: expect.stringContaining("standbys") });
  }
});
