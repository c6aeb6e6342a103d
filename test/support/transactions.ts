import { PawlError, type Store, type TransactionStore } from "pawl";

// A stand-in for Postgres's transactions, for tests that have no server. It runs no SQL: it keeps the values of each
// statement, and lists them once they are committed. Where Postgres makes a call's transaction wait until the one before
// it has timed out, this ends the earlier one at once. test/live/postgres/ has the tests of the real thing.

type Call = Parameters<TransactionStore["run"]>[0];

/** How a request gets to the database, and its answer back. */
type Wire = <Answer>(request: "begin" | "commit", call: Call, perform: () => Promise<Answer>) => Promise<Answer>;

export const ROLLED_BACK = "The stand-in database rolled the transaction back.";

export class StandInDatabase {
  /** The values of each statement that has been committed. */
  readonly rows: unknown[][] = [];
  readonly #store: Store;
  readonly #receipts = new Map<string, string>();
  /** By call: the transaction that may still commit. */
  readonly #open = new Map<string, Call>();

  /** `store` says who holds a run's lease. */
  constructor(store: Store) {
    this.#store = store;
  }

  connect(wire: Wire = (_, __, perform) => perform()): TransactionStore {
    return {
      run: async (call, work) => {
        const key = `${call.runId} ${call.callId}`;
        const earlier = await wire("begin", call, async () => {
          if (!call.signal.aborted) this.#open.set(key, call);
          return this.#receipts.get(key);
        });
        call.signal.throwIfAborted();
        if (earlier !== undefined) return { receipt: earlier };

        const rows: unknown[][] = [];
        let receipt: string;
        try {
          receipt = await work({ query: async (_, values = []) => ({ rows: [], rowCount: rows.push(values) }) });
        } catch (error) {
          this.#assertOpen(key, call);
          return { error };
        }
        call.signal.throwIfAborted();
        await wire("commit", call, async () => {
          const run = await this.#store.load(call.runId);
          if (run?.lease?.holder !== call.holder) throw new PawlError("store_unavailable", ROLLED_BACK);
          this.#assertOpen(key, call);
          this.#receipts.set(key, receipt);
          this.rows.push(...rows);
        });
        return { receipt };
      },
    };
  }

  #assertOpen(key: string, call: Call): void {
    if (this.#open.get(key) !== call) throw new PawlError("store_unavailable", ROLLED_BACK);
  }
}

export const withTransactions = <S extends Store>(store: S): S => ({
  ...store,
  transactions: new StandInDatabase(store).connect(),
});
