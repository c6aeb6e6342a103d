import { type ChildProcess, fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { openStore, type StoreDescription } from "../support/store-description.ts";
import { effectLog, paymentsHarness } from "./payments.ts";

/** Time for the word to reach both racers. They share the machine's monotonic clock. */
const HEAD_START_NS = 2_000_000n;

function heardFrom(racer: ChildProcess): Promise<Record<string, unknown>> {
  return new Promise((resolve, reject) => {
    const died = (code: unknown) => reject(new Error(`A racer exited with ${String(code)}.`));
    racer.once("exit", died).once("message", (message: Record<string, unknown>) => {
      racer.off("exit", died);
      resolve(message);
    });
  });
}

/** Has two processes decide `count` requests at the same instant, and holds each race to one winner and its effect. */
export async function race(description: StoreDescription, count: number, decisions = ["approve", "approve"]) {
  const { logPath, read, remove } = effectLog();
  const harness = paymentsHarness({ store: openStore(description), logPath });
  const racers = decisions.map(() =>
    fork(fileURLToPath(new URL("racer.ts", import.meta.url)), [JSON.stringify({ description, logPath })], {
      execArgv: ["--import", "tsx"],
    }),
  );
  onTestFinished(async () => {
    for (const racer of racers) racer.kill();
    await harness.close();
    remove();
  });
  await Promise.all(racers.map(heardFrom));

  const wins = [0, 0];
  const owed: string[] = [];
  for (let round = 0; round < count; round++) {
    const exchange = (messageFor: (side: number) => object) => {
      const heard = Promise.all(racers.map(heardFrom));
      for (const side of round % 2 ? [1, 0] : [0, 1]) racers[side]!.send(messageFor(side));
      return heard;
    };
    const { runId } = await harness.run("payments", "Pay.");
    const [request] = await harness.approvals.list({ runId });
    const [first, second] = await exchange((side) => ({ ...request, decision: decisions[side] }));
    expect([first, second]).toEqual([{ version: expect.any(Number) }, first]);

    const startNs = String(process.hrtime.bigint() + HEAD_START_NS);
    const reports = await exchange(() => ({ startNs }));
    const winner = reports.findIndex(({ answer }) => answer === "recorded");
    const ending = { status: "accepted", receipts: decisions[winner] === "approve" ? 1 : 0 };
    expect([reports[winner], reports[1 - winner]]).toEqual([
      { answer: "recorded", ...ending },
      { answer: "already_decided", ...ending },
    ]);
    wins[winner]! += 1;
    if (ending.receipts) owed.push(runId);
  }
  const effects = read().map(({ runId }) => runId);
  expect(effects).toEqual(owed);
  return { wins, effects: effects.length };
}
