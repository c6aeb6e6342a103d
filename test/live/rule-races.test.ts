import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Harness } from "pawl";
import { expect, onTestFinished, test } from "vitest";
import { capNeed, onceNeed } from "../../execution/calls/reservations.ts";
import { CAP_CENTS, ORDERS, type RaceSettings, REFUNDS, raceHarness } from "../rules/race.ts";
import { eachSharedStore } from "../support/stores.ts";

const SIDES = 4;
const KILLS_A_SIDE = 3;
const REFUNDER = fileURLToPath(new URL("../rules/refunder.ts", import.meta.url));

/** Keeps one process going until it has sent all its refunds. Gives how many times it was killed. */
async function keepGoing(settings: RaceSettings, side: number, children: Set<ChildProcess>): Promise<number> {
  for (let kills = 0; ; kills++) {
    const fuse = kills < KILLS_A_SIDE ? 9 + 5 * side + 7 * kills : undefined;
    const child = fork(REFUNDER, [JSON.stringify({ ...settings, side, sides: SIDES, fuse })], {
      execArgv: ["--import", "tsx"],
    });
    children.add(child);
    const [said, signal] = await Promise.race([once(child, "message"), once(child, "exit")]);
    if (said === "done") return kills;
    expect(signal).toBe("SIGKILL");
  }
}

/** An operator who knows which tries the provider declines. The others stay unknown, and so have to stay reserved. */
function reconcileMeanwhile(harness: Harness): () => Promise<unknown> {
  async function look() {
    for (const { runId } of await harness.runs.list({ status: "waiting" }))
      for (const { callId, args } of (await harness.get(runId)).unknownWrites)
        if ((args as any).isDeclined) await harness.reconcile(runId, { callId, happened: false });
  }
  let looking = Promise.resolve();
  const timer = setInterval(() => (looking = looking.then(look)), 500);
  return () => (clearInterval(timer), looking);
}

eachSharedStore(({ fresh, open }, kind) => {
  test(`four processes race ${REFUNDS} refunds of ten orders, and are killed at it`, { timeout: 600_000 }, async () => {
    const folder = mkdtempSync(join(tmpdir(), "pawl-rules-"));
    const settings = { description: fresh(), booksPath: join(folder, "books.jsonl") };
    writeFileSync(settings.booksPath, "");
    const store = open(settings.description);
    const { harness } = raceHarness(store, settings);
    const children = new Set<ChildProcess>();
    onTestFinished(async () => {
      for (const child of children) child.kill("SIGKILL");
      await harness.close();
      rmSync(folder, { recursive: true });
    });
    const stopReconciling = reconcileMeanwhile(harness);
    const kills = await Promise.all(Array.from({ length: SIDES }, (_, side) => keepGoing(settings, side, children)));
    await stopReconciling();
    harness.work();
    const isAtRest = async () =>
      (await harness.runs.list({ status: "running" })).length === 0 &&
      (await store.due(Date.now() + 60_000, { limit: 1 })).length === 0;
    await expect.poll(isAtRest, { timeout: 120_000, interval: 200 }).toBe(true);

    const runs = await Promise.all(
      (await harness.runs.list({ limit: REFUNDS })).map(({ runId }) => harness.get(runId)),
    );
    const books = readFileSync(settings.booksPath, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    const writers = runs.filter(({ receipts, unknownWrites }) => receipts.length + unknownWrites.length > 0);
    const byRule = [];
    for (const run of writers)
      if ((await harness.history(run.runId)).some(({ reason }) => reason === "approved_by_rule")) byRule.push(run);
    const centsOf = ({ receipts, unknownWrites }: any) => [...receipts, ...unknownWrites][0].args.cents as number;
    const automatic = byRule.reduce((sum, run) => sum + centsOf(run), 0);
    console.log(
      `${kind}: ${kills.reduce((a, b) => a + b)} kills, ${books.length} payments, ${writers.length - books.length} unknown and unpaid, ${automatic} cents by rule`,
    );

    expect([runs.length, Math.min(...kills) > 0, byRule.length > 0]).toEqual([REFUNDS, true, true]);
    expect(automatic).toBeLessThanOrEqual(CAP_CENTS);
    expect(new Set(books.map(({ order }) => order)).size).toBe(books.length);
    expect(writers.map(({ runId }) => runId)).toEqual(expect.arrayContaining(books.map(({ runId }) => runId)));

    const holdersOf = async ({ account }: { account: string }) =>
      (await store.ledger.rows(account, Date.now(), 2 * REFUNDS, Number.MAX_SAFE_INTEGER))
        .filter(({ state }) => state === "held")
        .map(({ detail }): string => JSON.parse(detail).runId);
    const names = await Promise.all(ORDERS.map((order) => holdersOf(onceNeed(undefined, "refund", order))));
    const shares = await holdersOf(
      capNeed(undefined, "refund", { per: "the customer", amount: 0, max: 0, windowMs: 1 })!,
    );
    const idsOf = (some: { runId: string }[]) => some.map(({ runId }) => runId).sort();
    expect([names.flat().sort(), shares.sort()]).toEqual([idsOf(writers), idsOf(byRule)]);
  });
});
