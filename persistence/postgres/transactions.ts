// A transactional tool's statements commit together with a receipt, a row whose key is the call's.
//
// The row is inserted first. Whoever has to find out what became of a call inserts the same key, since a read would miss
// a transaction that is still open. The insert waits for that transaction, and then either finds its receipt or owns the
// call. So at most one transaction of a call ever commits, however many workers believe that the run is theirs.
//
// A trigger refuses the commit if the row has no receipt yet, or if the run has changed hands. The run's own row is never
// locked, so a frozen worker holds up neither a takeover nor a cancellation.

import PQueue from "p-queue";
import type { TransactedCall, Transaction, TransactionEnd, TransactionStore } from "../../run/transactions.ts";
import type { Database } from "./database.ts";
import { hasState } from "./failures.ts";
import type { PostgresClient, PostgresPool } from "./pool.ts";
import { AS_TEXT } from "./statement.ts";
import { ToolStatements } from "./tool-statements.ts";

type Work = (tx: Transaction) => Promise<string>;

const OF_CALL = "run_id = $1 AND call_id = $2";
const LONGEST_LIMIT_MS = 2 ** 31 - 1;

// By pool, since several stores may share one.
const lines = new WeakMap<PostgresPool, PQueue>();

/** Undefined for a pool of one connection. One is always left over, for the commits and leases of all runs. */
export function postgresTransactions(db: Database, pool: PostgresPool): TransactionStore | undefined {
  const room = (pool.options?.max ?? 0) - 1;
  if (room < 1) return undefined;
  const line = lines.get(pool) ?? new PQueue({ concurrency: room });
  lines.set(pool, line);
  return {
    run(call, work) {
      const { signal } = call;
      const run = (): Promise<TransactionEnd> =>
        onConnection(pool, signal, (client) => transact(db, client, call, work));
      return db.whenReady(() => line.add(run, { signal }));
    },
  };
}

/** Unless `use` succeeds, the connection is closed, which rolls back whatever is open on it. An abort closes it at once. */
async function onConnection<T>(
  pool: PostgresPool,
  signal: AbortSignal,
  use: (client: PostgresClient) => Promise<T>,
): Promise<T> {
  const client = await pool.connect();
  let isHeld = true;
  const release = (isBroken: boolean): void => {
    if (!isHeld) return;
    isHeld = false;
    signal.removeEventListener("abort", close);
    client.release(isBroken);
  };
  const close = (): void => release(true);
  signal.addEventListener("abort", close);
  try {
    signal.throwIfAborted();
    const result = await use(client);
    release(false);
    return result;
  } finally {
    close();
  }
}

async function transact(
  db: Database,
  client: PostgresClient,
  call: TransactedCall,
  work: Work,
): Promise<TransactionEnd> {
  const { runId, callId, holder } = call;
  async function ask(sql: string, ...values: unknown[]): Promise<string[] | undefined> {
    const query = { text: db.inSchema(sql), values, rowMode: "array", types: AS_TEXT } as const;
    return (await client.query(query)).rows[0] as string[] | undefined;
  }

  const limitMs = Math.min(Math.ceil(call.timeoutMs), LONGEST_LIMIT_MS);
  await client.query({ text: db.inSchema(`BEGIN; SELECT pawl.limit_transaction(${limitMs})`) });
  const opened = await ask(
    `INSERT INTO pawl.receipts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING
     RETURNING pg_current_xact_id(), current_setting('role'), current_setting('transaction_isolation')`,
    runId,
    callId,
    holder,
  );
  if (!opened) {
    const [receipt] = (await ask(`SELECT receipt FROM pawl.receipts WHERE ${OF_CALL}`, runId, callId)) ?? [];
    await ask("ROLLBACK");
    if (receipt === undefined) throw new Error("the run has been erased");
    return { receipt };
  }

  const [id = "", role, isolation] = opened;
  const statements = new ToolStatements(client, id);
  let receipt: string;
  try {
    receipt = await statements.lend(work);
  } catch (error) {
    if (statements.passingFault) throw statements.passingFault;
    await ask("ROLLBACK");
    return { error };
  }

  // The tool may have taken a role that has no rights in the store's schema.
  await ask("SELECT set_config('role', $1, true)", role);
  await ask(`UPDATE pawl.receipts SET receipt = $3 WHERE ${OF_CALL}`, runId, callId, receipt);
  // At a stricter level, the trigger sees the lease as it was when the transaction began.
  if (isolation !== "read committed") await assertHolder(db, call);
  try {
    await ask("COMMIT");
    return { receipt };
  } catch (error) {
    if (hasState(error, "brokenRule")) return { error };
    throw error;
  }
}

async function assertHolder(db: Database, { runId, holder }: TransactedCall): Promise<void> {
  const rows = await db.rows("SELECT 1 FROM pawl.runs WHERE run_id = $1 AND lease_holder = $2", runId, holder);
  if (rows.length === 0) throw new Error("the worker has lost the run");
}
