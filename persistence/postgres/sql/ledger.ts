// The rules of ../../ledger-rules.ts, inside the database, so that no account stays locked while a process thinks.

import { routine } from "./routine.ts";

const SAFE = Number.MAX_SAFE_INTEGER;

/** Locks an account, lets go of its holds that have expired, and gives its totals. */
const OPEN_ACCOUNT = routine(
  "open_account(_account text, _now_ms float8) RETURNS pawl.accounts",
  `
DECLARE
  totals pawl.accounts;
  freed bigint;
BEGIN
  INSERT INTO pawl.accounts VALUES (_account, 0, 0, 0) ON CONFLICT DO NOTHING;
  SELECT * INTO totals FROM pawl.accounts WHERE account = _account FOR UPDATE;
  SELECT sum(credits) INTO freed FROM pawl.ledger WHERE account = _account AND expires_at_ms <= _now_ms;
  IF freed IS NOT NULL THEN
    UPDATE pawl.ledger SET state = 'expired', credits = 0, expires_at_ms = NULL
    WHERE account = _account AND expires_at_ms <= _now_ms;
    UPDATE pawl.accounts SET available = available + freed, held = held - freed WHERE account = _account
    RETURNING * INTO totals;
  END IF;
  RETURN totals;
END`,
);

/** For a read, which takes no lock unless something has expired. */
const EXPIRE = routine(
  "expire_holds(_account text, _now_ms float8) RETURNS void",
  `
BEGIN
  PERFORM FROM pawl.ledger WHERE account = _account AND expires_at_ms <= _now_ms LIMIT 1;
  IF FOUND THEN PERFORM pawl.open_account(_account, _now_ms); END IF;
END`,
);

/** Each action either answers at once, or says what becomes of the totals and of its row. */
const POST = routine(
  `post(
  _action text, _durable boolean, _account text, _id text, _whole_id text, _credits bigint, _at_ms float8, _detail text,
  _expires_at_ms float8, _most float8
) RETURNS text`,
  `
DECLARE
  totals pawl.accounts;
  earlier pawl.ledger;
  was_held bigint;
  new_state text;
BEGIN
  IF _durable THEN PERFORM pawl.be_durable(); END IF;
  totals := pawl.open_account(_account, _at_ms);
  SELECT * INTO earlier FROM pawl.ledger WHERE account = _account AND id = _id AND is_grant = (_action = 'grant');
  was_held := coalesce(earlier.credits, 0);

  CASE _action
  WHEN 'grant' THEN
    IF FOUND THEN RETURN CASE earlier.credits WHEN _credits THEN 'posted' ELSE 'mismatch' END; END IF;
    IF totals.available + totals.held + _credits > ${SAFE} THEN RETURN 'overflow'; END IF;
    new_state := 'granted';
  WHEN 'hold' THEN
    IF FOUND THEN RETURN CASE earlier.state WHEN 'held' THEN 'posted' ELSE 'refused' END; END IF;
    IF _credits > coalesce(_most - totals.held, totals.available) THEN RETURN 'refused'; END IF;
    new_state := 'held';
  WHEN 'charge' THEN
    IF earlier.state = 'charged' THEN RETURN 'posted'; END IF;
    IF totals.available + was_held - _credits < -${SAFE} THEN RETURN 'overflow'; END IF;
    new_state := 'charged';
  WHEN 'settle' THEN
    new_state := CASE _credits WHEN 0 THEN 'released' ELSE 'held' END;
  WHEN 'release' THEN
    IF earlier.state IS DISTINCT FROM 'held' THEN RETURN 'posted'; END IF;
    new_state := 'released';
    _at_ms := earlier.at_ms;
    _detail := earlier.detail;
  END CASE;

  UPDATE pawl.accounts SET
    available = available + CASE new_state WHEN 'granted' THEN _credits ELSE was_held - _credits END,
    held = held - was_held + CASE new_state WHEN 'held' THEN _credits ELSE 0 END,
    count = count + (earlier.number IS NULL)::integer
  WHERE account = _account;
  INSERT INTO pawl.ledger VALUES (_account, coalesce(earlier.number, totals.count + 1), _action = 'grant', _id,
    new_state, _credits, _at_ms, CASE new_state WHEN 'held' THEN _expires_at_ms END, _whole_id, _detail)
  ON CONFLICT (account, number) DO UPDATE SET state = excluded.state, credits = excluded.credits,
    at_ms = excluded.at_ms, expires_at_ms = excluded.expires_at_ms, detail = excluded.detail;
  RETURN 'posted';
END`,
);

const BALANCE = routine(
  "balance(_account text, _now_ms float8) RETURNS TABLE (_available bigint, _held bigint)",
  `
BEGIN
  PERFORM pawl.expire_holds(_account, _now_ms);
  RETURN QUERY SELECT available, held FROM pawl.accounts WHERE account = _account;
END`,
);

const ROWS = routine(
  `ledger_rows(_account text, _now_ms float8, _limit bigint, _before bigint)
RETURNS TABLE (_number bigint, _id text, _state text, _credits bigint, _at_ms float8, _detail text)`,
  `
BEGIN
  PERFORM pawl.expire_holds(_account, _now_ms);
  RETURN QUERY SELECT number, whole_id, state, credits, at_ms, detail FROM pawl.ledger
  WHERE account = _account AND number < _before ORDER BY number DESC LIMIT _limit;
END`,
);

export const LEDGER_ROUTINES = OPEN_ACCOUNT + EXPIRE + POST + BALANCE + ROWS;
