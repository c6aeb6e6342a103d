import type { StoredRun, Topic } from "../ports/store.ts";
import type { Connection } from "./connection.ts";
import { leaseOf } from "./writes.ts";

const OF_RUN = "run = (SELECT run FROM pawl_runs WHERE run_id = ?)";

export function loadRun(db: Connection, runId: string): StoredRun | undefined {
  const row = db.get<[number, string, string | null, number | null, number, number]>(
    "SELECT version, record, lease_holder, lease_until_ms, ignored, payloads_erased FROM pawl_runs WHERE run_id = ?",
    runId,
  );
  if (!row) return undefined;
  const [version, record, holder, untilMs, ignored, erased] = row;
  return { version, record, lease: leaseOf(holder, untilMs), ignored, payloadsErased: erased > 0 };
}

export function readPayloads(db: Connection, runId: string, ids: string[] | undefined): Record<string, string> {
  const sql = `SELECT id, body FROM pawl_payloads WHERE ${OF_RUN}`;
  return Object.fromEntries(
    ids
      ? db.all<[string, string]>(`${sql} AND id IN (SELECT value FROM json_each(?))`, runId, JSON.stringify(ids))
      : db.all<[string, string]>(sql, runId),
  );
}

export function readLog(db: Connection, table: "pawl_events" | "pawl_text", runId: string, skip: number): string[] {
  return db
    .all<[string]>(`SELECT body FROM ${table} WHERE ${OF_RUN} AND number > ? ORDER BY number`, runId, skip)
    .flat();
}

const MARKS: Record<Topic, string> = {
  log: "concat(version, ' ', ignored, ' ', lease_holder)",
  text: "(SELECT concat(max(number), '') FROM pawl_text WHERE run = watched.run)",
  lease: "lease_holder",
};

export function readMarks(db: Connection, topic: Topic, runIds: string[]): [string, string | null][] {
  const sql = `SELECT run_id, ${MARKS[topic]} FROM pawl_runs AS watched WHERE run_id IN (SELECT value FROM json_each(?))`;
  return db.all(sql, JSON.stringify(runIds));
}
