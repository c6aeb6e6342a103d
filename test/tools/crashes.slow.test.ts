import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { manualClock } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { effectLog, paymentsHarness } from "../approvals/payments.ts";
import { eachSharedStore } from "../support/stores.ts";
import type { Moment } from "./victim.ts";

const VICTIM = fileURLToPath(new URL("victim.ts", import.meta.url));
const PAST_EVERY_TIMEOUT_MS = 120_000;

eachSharedStore(({ fresh, open }) => {
  /** Kills a real process at `moment`, and takes its run over here. */
  async function killedAt(moment: Moment, idempotent = false) {
    const { logPath, read, remove } = effectLog();
    onTestFinished(remove);
    const description = fresh();
    const settings = JSON.stringify({ description, logPath, idempotent, moment });
    const victim = spawn(process.execPath, ["--import", "tsx", VICTIM, settings], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [requestId, [, signal]] = await Promise.all([text(victim.stdout), once(victim, "exit")]);
    expect(signal).toBe("SIGKILL");

    const asked: string[] = [];
    const harness = paymentsHarness({
      store: open(description),
      logPath,
      idempotent,
      clock: manualClock(Date.now() + PAST_EVERY_TIMEOUT_MS),
      approver({ id }) {
        asked.push(id);
        return "approve";
      },
    });
    const [run] = await harness.runs.list();
    const keys = () => read().map(({ idempotencyKey }) => idempotencyKey);
    return { harness, result: await harness.wait(run!.runId), keys, asked, requestId };
  }

  test.each<Moment>(["asking", "before dispatch"])(
    "SIGKILL at %j: the same request is put again, and the write runs once",
    async (moment) => {
      const { result, keys, asked, requestId } = await killedAt(moment);
      expect(result.status).toBe("accepted");
      expect(keys()).toEqual([result.receipts[0]!.idempotencyKey]);
      expect(asked).toEqual([requestId]);
    },
  );

  test.each<[Moment, number]>([
    ["before effect", 0],
    ["during", 1],
    ["before receipt", 1],
  ])("SIGKILL at %j: the write waits for reconciliation, and is not run again", async (moment, effects) => {
    const { harness, result, keys } = await killedAt(moment);
    expect(result).toMatchObject({ status: "waiting", on: "reconciliation", receipts: [] });
    const { callId, idempotencyKey } = result.unknownWrites[0]!;
    expect(await harness.reconcile(result.runId, { callId, happened: keys().includes(idempotencyKey) })).toBe(
      "recorded",
    );
    const { status, receipts } = await harness.wait(result.runId);
    expect([status, receipts.length, keys().length]).toEqual(["accepted", effects, effects]);
  });

  test.each<[Moment, number]>([
    ["before effect", 1],
    ["during", 2],
  ])("SIGKILL at %j: an idempotent write is repeated with the same key, on record", async (moment, dispatches) => {
    const { harness, result, keys, asked } = await killedAt(moment, true);
    expect(result.status).toBe("accepted");
    expect(keys()).toEqual(Array(dispatches).fill(result.receipts[0]!.idempotencyKey));
    expect(asked).toEqual([]);
    const statuses = (await harness.history(result.runId)).flatMap(({ call }) => call?.status ?? []);
    expect(statuses).toEqual(["running", "unknown", "running", "succeeded"]);
  });

  test("SIGKILL after the receipt is stored: even an idempotent write is not repeated", async () => {
    const { result, keys } = await killedAt("after receipt", true);
    expect(result).toMatchObject({ status: "accepted", receipts: [{ output: "paid", reconciled: false }] });
    expect(keys()).toHaveLength(1);
  });
});
