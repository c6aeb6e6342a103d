import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { optionsOf, validate } from "../../base/options.ts";
import { LEDGER_ROUTINES } from "./sql/ledger.ts";
import { QUEUE } from "./sql/queue.ts";
import { RECEIPTS } from "./sql/receipts.ts";
import { BE_DURABLE, TRY_WRITING } from "./sql/routine.ts";
import { RUN_ROUTINES } from "./sql/runs.ts";
import { TABLES } from "./sql/tables.ts";
import { THREAD_ROUTINES } from "./sql/threads.ts";

/** Each takes a schema to the next version. A new schema goes through them all, so it is the same as an upgraded one. */
const MIGRATIONS = [
  TABLES + BE_DURABLE + TRY_WRITING + THREAD_ROUTINES + RUN_ROUTINES + LEDGER_ROUTINES + RECEIPTS + QUEUE,
];

export const SCHEMA_VERSION = MIGRATIONS.length;

export const DEFAULT_SCHEMA = "pawl";

/** A schema's name is the only text that enters a statement, so it may hold nothing that needs escaping. */
export const schemaName = lazy(() =>
  z
    .string('must be 1 to 63 letters, digits, "_" or "-", and not begin with "pg_".')
    .regex(/^(?!pg_)[\w-]{1,63}$/)
    .optional(),
);

/**
 * Statements say `pawl.runs` for the table `pawl_runs` in the store's schema. Every name has that prefix because a role
 * that is named like the schema finds it first on its search path, where a plain `accounts` would hide the app's own.
 */
export function inSchema(schema: string, sql: string): string {
  return sql.replaceAll("pawl.", `"${schema}".pawl_`);
}

/**
 * The SQL that sets up a store's schema, or brings it up to date, for an app that may not create tables. It is one
 * statement, so it is applied whole or not at all. It can be run again, and by several sessions at once.
 */
export function setupSql(options: { schema?: string } = {}): string {
  const shape = optionsOf<typeof options>({ schema: schemaName() });
  validate(shape, options, "The SQL can't be written.", { code: "invalid_argument" });
  const { schema = DEFAULT_SCHEMA } = options;
  const steps = MIGRATIONS.map(
    (sql, at) => `INSERT INTO pawl.versions VALUES (${at + 1}) ON CONFLICT DO NOTHING;\nIF FOUND THEN\n${sql}\nEND IF;`,
  );
  // CREATE SCHEMA needs a right on the database even if the schema exists, and the schema's owner may lack it.
  return inSchema(
    schema,
    `DO $setup$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('Pawl sets up ${schema}'));
IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema}') THEN CREATE SCHEMA IF NOT EXISTS "${schema}"; END IF;
CREATE TABLE IF NOT EXISTS pawl.versions (version integer PRIMARY KEY);

${steps.join("\n\n")}
END $setup$;
`,
  );
}
