import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { flag, optionsOf, validate, wholeNumber } from "../../base/options.ts";
import type { StoreWithLedger } from "../ports/ledger.ts";
import type { Queue } from "../ports/queue.ts";
import type { Store } from "../ports/store.ts";
import { Database } from "./database.ts";
import { postgresLedger } from "./ledger.ts";
import { postgresLists } from "./lists.ts";
import { openPool, type PostgresPool } from "./pool.ts";
import { queueIn } from "./queue.ts";
import { postgresRuns } from "./runs.ts";
import { DEFAULT_SCHEMA, schemaName } from "./schema.ts";
import { postgresThreads } from "./threads.ts";
import { postgresTransactions } from "./transactions.ts";

export { setupSql } from "./schema.ts";
export type { PostgresPool };

export interface PostgresStoreOptions {
  /** Holds all of the store's tables and functions, so that several stores can share a database. Default "pawl". */
  schema?: string;
  /** Accepts a server with `fsync = off`. A power cut can then lose runs, and make a write tool run twice. */
  allowDataLoss?: boolean;
  /** How long the server may be silent and, given a URL, how long to wait for a connection. Default 10,000. */
  timeoutMs?: number;
}

const databases = new WeakMap<Store, Database>();

const optionsSchema = lazy(() =>
  optionsOf<PostgresStoreOptions>({
    schema: schemaName(),
    allowDataLoss: flag(),
    timeoutMs: wholeNumber(1, 3_600_000),
  }),
);

/**
 * Keeps runs in Postgres 14 or later. It connects on first use, and sets up its schema if that is missing. Given a `Pool`
 * from pg, it leaves that pool open when it closes.
 */
export function postgresStore(urlOrPool: string | PostgresPool, options: PostgresStoreOptions = {}): StoreWithLedger {
  validate(optionsSchema(), options, "The call to postgresStore is not valid.", { code: "invalid_argument" });
  const { schema = DEFAULT_SCHEMA, allowDataLoss = false, timeoutMs = 10_000 } = options;
  const open = openPool(urlOrPool, timeoutMs);
  const db = new Database(open, { schema, allowDataLoss, timeoutMs });
  const store: StoreWithLedger = {
    ...postgresRuns(db),
    ...postgresLists(db),
    threads: postgresThreads(db),
    ledger: postgresLedger(db),
    transactions: postgresTransactions(db, open.pool),
    verify: () => db.verify(),
    close: () => db.close(),
  };
  databases.set(store, db);
  return store;
}

export interface PostgresQueueOptions {
  /** How long a worker that finds the queue empty waits, on average, before it looks again. Default 100. */
  pollMs?: number;
}

const queueOptionsSchema = lazy(() => optionsOf<PostgresQueueOptions>({ pollMs: wholeNumber(1, 60_000) }));

/** Spreads a Postgres store's runs over workers. It lives in the store's schema, and uses the store's connections. */
export function postgresQueue(store: Store, options: PostgresQueueOptions = {}): Queue {
  const db = databases.get(store);
  if (!db) {
    throw new PawlError(
      "invalid_argument",
      "postgresQueue needs the very store that postgresStore returned, and not a URL, a pool or another store.",
    );
  }
  validate(queueOptionsSchema(), options, "The call to postgresQueue is not valid.", { code: "invalid_argument" });
  return queueIn(db, options.pollMs ?? 100);
}
