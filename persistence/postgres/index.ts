import { lazy } from "../../base/lazy.ts";
import { flag, optionsOf, validate, wholeNumber } from "../../base/options.ts";
import type { StoreWithLedger } from "../ports/ledger.ts";
import { Database } from "./database.ts";
import { postgresLedger } from "./ledger.ts";
import { postgresLists } from "./lists.ts";
import { openPool, type PostgresPool } from "./pool.ts";
import { postgresRuns } from "./runs.ts";
import { DEFAULT_SCHEMA, schemaName } from "./schema.ts";
import { postgresThreads } from "./threads.ts";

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
  const db = new Database(openPool(urlOrPool, timeoutMs), { schema, allowDataLoss, timeoutMs });
  return {
    ...postgresRuns(db),
    ...postgresLists(db),
    threads: postgresThreads(db),
    ledger: postgresLedger(db),
    verify: () => db.verify(),
    close: () => db.close(),
  };
}
