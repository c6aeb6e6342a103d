// The writes to a run. Each begins by locking the run's row. A commit then locks its thread's, and nothing takes the two
// in the other order.

import { REMEMBERED_COMMITS } from "../../ports/store.ts";
import { routine } from "./routine.ts";

const LOCK_RUN = "SELECT * INTO head FROM pawl.runs WHERE run_id = _run_id FOR UPDATE;";

const ADD_TO_LOG = `INSERT INTO pawl.events VALUES (head.run, head.entries + 1, _events);
  IF _payload_ids <> '{}' AND NOT head.payloads_erased THEN
    INSERT INTO pawl.payloads SELECT head.run, unnest(_payload_ids), unnest(_payloads) ON CONFLICT DO NOTHING;
  END IF;`;

/**
 * Two processes that create one run have no row to lock, so the insert decides between them. Commits that share a
 * transaction soon give up on a lock and are sent again singly, so that they neither hold one another up nor deadlock.
 */
const COMMIT = routine(
  `commit_run(
  _run_id text, _id text, _expected_version integer, _if_lease_ended_by_ms float8, _durable boolean,
  _record text, _events text, _payload_ids text[], _payloads text[], _drops_text boolean,
  _keeps_lease boolean, _lease_holder text, _lease_until_ms float8, _deadline_at_ms float8,
  _status text, _ended_at_ms float8, _listing jsonb, _has_home boolean,
  _closed text[], _opened jsonb, _thread jsonb, _has_company boolean
) RETURNS text`,
  `
DECLARE
  head pawl.runs;
  is_new boolean := false;
BEGIN
  IF _has_company THEN SET LOCAL lock_timeout = '50ms'; END IF;
  IF _durable THEN PERFORM pawl.be_durable(); END IF;
  IF _expected_version = 0 THEN
    INSERT INTO pawl.runs (run_id, version, commits, entries, lease_holder, lease_until_ms, deadline_at_ms, due_at_ms,
      ended_at_ms, has_home, record)
    VALUES (_run_id, 1, ARRAY[_id], 1, _lease_holder, _lease_until_ms, _deadline_at_ms,
      least(_lease_until_ms, _deadline_at_ms), _ended_at_ms, _has_home, _record)
    ON CONFLICT DO NOTHING RETURNING run, 0, false INTO head.run, head.entries, head.payloads_erased;
    is_new := FOUND;
  END IF;
  IF NOT is_new THEN
    ${LOCK_RUN}
    IF NOT FOUND THEN RETURN CASE _expected_version WHEN 0 THEN 'conflict' ELSE 'missing' END; END IF;
    IF _id = ANY (head.commits) THEN RETURN 'committed'; END IF;
    IF head.version <> _expected_version OR head.lease_until_ms > _if_lease_ended_by_ms THEN RETURN 'conflict'; END IF;
  END IF;
  IF _thread IS NOT NULL AND NOT pawl.change_thread(_thread) THEN
    DELETE FROM pawl.runs WHERE run_id = _run_id AND is_new;
    RETURN 'thread_conflict';
  END IF;

  IF is_new THEN
    INSERT INTO pawl.listings VALUES (head.run, _run_id, _listing->>'tenant', _listing->>'workflow', _listing->>'actor',
      _listing->>'correlation', _status, (_listing->'createdAtMs')::float8, _ended_at_ms, _listing->>'names');
  ELSE
    IF _keeps_lease THEN
      _lease_holder := head.lease_holder;
      _lease_until_ms := head.lease_until_ms;
    END IF;
    UPDATE pawl.runs SET version = version + 1, commits = _id || commits[:${REMEMBERED_COMMITS - 1}], entries = entries + 1,
      lease_holder = _lease_holder, lease_until_ms = _lease_until_ms, deadline_at_ms = _deadline_at_ms,
      due_at_ms = least(_lease_until_ms, _deadline_at_ms), ended_at_ms = _ended_at_ms, record = _record
    WHERE run_id = _run_id;
    UPDATE pawl.listings SET status = _status, ended_at_ms = _ended_at_ms
    WHERE run = head.run AND (status, ended_at_ms) IS DISTINCT FROM (_status, _ended_at_ms);
  END IF;

  ${ADD_TO_LOG}
  IF _drops_text THEN DELETE FROM pawl.chunks WHERE run = head.run; END IF;
  IF _closed <> '{}' THEN DELETE FROM pawl.inbox WHERE run_id = _run_id AND id = ANY (_closed); END IF;
  IF _opened IS NOT NULL THEN
    INSERT INTO pawl.inbox SELECT * FROM jsonb_populate_recordset(NULL::pawl.inbox, _opened);
  END IF;
  RETURN 'committed';
END`,
);

/** A commit whose wait for the standbys was cut short can be read, although they may lack it. */
const CONFIRM = routine(
  "confirm(_run_id text) RETURNS void",
  `
BEGIN
  PERFORM pawl.be_durable();
  PERFORM FROM pawl.runs WHERE run_id = _run_id FOR UPDATE;
END`,
);

const NOTE = routine(
  "note(_run_id text, _events text, _payload_ids text[], _payloads text[], _keep boolean, _most integer) RETURNS void",
  `
DECLARE
  head pawl.runs;
  is_kept boolean;
BEGIN
  IF _keep THEN PERFORM pawl.be_durable(); END IF;
  ${LOCK_RUN}
  IF NOT FOUND THEN RETURN; END IF;
  is_kept := _keep OR head.ignored < _most;
  UPDATE pawl.runs SET ignored = ignored + 1, entries = entries + is_kept::integer WHERE run_id = _run_id;
  IF NOT is_kept THEN RETURN; END IF;
  ${ADD_TO_LOG}
END`,
);

/** A lost renewal only ends a lease early. A claim says that work was begun, and must last. */
const SWAP_LEASE = routine(
  "swap_lease(_run_id text, _holder text, _next_holder text, _next_until_ms float8) RETURNS boolean",
  `
BEGIN
  IF _next_holder <> _holder THEN PERFORM pawl.be_durable(); ELSE SET LOCAL synchronous_commit = off; END IF;
  UPDATE pawl.runs
  SET lease_holder = _next_holder, lease_until_ms = _next_until_ms, due_at_ms = least(_next_until_ms, deadline_at_ms)
  WHERE run_id = _run_id AND lease_holder IN (_holder, _next_holder);
  RETURN FOUND;
END`,
);

/**
 * Gives the position of each lease that it renewed, from 1. It waits for no lock: with hundreds in hand it would hold
 * up their commits, or deadlock with a batch of them. Whatever it passes over is left to `swap_lease`.
 */
const RENEW_LEASES = routine(
  "renew_leases(_run_ids text[], _holders text[], _untils_ms text[]) RETURNS SETOF bigint",
  `
BEGIN
  SET LOCAL synchronous_commit = off;
  RETURN QUERY
  WITH held AS (
    SELECT run_id, until_ms::float8, at
    FROM unnest(_run_ids, _holders, _untils_ms) WITH ORDINALITY AS given (id, holder, until_ms, at)
    JOIN pawl.runs AS found ON run_id = given.id AND lease_holder = holder
    FOR UPDATE OF found SKIP LOCKED
  )
  UPDATE pawl.runs AS renewed SET lease_until_ms = until_ms, due_at_ms = least(until_ms, deadline_at_ms)
  FROM held WHERE renewed.run_id = held.run_id RETURNING at;
END`,
);

// Nothing conflicts under the lock. The clause is for a stricter isolation level, where it turns a stale count into
// a failure that the store tries again.
const APPEND_TEXT = routine(
  "append_text(_run_id text, _chunk text) RETURNS void",
  `
DECLARE
  head pawl.runs;
BEGIN
  SET LOCAL synchronous_commit = off;
  ${LOCK_RUN}
  IF NOT FOUND OR head.ended_at_ms IS NOT NULL THEN RETURN; END IF;
  INSERT INTO pawl.chunks SELECT head.run, coalesce(max(number), 0) + 1, _chunk FROM pawl.chunks WHERE run = head.run
  ON CONFLICT DO NOTHING;
END`,
);

const ERASE = routine(
  "erase_run(_run_id text, _part text) RETURNS text",
  `
DECLARE
  head pawl.runs;
BEGIN
  PERFORM pawl.be_durable();
  ${LOCK_RUN}
  IF NOT FOUND THEN RETURN 'missing'; END IF;
  IF head.ended_at_ms IS NULL THEN RETURN 'live'; END IF;
  DELETE FROM pawl.payloads WHERE run = head.run;
  DELETE FROM pawl.chunks WHERE run = head.run;
  DELETE FROM pawl.receipts WHERE run_id = _run_id;
  IF _part = 'payloads' THEN
    UPDATE pawl.runs SET payloads_erased = true WHERE run_id = _run_id;
  ELSE
    DELETE FROM pawl.events WHERE run = head.run;
    DELETE FROM pawl.inbox WHERE run_id = _run_id;
    DELETE FROM pawl.listings WHERE run = head.run;
    DELETE FROM pawl.wake_ups WHERE run_id = _run_id;
    DELETE FROM pawl.runs WHERE run_id = _run_id;
  END IF;
  RETURN 'erased';
END`,
);

export const RUN_ROUTINES = COMMIT + CONFIRM + NOTE + SWAP_LEASE + RENEW_LEASES + APPEND_TEXT + ERASE;
