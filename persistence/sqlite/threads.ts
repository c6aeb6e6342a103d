import { checkLimit, cursorAt, startOf } from "../paging.ts";
import type { Erasable, Page } from "../ports/store.ts";
import type { StoredThread, ThreadChange, ThreadListing, ThreadRow } from "../ports/threads.ts";
import type { Connection } from "./connection.ts";
import { LAST, matching } from "./lists.ts";

const ENDED_STATES: Record<Erasable, ThreadListing["state"][]> = { payloads: ["idle"], run: ["idle", "expired"] };

function find(db: Connection, key: string): { thread: number; version: string } | undefined {
  const row = db.get<[number, string]>("SELECT thread, version FROM pawl_threads WHERE thread_key = ?", key);
  return row && { thread: row[0], version: row[1] };
}

/** Writes the change, or says that the thread is at another version. */
export function changeThread(db: Connection, change: ThreadChange): boolean {
  const { key, listing } = change;
  const found = find(db, key);
  if (found?.version !== change.expectedVersion) return false;

  const columns = "version, head, state, updated_at_ms";
  const values = [change.version, change.head, listing.state, listing.updatedAtMs];
  const insert = `INSERT INTO pawl_threads (${columns}, thread_key, tenant, actor) VALUES (?, ?, ?, ?, ?, ?, ?)`;
  const thread = found?.thread ?? db.run(insert, ...values, key, listing.tenant ?? "", listing.actor);
  if (found) db.run(`UPDATE pawl_threads SET (${columns}) = (?, ?, ?, ?) WHERE thread = ?`, ...values, thread);

  const next = "SELECT coalesce(max(number), 0) + 1 FROM pawl_thread_entries WHERE thread = ?1";
  for (const body of change.entries) db.run(`INSERT INTO pawl_thread_entries VALUES (?1, (${next}), ?2)`, thread, body);
  return true;
}

export function commitThread(db: Connection, change: ThreadChange): "committed" | "conflict" {
  return find(db, change.key)?.version === change.version || changeThread(db, change) ? "committed" : "conflict";
}

export function loadThread(db: Connection, key: string, skip: number): StoredThread | undefined {
  // One statement, since between two another process could commit, and the log would be ahead of the head.
  const [first, ...rest] = db.all<[number: number, text: string, version: string]>(
    `SELECT 0, head, version FROM pawl_threads WHERE thread_key = ?1
     UNION ALL SELECT number, body, '' FROM pawl_thread_entries
       WHERE thread = (SELECT thread FROM pawl_threads WHERE thread_key = ?1) AND number > ?2
     ORDER BY 1`,
    key,
    skip,
  );
  return first && { version: first[2], head: first[1], entries: rest.map(([, body]) => body) };
}

export function listThreads(db: Connection, filter: Pick<ThreadListing, "tenant" | "actor">, page: Page): ThreadRow[] {
  const start = startOf(page) ?? LAST;
  const { tests, values, suffix } = matching({ tenant: filter.tenant, actor: filter.actor });
  const sql = `SELECT updated_at_ms, thread_key, head FROM pawl_threads INDEXED BY pawl_threads_by${suffix}
    WHERE ${tests}(updated_at_ms, thread_key) < (?, ?) ORDER BY 1 DESC, 2 DESC LIMIT ?`;
  return db
    .all<[number, string, string]>(sql, ...values, start.atMs, start.runId, page.limit)
    .map(([atMs, key, head]) => ({ key, head, cursor: cursorAt({ atMs, runId: key, id: "" }) }));
}

export function listEndedThreads(db: Connection, part: Erasable, byMs: number, limit: number): string[] {
  checkLimit(limit);
  const select = (state: string): string => `SELECT updated_at_ms, thread_key
    FROM pawl_threads INDEXED BY pawl_threads_ended WHERE state = '${state}' AND updated_at_ms <= ?1`;
  const sql = `${ENDED_STATES[part].map(select).join(" UNION ALL ")} ORDER BY 1, 2 LIMIT ?2`;
  return db.all<[number, string]>(sql, byMs, limit).map(([, key]) => key);
}

export function eraseThread(db: Connection, key: string, version: string): boolean {
  const found = find(db, key);
  if (found?.version !== version) return false;
  db.run("DELETE FROM pawl_thread_entries WHERE thread = ?", found.thread);
  db.run("DELETE FROM pawl_threads WHERE thread = ?", found.thread);
  return true;
}
