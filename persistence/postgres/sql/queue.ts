// The queue holds hints, so none of its writes waits for the disk.

import { routine } from "./routine.ts";

// Its rows live for moments. By default, vacuum would come less often the longer the backlog is, and would lock the
// table to shorten it.
const TABLE = `
CREATE TABLE pawl.wake_ups (
  run_id text COLLATE "C" PRIMARY KEY,
  line text COLLATE "C" NOT NULL,
  turn bigint NOT NULL,
  arrival bigint GENERATED ALWAYS AS IDENTITY,
  tenant text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);
CREATE INDEX pawl_wake_ups_in_order ON pawl.wake_ups (turn, arrival);
CREATE INDEX pawl_wake_ups_by_line ON pawl.wake_ups (line, turn);
`;

/**
 * Each tenant has a line. A wake-up's turn is one after the last of its line, and after the turn that is being served.
 * So a tenant's first wake-up goes beside the head of the queue, however long the others' backlogs are. Without the
 * lock, a tenant that enqueues on many connections at once would get many places in each turn. The line is given as a
 * range, since with "=" Postgres may look for it by walking back through every tenant's wake-ups.
 */
const ENQUEUE = routine(
  "enqueue(_run_id text, _line text, _tenant text) RETURNS void",
  `
BEGIN
  SET LOCAL synchronous_commit = off;
  PERFORM pg_advisory_xact_lock('pawl.wake_ups'::regclass::integer, hashtext(_line));
  INSERT INTO pawl.wake_ups (run_id, line, tenant, turn) VALUES (_run_id, _line, _tenant, 1 + greatest(0,
    (SELECT turn FROM pawl.wake_ups ORDER BY turn, arrival LIMIT 1),
    (SELECT turn FROM pawl.wake_ups WHERE line >= _line AND line <= _line ORDER BY line DESC, turn DESC LIMIT 1)))
  ON CONFLICT DO NOTHING;
END`,
);

const TAKE = routine(
  "take_wake_up() RETURNS TABLE (taken_run_id text, taken_tenant text)",
  `
BEGIN
  SET LOCAL synchronous_commit = off;
  RETURN QUERY DELETE FROM pawl.wake_ups
  WHERE run_id = (SELECT run_id FROM pawl.wake_ups ORDER BY turn, arrival LIMIT 1 FOR UPDATE SKIP LOCKED)
  RETURNING run_id, tenant;
END`,
);

export const QUEUE = TABLE + ENQUEUE + TAKE;
