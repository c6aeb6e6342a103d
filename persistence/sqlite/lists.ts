// Each query names its index, so that SQLite fails rather than falls back on a scan.

import { RUN_STATUSES, type RunStatus } from "../../run/states.ts";
import { ERASED } from "../erased.ts";
import { listingOf } from "../listing.ts";
import { checkLimit, comparePositions, cursorAt, newestStartOf, type Position, startOf } from "../paging.ts";
import type { Erasable, InboxEntry, InboxFilter, Listing, Page, Row, RunFilter, RunSearch } from "../ports/store.ts";
import type { Connection } from "./connection.ts";

const FIRST: Position = { atMs: -Number.MAX_VALUE, runId: "", id: "" };
export const LAST: Position = { atMs: Number.MAX_VALUE, runId: "", id: "" };

const rowAt = (atMs: number, runId: string): Row => ({ runId, cursor: cursorAt({ atMs, runId, id: "" }) });

/** The tests for the filters that are given, their values, and the end of the name of the index that has them. */
export function matching(filters: Record<string, string | undefined>) {
  const given = Object.entries(filters).filter(([, value]) => value !== undefined);
  return {
    tests: given.map(([column]) => `${column} = ? AND `).join(""),
    values: given.map(([, value]) => value),
    suffix: given.map(([column]) => `_${column}`).join(""),
  };
}

export function listDue(db: Connection, nowMs: number, page: Page): Row[] {
  const start = startOf(page) ?? FIRST;
  const sql = `SELECT due_at_ms, run_id FROM pawl_runs INDEXED BY pawl_runs_due
    WHERE due_at_ms <= ? AND (due_at_ms, run_id) > (?, ?) ORDER BY 1, 2 LIMIT ?`;
  return db.all<[number, string]>(sql, nowMs, start.atMs, start.runId, page.limit).map((row) => rowAt(...row));
}

type RunRow = [number, string, string, string, string | null, RunStatus, number | null];

const LISTED = "workflow, tenant, actor, status, ended_at_ms";

function byNames(db: Connection, filter: RunFilter & RunSearch, start: Position, limit: number): RunRow[] {
  const { tenant, workflow, actor, sinceMs = FIRST.atMs } = filter;
  const { tests, values, suffix } = matching({ tenant, workflow, actor });
  const statuses = filter.status === undefined ? RUN_STATUSES : [filter.status];
  const select = `SELECT created_at_ms, run_id, ${LISTED} FROM pawl_runs INDEXED BY pawl_runs_by${suffix}
    WHERE ${tests}status = ? AND created_at_ms >= ? AND (created_at_ms, run_id) < (?, ?)`;
  // SQLite merges the arms of a UNION ALL that are already in order, and stops at the limit.
  return db.all<RunRow>(
    `${statuses.map(() => select).join(" UNION ALL ")} ORDER BY 1 DESC, 2 DESC LIMIT ?`,
    ...statuses.flatMap((status) => [...values, status, sinceMs, start.atMs, start.runId]),
    limit,
  );
}

/** Few runs share a correlation id, so the other filters are tested on those runs and need no index. */
function byCorrelation(db: Connection, filter: RunFilter & RunSearch, start: Position, limit: number): RunRow[] {
  const { correlation, tenant, workflow, actor, status, sinceMs = FIRST.atMs } = filter;
  const { tests, values } = matching({ correlation, tenant, workflow, actor, status });
  const sql = `SELECT c.created_at_ms, c.run_id, ${LISTED}
    FROM pawl_correlations c INDEXED BY pawl_correlations_by CROSS JOIN pawl_runs USING (run)
    WHERE ${tests}c.created_at_ms >= ? AND (c.created_at_ms, c.run_id) < (?, ?) ORDER BY 1 DESC, 2 DESC LIMIT ?`;
  return db.all<RunRow>(sql, ...values, sinceMs, start.atMs, start.runId, limit);
}

export function listRuns(db: Connection, filter: RunFilter & RunSearch, page: Page): (Row & Listing)[] {
  const select = filter.correlation === undefined ? byNames : byCorrelation;
  const rows = select(db, filter, newestStartOf(page, filter) ?? LAST, page.limit);
  return rows.map(([createdAtMs, runId, workflow, tenant, actor, status, endedAtMs]) => ({
    ...rowAt(createdAtMs, runId),
    ...listingOf({ workflow, tenant, actor, status, createdAtMs, endedAtMs }),
  }));
}

export function listInbox(db: Connection, filter: InboxFilter, page: Page): (Row & InboxEntry)[] {
  const start = startOf(page) ?? FIRST;
  const audiences = filter.audiences ? [...new Set(filter.audiences)] : [undefined];
  const heads = audiences.flatMap((audience) => {
    const { tests, values, suffix } = matching({ run_id: filter.runId, tenant: filter.tenant, audience });
    const index = filter.runId === undefined ? `pawl_inbox_by${suffix}` : "pawl_inbox_by_run";
    const sql = `SELECT opened_at_ms, run_id, id, audience, body FROM pawl_inbox INDEXED BY ${index}
      WHERE ${tests}(opened_at_ms, run_id, id) > (?, ?, ?) ORDER BY 1, 2, 3 LIMIT ?`;
    return db.all<[number, string, string, string, string]>(
      sql,
      ...values,
      start.atMs,
      start.runId,
      start.id,
      page.limit,
    );
  });
  return heads
    .map(([atMs, runId, id, audience, body]) => ({ atMs, runId, id, audience, body }))
    .sort(comparePositions)
    .slice(0, page.limit)
    .map(({ atMs, ...entry }) => ({ ...entry, openedAtMs: atMs, cursor: cursorAt({ atMs, ...entry }) }));
}

export function listEnded(db: Connection, part: Erasable, endedByMs: number, limit: number): string[] {
  checkLimit(limit);
  const select = (erased: number): string => `SELECT ended_at_ms, run_id FROM pawl_runs INDEXED BY pawl_runs_ended
    WHERE payloads_erased = ${erased} AND ended_at_ms <= ?1`;
  const marks = part === "payloads" ? [ERASED.nothing, ERASED.payloadsOnly] : Object.values(ERASED);
  const sql = `${marks.map(select).join(" UNION ALL ")} ORDER BY 1, 2 LIMIT ?2`;
  return db.all<[number, string]>(sql, endedByMs, limit).map(([, runId]) => runId);
}
