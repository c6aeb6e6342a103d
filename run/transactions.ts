/** What `pg` answers a statement with. */
export interface QueryResult<Row> {
  rows: Row[];
  rowCount: number | null;
}

/** A transactional tool's way to the database. It takes what a `pg` client's `query` takes, one statement at a time. */
export interface Transaction {
  query<Row = Record<string, unknown>>(
    statement: string | { text: string; values?: unknown[] },
    values?: unknown[],
  ): Promise<QueryResult<Row>>;
}

export interface TransactedCall {
  runId: string;
  callId: string;
  /** The transaction commits only while the run's lease is this holder's. */
  holder: string;
  /** How long the database lets a statement run, or waits for the next, so that a frozen process can't keep its locks. */
  timeoutMs: number;
  /** Gives the transaction up. */
  signal: AbortSignal;
}

/** With an error, the work failed and was rolled back, and no earlier transaction of the call has committed or ever will. */
export type TransactionEnd = { receipt: string } | { error: unknown };

/** A store that shares its database with the user's own tables can make a tool's write happen exactly once. */
export interface TransactionStore {
  /**
   * Commits what `work` does together with the receipt that it returns. If the call has a receipt already, it gives that
   * one and leaves `work` alone; if another transaction of the call is open, it first waits for that one to end. Receipts
   * are erased with their run's payloads. A throw means that the outcome is unknown, or that another try may succeed.
   */
  run(call: TransactedCall, work: (tx: Transaction) => Promise<string>): Promise<TransactionEnd>;
}
