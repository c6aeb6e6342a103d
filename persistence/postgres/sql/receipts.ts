// The proof that a transactional tool has run. ../transactions.ts explains the protocol.

import { routine } from "./routine.ts";

const TABLE = `
CREATE TABLE pawl.receipts (
  run_id text COLLATE "C",
  call_id text COLLATE "C",
  holder text NOT NULL,
  receipt text,
  PRIMARY KEY (run_id, call_id)
);
`;

/** A limit of the user's own stays if it is the stricter. */
const LIMIT_TRANSACTION = routine(
  "limit_transaction(_ms integer) RETURNS void",
  `
BEGIN
  PERFORM pawl.be_durable();
  PERFORM set_config(name, least(nullif(extract(epoch FROM current_setting(name)::interval) * 1000, 0), _ms)::integer::text, true)
  FROM unnest('{statement_timeout,idle_in_transaction_session_timeout}'::text[]) AS name;
END`,
);

/** It runs inside COMMIT, so no process can be held up between this check and the commit. It reads the run's row, and takes no lock. */
const CHECK_RECEIPT =
  routine(
    "check_receipt() RETURNS trigger",
    `
BEGIN
  PERFORM FROM pawl.receipts WHERE run_id = NEW.run_id AND call_id = NEW.call_id AND receipt IS NULL;
  IF FOUND THEN
    RAISE 'A transactional tool must not commit, or set all constraints immediate. Pawl commits once the tool has returned.';
  END IF;
  PERFORM FROM pawl.runs WHERE run_id = NEW.run_id AND lease_holder = NEW.holder;
  IF NOT FOUND THEN RAISE transaction_rollback USING MESSAGE = 'The worker has lost the run.'; END IF;
  RETURN NULL;
END`,
  ) +
  `CREATE CONSTRAINT TRIGGER check_receipt AFTER INSERT ON pawl.receipts DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION pawl.check_receipt();
`;

export const RECEIPTS = TABLE + LIMIT_TRANSACTION + CHECK_RECEIPT;
