import { startPgbouncer, startPostgres } from "../support/postgres.ts";
import { type Faults, strikeInTurn } from "./faults.ts";
import type { TrialSize } from "./trial.ts";

const CUT = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`;

/** One server of this process's own, which holds the queue too. Workers reach it directly, or through pgbouncer. */
export async function postgresChaos(size: TrialSize, way: "postgres" | "pgbouncer") {
  const server = await startPostgres();
  const front = way === "pgbouncer" ? await startPgbouncer(server) : server;
  const faults: Faults = {
    serversKilled: () => server.restart(),
    connectionsCut: () => server.query(CUT),
    ...(front !== server && { poolersKilled: () => front.restart() }),
  };
  try {
    return await strikeInTurn({ ...size, where: { kind: "postgres", url: front.url, schema: "chaos" } }, faults);
  } finally {
    await front.stop().then(() => server.stop());
  }
}
