/**
 * A function in the database. Each write is one call of one, and so is one round trip and one transaction, which no
 * process can leave open. Parameters begin with "_", to keep them apart from columns.
 *
 * Postgres keeps the plans of a function's statements. One that it made for a nearly empty table would go on reading
 * the whole table as it grows, so scans are switched off. It is also told to use them always, or it would plan anew at
 * each call for the length of a list. A wait for a lock ends by itself, since its caller may have gone.
 */
export function routine(signature: string, body: string): string {
  const settings = "SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET lock_timeout = '30s'";
  return `\nCREATE FUNCTION pawl.${signature}\nLANGUAGE plpgsql ${settings} AS $$${body}$$;\n`;
}

/** A function that only routines call. It keeps its caller's settings. */
export function subroutine(signature: string, body: string): string {
  return `\nCREATE FUNCTION pawl.${signature}\nLANGUAGE plpgsql AS $$${body}$$;\n`;
}

// Every write locks a row, and that alone is logged. So even a repeat, which changes nothing, waits at its commit for
// all that came before it, and confirms the first try.
export const BE_DURABLE = routine(
  "be_durable() RETURNS void",
  `
BEGIN
  IF current_setting('synchronous_commit') <> 'remote_apply' THEN SET LOCAL synchronous_commit = on; END IF;
END`,
);

/** Fails unless the role has every right that the store needs, and a durable write goes through. */
export const TRY_WRITING = routine(
  "try_writing() RETURNS void",
  `
DECLARE
  here oid := (SELECT relnamespace FROM pg_class WHERE oid = 'pawl.runs'::regclass);
BEGIN
  -- These two catalogues can only be scanned, which would look costly enough to compile.
  SET LOCAL jit = off;
  PERFORM FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS needed
  WHERE relnamespace = here AND relkind = 'r' AND NOT has_table_privilege(oid, needed)
  UNION ALL SELECT FROM pg_proc WHERE pronamespace = here AND NOT has_function_privilege(oid, 'EXECUTE');
  IF FOUND THEN RAISE insufficient_privilege USING MESSAGE = 'permission denied'; END IF;
  PERFORM pawl.be_durable();
  PERFORM FROM pawl.versions FOR UPDATE;
END`,
);
