import { correlationIdIn, correlationOf } from "../../run/stored/correlation.ts";
import type { Connection } from "./connection.ts";

const INDEXED_AT_ONCE = 200;

export function addCorrelation(db: Connection, run: number, correlation: string): void {
  const select = "SELECT run, ?, created_at_ms, run_id FROM pawl_runs WHERE run = ?";
  db.run(`INSERT OR REPLACE INTO pawl_correlations ${select}`, correlation, run);
}

function lastUnindexedRun(db: Connection): number | undefined {
  return db.get<[number]>("SELECT last_run FROM pawl_unindexed")?.[0];
}

function indexSome(db: Connection): void {
  const sql = "SELECT run, record FROM pawl_runs WHERE run <= ? ORDER BY run DESC LIMIT ?";
  const rows = db.all<[number, string]>(sql, lastUnindexedRun(db) ?? 0, INDEXED_AT_ONCE);
  for (const [run, record] of rows) {
    const id = correlationIdIn(record);
    if (id !== undefined) addCorrelation(db, run, correlationOf(id));
  }
  const reached = rows[INDEXED_AT_ONCE - 1]?.[0];
  if (reached === undefined) db.run("DELETE FROM pawl_unindexed");
  else db.run("UPDATE pawl_unindexed SET last_run = ?", reached - 1);
}

/**
 * Indexes the runs that were stored under schema 1. The upgrade leaves that to the first search, in short
 * transactions, because reading every record would hold the write lock for as long as the file is large.
 */
export async function indexOlderRuns(db: Connection): Promise<void> {
  while ((await db.read(() => lastUnindexedRun(db))) !== undefined) await db.write(false, () => indexSome(db));
}
