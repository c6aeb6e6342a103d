-- The shop's own tables. Pawl sets up its own, in the schema "pawl", when it is first used.

CREATE TABLE IF NOT EXISTS orders (
  id text PRIMARY KEY,
  item text NOT NULL,
  cents integer NOT NULL,
  refunded_cents integer NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS refunds (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  order_id text NOT NULL REFERENCES orders,
  cents integer NOT NULL,
  made_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO orders (id, item, cents)
VALUES ('A-100', 'Desk lamp', 4900), ('A-101', 'Wool blanket', 12000), ('A-102', 'Teapot', 3450)
ON CONFLICT DO NOTHING;
