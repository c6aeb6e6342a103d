import { Pool } from "pg";

let pool: Pool | undefined;

/** One pool for the app and for Pawl. It is made on first use, so that `next build` needs no database. */
export function database(): Pool {
  const connectionString = process.env.DATABASE_URL;
  if (!connectionString) throw new Error("Set DATABASE_URL to the address of your Postgres database.");
  // Without a listener, an idle connection that breaks would end the process.
  return (pool ??= new Pool({ connectionString, max: 5, connectionTimeoutMillis: 10_000 }).on("error", (error) =>
    console.error("Postgres:", error.message),
  ));
}

export interface Order {
  id: string;
  item: string;
  cents: number;
  refundedCents: number;
}

export async function readOrders(): Promise<Order[]> {
  const sql = 'SELECT id, item, cents, refunded_cents AS "refundedCents" FROM orders ORDER BY id LIMIT 50';
  return (await database().query<Order>(sql)).rows;
}
