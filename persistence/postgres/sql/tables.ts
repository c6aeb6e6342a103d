// Names are compared and ordered byte by byte, whatever the database's locale.
const NAME = 'text COLLATE "C"';

// A record changes with each commit, and a listing only with the run's status. They have a table each, because Postgres
// writes a changed row into every index of its table.
const RUNS = `
CREATE TABLE pawl.runs (
  run_id ${NAME} PRIMARY KEY,
  run bigint GENERATED ALWAYS AS IDENTITY,
  version integer NOT NULL,
  commits text[] NOT NULL,
  entries integer NOT NULL,
  ignored integer NOT NULL DEFAULT 0,
  lease_holder text,
  lease_until_ms float8,
  deadline_at_ms float8,
  due_at_ms float8,
  ended_at_ms float8,
  has_home boolean NOT NULL,
  payloads_erased boolean NOT NULL DEFAULT false,
  record text NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE INDEX pawl_runs_due ON pawl.runs (due_at_ms, run_id) WHERE due_at_ms IS NOT NULL;
CREATE INDEX pawl_runs_ended ON pawl.runs (payloads_erased, ended_at_ms, run_id)
  WHERE ended_at_ms IS NOT NULL AND NOT has_home;

CREATE TABLE pawl.events (run bigint, number integer, body text NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE pawl.chunks (run bigint, number integer, body text NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE pawl.payloads (run bigint, id ${NAME}, body text NOT NULL, PRIMARY KEY (run, id));
`;

/** An index for each combination of `filters`, so that no page steps over rows that don't match. */
function indexes(table: string, filters: string[], order: string): string {
  const combinations = filters.reduce<string[][]>((all, name) => [...all, ...all.map((some) => [...some, name])], [[]]);
  return combinations
    .map((columns) => {
      const only = columns.includes("actor") ? " WHERE actor IS NOT NULL" : "";
      const name = [`${table}_by`, ...columns].join("_");
      return `CREATE INDEX pawl_${name} ON pawl.${table} (${[...columns, order].join(", ")})${only};`;
    })
    .join("\n");
}

const LISTS = `
CREATE TABLE pawl.listings (
  run bigint PRIMARY KEY,
  run_id ${NAME} NOT NULL,
  tenant ${NAME} NOT NULL,
  workflow ${NAME} NOT NULL,
  actor ${NAME},
  correlation ${NAME},
  status ${NAME} NOT NULL,
  created_at_ms float8 NOT NULL,
  ended_at_ms float8,
  names text NOT NULL
);
${indexes("listings", ["tenant", "workflow", "actor"], "status, created_at_ms, run_id")}
CREATE INDEX pawl_listings_by_correlation ON pawl.listings (correlation, status, created_at_ms, run_id)
  WHERE correlation IS NOT NULL;

CREATE TABLE pawl.inbox (
  run_id ${NAME},
  id ${NAME},
  tenant ${NAME} NOT NULL,
  audience ${NAME} NOT NULL,
  opened_at_ms float8 NOT NULL,
  whole_audience text NOT NULL,
  body text NOT NULL,
  PRIMARY KEY (run_id, id)
);
${indexes("inbox", ["tenant", "audience"], "opened_at_ms, run_id, id")}
`;

const THREADS = `
CREATE TABLE pawl.threads (
  key ${NAME} PRIMARY KEY,
  thread bigint GENERATED ALWAYS AS IDENTITY,
  tenant ${NAME} NOT NULL,
  actor ${NAME},
  state ${NAME} NOT NULL,
  updated_at_ms float8 NOT NULL,
  version text NOT NULL,
  entries integer NOT NULL,
  head text NOT NULL
);
CREATE INDEX pawl_threads_ended ON pawl.threads (state, updated_at_ms, key);
${indexes("threads", ["tenant", "actor"], "updated_at_ms, key")}

CREATE TABLE pawl.thread_entries (thread bigint, number integer, body text NOT NULL, PRIMARY KEY (thread, number));
`;

const LEDGER = `
CREATE TABLE pawl.accounts (
  account ${NAME} PRIMARY KEY,
  available bigint NOT NULL,
  held bigint NOT NULL,
  count bigint NOT NULL
);
CREATE TABLE pawl.ledger (
  account ${NAME},
  number bigint,
  is_grant boolean NOT NULL,
  id ${NAME} NOT NULL,
  state text NOT NULL,
  credits bigint NOT NULL,
  at_ms float8 NOT NULL,
  expires_at_ms float8,
  whole_id text NOT NULL,
  detail text NOT NULL,
  PRIMARY KEY (account, number),
  UNIQUE (account, id, is_grant)
);
CREATE INDEX pawl_ledger_holds ON pawl.ledger (account, expires_at_ms) WHERE expires_at_ms IS NOT NULL;
`;

export const TABLES = RUNS + LISTS + THREADS + LEDGER;
