import { routine, subroutine } from "./routine.ts";

/** Writes the change, or says that the thread is at another version. */
const CHANGE = subroutine(
  "change_thread(_change jsonb) RETURNS boolean",
  `
DECLARE
  added integer := jsonb_array_length(_change->'entries');
  changed pawl.threads;
BEGIN
  IF _change ? 'expectedVersion' THEN
    UPDATE pawl.threads SET state = _change->>'state', updated_at_ms = (_change->'updatedAtMs')::float8,
      version = _change->>'version', entries = entries + added, head = _change->>'head'
    WHERE key = _change->>'key' AND version = _change->>'expectedVersion'
    RETURNING thread, entries INTO changed.thread, changed.entries;
  ELSE
    INSERT INTO pawl.threads (key, tenant, actor, state, updated_at_ms, version, entries, head)
    VALUES (_change->>'key', _change->>'tenant', _change->>'actor', _change->>'state',
      (_change->'updatedAtMs')::float8, _change->>'version', added, _change->>'head')
    ON CONFLICT DO NOTHING RETURNING thread, entries INTO changed.thread, changed.entries;
  END IF;
  IF NOT FOUND THEN RETURN false; END IF;
  INSERT INTO pawl.thread_entries SELECT changed.thread, changed.entries - added + number, body
  FROM jsonb_array_elements_text(_change->'entries') WITH ORDINALITY AS entry (body, number);
  RETURN true;
END`,
);

const COMMIT = routine(
  "commit_thread(_change jsonb) RETURNS text",
  `
BEGIN
  IF pawl.change_thread(_change) THEN RETURN 'committed'; END IF;
  PERFORM FROM pawl.threads WHERE key = _change->>'key' AND version = _change->>'version';
  RETURN CASE WHEN FOUND THEN 'committed' ELSE 'conflict' END;
END`,
);

const ERASE = routine(
  "erase_thread(_key text, _version text) RETURNS boolean",
  `
DECLARE
  erased bigint;
BEGIN
  PERFORM pawl.be_durable();
  DELETE FROM pawl.threads WHERE key = _key AND version = _version RETURNING thread INTO erased;
  DELETE FROM pawl.thread_entries WHERE thread = erased;
  RETURN erased IS NOT NULL;
END`,
);

export const THREAD_ROUTINES = CHANGE + COMMIT + ERASE;
