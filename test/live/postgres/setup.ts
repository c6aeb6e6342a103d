import { postgresStore } from "pawl/postgres";
import pg from "pg";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { type PostgresServer, startPostgres } from "../../support/postgres.ts";
import { freshPrefix } from "../../support/store-description.ts";

/** One server for the tests of a file. */
export function useServer(settings?: Record<string, string>): PostgresServer {
  const server = {} as PostgresServer;
  beforeAll(async () => void Object.assign(server, await startPostgres(settings)));
  afterAll(() => server.stop());
  return server;
}

export function storeOn(...[target, options]: Parameters<typeof postgresStore>) {
  const store = postgresStore(target, { schema: freshPrefix(), ...options });
  onTestFinished(() => store.close());
  return store;
}

export function poolOn(connectionString: string, options: pg.PoolConfig = {}): pg.Pool {
  const pool = new pg.Pool({ connectionString, ...options });
  onTestFinished(() => pool.end());
  return pool;
}
