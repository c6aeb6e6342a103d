// Every name starts with "pawl_" and the version has a table of its own, so the file can hold other tables too.
const RUNS_AND_LEDGER = `
CREATE TABLE pawl_schema (version INTEGER NOT NULL);
INSERT INTO pawl_schema VALUES (1);

CREATE TABLE pawl_runs (
  run INTEGER PRIMARY KEY,
  run_id TEXT NOT NULL UNIQUE,
  workflow TEXT NOT NULL,
  tenant TEXT NOT NULL,
  actor TEXT,
  status TEXT NOT NULL,
  created_at_ms NUMERIC NOT NULL,
  ended_at_ms NUMERIC,
  version INTEGER NOT NULL,
  commits TEXT NOT NULL,
  lease_holder TEXT,
  lease_until_ms NUMERIC,
  deadline_at_ms NUMERIC,
  due_at_ms NUMERIC,
  ignored INTEGER NOT NULL DEFAULT 0,
  payloads_erased INTEGER NOT NULL DEFAULT 0,
  record TEXT NOT NULL
);
CREATE INDEX pawl_runs_due ON pawl_runs (due_at_ms, run_id) WHERE due_at_ms IS NOT NULL;
CREATE INDEX pawl_runs_ended ON pawl_runs (payloads_erased, ended_at_ms, run_id) WHERE ended_at_ms IS NOT NULL;

CREATE INDEX pawl_runs_by ON pawl_runs (status, created_at_ms, run_id);
CREATE INDEX pawl_runs_by_workflow ON pawl_runs (workflow, status, created_at_ms, run_id);
CREATE INDEX pawl_runs_by_tenant ON pawl_runs (tenant, status, created_at_ms, run_id);
CREATE INDEX pawl_runs_by_tenant_workflow ON pawl_runs (tenant, workflow, status, created_at_ms, run_id);
CREATE INDEX pawl_runs_by_actor ON pawl_runs (actor, status, created_at_ms, run_id) WHERE actor IS NOT NULL;
CREATE INDEX pawl_runs_by_workflow_actor ON pawl_runs (workflow, actor, status, created_at_ms, run_id)
  WHERE actor IS NOT NULL;
CREATE INDEX pawl_runs_by_tenant_actor ON pawl_runs (tenant, actor, status, created_at_ms, run_id)
  WHERE actor IS NOT NULL;
CREATE INDEX pawl_runs_by_tenant_workflow_actor ON pawl_runs (tenant, workflow, actor, status, created_at_ms, run_id)
  WHERE actor IS NOT NULL;

CREATE TABLE pawl_events (run INTEGER NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, UNIQUE (run, number));
CREATE TABLE pawl_text (run INTEGER NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, UNIQUE (run, number));
CREATE TABLE pawl_payloads (run INTEGER NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (run, id));

CREATE TABLE pawl_inbox (
  run_id TEXT NOT NULL,
  id TEXT NOT NULL,
  tenant TEXT NOT NULL,
  audience TEXT NOT NULL,
  opened_at_ms NUMERIC NOT NULL,
  body TEXT NOT NULL
);
CREATE UNIQUE INDEX pawl_inbox_by_run ON pawl_inbox (run_id, id);
CREATE INDEX pawl_inbox_by ON pawl_inbox (opened_at_ms, run_id, id);
CREATE INDEX pawl_inbox_by_tenant ON pawl_inbox (tenant, opened_at_ms, run_id, id);
CREATE INDEX pawl_inbox_by_audience ON pawl_inbox (audience, opened_at_ms, run_id, id);
CREATE INDEX pawl_inbox_by_tenant_audience ON pawl_inbox (tenant, audience, opened_at_ms, run_id, id);

CREATE TABLE pawl_accounts (
  account TEXT PRIMARY KEY,
  available INTEGER NOT NULL,
  held INTEGER NOT NULL,
  count INTEGER NOT NULL
);
CREATE TABLE pawl_ledger (
  account TEXT NOT NULL,
  number INTEGER NOT NULL,
  kind TEXT NOT NULL,
  id TEXT NOT NULL,
  state TEXT NOT NULL,
  credits INTEGER NOT NULL,
  at_ms NUMERIC NOT NULL,
  expires_at_ms NUMERIC,
  detail TEXT NOT NULL,
  PRIMARY KEY (account, number),
  UNIQUE (account, kind, id)
);
CREATE INDEX pawl_ledger_holds ON pawl_ledger (account, expires_at_ms) WHERE expires_at_ms IS NOT NULL;
`;

const THREADS = `
CREATE TABLE pawl_threads (
  thread INTEGER PRIMARY KEY,
  thread_key TEXT NOT NULL UNIQUE,
  tenant TEXT NOT NULL,
  actor TEXT,
  state TEXT NOT NULL,
  updated_at_ms NUMERIC NOT NULL,
  version TEXT NOT NULL,
  head TEXT NOT NULL
);
CREATE INDEX pawl_threads_ended ON pawl_threads (state, updated_at_ms, thread_key);
CREATE INDEX pawl_threads_by ON pawl_threads (updated_at_ms, thread_key);
CREATE INDEX pawl_threads_by_tenant ON pawl_threads (tenant, updated_at_ms, thread_key);
CREATE INDEX pawl_threads_by_actor ON pawl_threads (actor, updated_at_ms, thread_key) WHERE actor IS NOT NULL;
CREATE INDEX pawl_threads_by_tenant_actor ON pawl_threads (tenant, actor, updated_at_ms, thread_key)
  WHERE actor IS NOT NULL;

CREATE TABLE pawl_thread_entries (
  thread INTEGER NOT NULL,
  number INTEGER NOT NULL,
  body TEXT NOT NULL,
  UNIQUE (thread, number)
);
`;

// `pawl_unindexed` has a row while runs from schema 1, those up to `last_run`, are missing from `pawl_correlations`.
const CORRELATIONS = `
CREATE TABLE pawl_correlations (
  run INTEGER PRIMARY KEY,
  correlation TEXT NOT NULL,
  created_at_ms NUMERIC NOT NULL,
  run_id TEXT NOT NULL
);
CREATE INDEX pawl_correlations_by ON pawl_correlations (correlation, created_at_ms, run_id);

CREATE TABLE pawl_unindexed (last_run INTEGER NOT NULL);
INSERT INTO pawl_unindexed SELECT run FROM pawl_runs ORDER BY run DESC LIMIT 1;
`;

/** Each takes a file to the next version. A new file goes through them all, so it is the same as an upgraded one. */
export const MIGRATIONS = [RUNS_AND_LEDGER, THREADS + CORRELATIONS];

export const SCHEMA_VERSION = MIGRATIONS.length;

/**
 * What `payloads_erased` holds for a thread's run, in place of `ERASED`. That column leads the index of ended runs, so
 * these runs lie where retention never reads, and an upgrade needn't rebuild the index under the write lock.
 */
export const ERASED_IN_THREAD = { nothing: -1, allText: 3 } as const;
