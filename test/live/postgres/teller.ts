// A worker process of transfers.test.ts. Its argument is the database's URL.
import { createHarness, type TransactionStore } from "pawl";
import { postgresStore } from "pawl/postgres";
import { bankWith, LEASE_MS, type Point, type Word } from "./bank.ts";

const say = (word: Word): unknown => process.send!(word);
const waiting = new Map<number, () => void>();
let lastId = 0;
process.on("message", (id: number) => waiting.get(id)!());
process.on("disconnect", () => process.exit());

function reach(point: Point, runId: string): Promise<void> {
  return new Promise((resolve) => {
    waiting.set(++lastId, resolve);
    say({ id: lastId, point, runId });
  });
}

const bank = bankWith(async ({ number, from, to, cents }, tx, runId) => {
  try {
    await tx.query("INSERT INTO transfers VALUES ($1)", [number]);
    await tx.query("UPDATE wallets SET cents = cents - $2 WHERE id = $1", [from, cents]);
    await reach("inside", runId);
    await tx.query("UPDATE wallets SET cents = cents + $2 WHERE id = $1", [to, cents]);
  } catch (error) {
    if ((error as { code?: string }).code === "40P01") say({ news: "deadlock" });
    throw error;
  }
});

const store = postgresStore(process.argv[2]!, { schema: "bank_runs" });
const transactions: TransactionStore = {
  async run(call, work) {
    let hasWorked = false;
    await reach("before", call.runId);
    const end = await store.transactions!.run(call, (tx) => ((hasWorked = true), work(tx)));
    if (hasWorked && "receipt" in end) await reach("after", call.runId);
    return end;
  },
};

createHarness({
  workflows: [bank],
  store: { ...store, transactions },
  approver: () => "approve",
  leaseMs: LEASE_MS,
  onError: () => {},
}).work({ concurrency: 2, sweepMs: 100 });
say({ news: "ready" });
