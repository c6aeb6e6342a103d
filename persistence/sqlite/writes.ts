import { MAX_IGNORED_EVENTS } from "../../base/limits.ts";
import type { RunStatus } from "../../run/states.ts";
import type { Payload } from "../../run/stored/payloads.ts";
import { homeOf } from "../../run/thread/ids.ts";
import { answerWithoutWriting, dueAt, maySwap, remember } from "../commit-rules.ts";
import { ERASED } from "../erased.ts";
import type { Commit, CommitAnswer, Erasable, Lease, Note } from "../ports/store.ts";
import type { Connection } from "./connection.ts";
import { addCorrelation } from "./correlations.ts";
import { ERASED_IN_THREAD } from "./schema.ts";
import { changeThread } from "./threads.ts";

export function leaseOf(holder: string | null, untilMs: number | null): Lease | null {
  return holder === null || untilMs === null ? null : { holder, untilMs };
}

type Ms = number | null;

const marksFor = (runId: string) => (homeOf(runId) ? ERASED_IN_THREAD : ERASED);

function headOf(db: Connection, runId: string) {
  const row = db.get<[number, number, string, string | null, Ms, Ms, RunStatus, Ms, number, number]>(
    `SELECT run, version, commits, lease_holder, lease_until_ms, deadline_at_ms, status, ended_at_ms, ignored,
       payloads_erased FROM pawl_runs WHERE run_id = ?`,
    runId,
  );
  if (!row) return undefined;
  const [run, version, commits, holder, untilMs, deadlineAtMs, status, endedAtMs, ignored, erased] = row;
  return {
    run,
    version,
    commits: JSON.parse(commits) as string[],
    lease: leaseOf(holder, untilMs),
    deadlineAtMs: deadlineAtMs ?? undefined,
    status,
    endedAtMs: endedAtMs ?? undefined,
    ignored,
    payloadsErased: erased > 0,
  };
}

export function commitRun(db: Connection, commit: Commit): CommitAnswer {
  const { runId, listing, deadlineAtMs } = commit;
  const head = headOf(db, runId);
  const answer = answerWithoutWriting(head, commit);
  if (answer) return answer;
  if (commit.thread && !changeThread(db, commit.thread)) return "thread_conflict";

  const lease = commit.lease === "keep" ? (head?.lease ?? null) : commit.lease;
  const commits = JSON.stringify(remember(head?.commits ?? [], commit.id));
  const timing = [lease?.holder, lease?.untilMs, deadlineAtMs, dueAt(lease, deadlineAtMs)];
  const state = [commit.expectedVersion + 1, commits, commit.record, ...timing];
  const columns = "version, commits, record, lease_holder, lease_until_ms, deadline_at_ms, due_at_ms";
  const ending = [listing.status, listing.endedAtMs];
  const tenant = listing.tenant ?? "";

  const run =
    head?.run ??
    db.run(
      `INSERT INTO pawl_runs (${columns}, status, ended_at_ms, run_id, workflow, tenant, actor, created_at_ms,
         payloads_erased) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ...state,
      ...ending,
      runId,
      listing.workflow,
      tenant,
      listing.actor,
      listing.createdAtMs,
      marksFor(runId).nothing,
    );
  if (!head && commit.correlation !== undefined) addCorrelation(db, run, commit.correlation);
  if (head) {
    db.run(`UPDATE pawl_runs SET (${columns}) = (?, ?, ?, ?, ?, ?, ?) WHERE run = ?`, ...state, run);
    // Apart, because SQLite rewrites every index on a column that is set, whether or not its value changes.
    if (head.status !== listing.status || head.endedAtMs !== listing.endedAtMs) {
      db.run("UPDATE pawl_runs SET status = ?, ended_at_ms = ? WHERE run = ?", ...ending, run);
    }
  }

  append(db, "pawl_events", run, commit.events);
  if (commit.dropsText) db.run("DELETE FROM pawl_text WHERE run = ?", run);
  if (!head?.payloadsErased) addPayloads(db, run, commit.payloads);
  for (const { id } of commit.closed) db.run("DELETE FROM pawl_inbox WHERE run_id = ? AND id = ?", runId, id);
  for (const { id, audience, openedAtMs, body } of commit.opened) {
    db.run(
      "INSERT OR REPLACE INTO pawl_inbox VALUES (?, ?, ?, ?, ?, ?)",
      runId,
      id,
      tenant,
      audience,
      openedAtMs,
      body,
    );
  }
  return "committed";
}

export function noteEvent(db: Connection, runId: string, note: Note): void {
  const head = headOf(db, runId);
  if (!head) return;
  db.run("UPDATE pawl_runs SET ignored = ignored + 1 WHERE run = ?", head.run);
  if (!note.keep && head.ignored >= MAX_IGNORED_EVENTS) return;
  append(db, "pawl_events", head.run, note.events);
  if (!head.payloadsErased) addPayloads(db, head.run, note.payloads);
}

export function swapLease(db: Connection, runId: string, holder: string, next: Lease | null): boolean {
  const head = headOf(db, runId);
  if (!head || !maySwap(head.lease, holder, next)) return false;
  const sql = "UPDATE pawl_runs SET lease_holder = ?, lease_until_ms = ?, due_at_ms = ? WHERE run = ?";
  db.run(sql, next?.holder, next?.untilMs, dueAt(next, head.deadlineAtMs), head.run);
  return true;
}

export function appendText(db: Connection, runId: string, chunk: string): void {
  const head = headOf(db, runId);
  if (head && head.endedAtMs === undefined) append(db, "pawl_text", head.run, chunk);
}

export function eraseRun(db: Connection, runId: string, part: Erasable): "erased" | "live" | "missing" {
  const head = headOf(db, runId);
  if (!head) return "missing";
  if (head.endedAtMs === undefined) return "live";
  db.run("DELETE FROM pawl_payloads WHERE run = ?", head.run);
  db.run("DELETE FROM pawl_text WHERE run = ?", head.run);
  if (part === "payloads") {
    db.run("UPDATE pawl_runs SET payloads_erased = ? WHERE run = ?", marksFor(runId).allText, head.run);
  } else {
    db.run("DELETE FROM pawl_events WHERE run = ?", head.run);
    db.run("DELETE FROM pawl_inbox WHERE run_id = ?", runId);
    db.run("DELETE FROM pawl_correlations WHERE run = ?", head.run);
    db.run("DELETE FROM pawl_runs WHERE run = ?", head.run);
  }
  return "erased";
}

export function rewriteLog(db: Connection, runId: string, entries: [number, string][]): void {
  const run = headOf(db, runId)?.run;
  for (const [number, body] of entries)
    db.run("UPDATE pawl_events SET body = ? WHERE run = ? AND number = ?", body, run, number + 1);
}

export function dropPayloads(db: Connection, runId: string, ids: string[]): void {
  const run = headOf(db, runId)?.run;
  for (const id of ids) db.run("DELETE FROM pawl_payloads WHERE run = ? AND id = ?", run, id);
}

function append(db: Connection, table: "pawl_events" | "pawl_text", run: number, body: string): void {
  const next = `SELECT coalesce(max(number), 0) + 1 FROM ${table} WHERE run = ?1`;
  db.run(`INSERT INTO ${table} VALUES (?1, (${next}), ?2)`, run, body);
}

function addPayloads(db: Connection, run: number, payloads: Payload[]): void {
  for (const [id, body] of payloads) {
    db.run("INSERT INTO pawl_payloads VALUES (?, ?, ?) ON CONFLICT DO NOTHING", run, id, body);
  }
}
