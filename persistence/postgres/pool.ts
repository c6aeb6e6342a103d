import pg from "pg";
import { PawlError } from "../../base/errors.ts";

/** What the store uses of a `Pool` from `pg`. */
export interface PostgresPool {
  readonly totalCount: number;
  readonly options?: { max?: number };
  connect(): Promise<PostgresClient>;
  on(event: "error", listener: () => void): unknown;
  on(event: "acquire", listener: (client: PostgresClient) => void): unknown;
  off(event: "error" | "acquire", listener: (client: PostgresClient) => void): unknown;
}

/** What the store uses of one of that pool's connections. */
export interface PostgresClient {
  readonly connection?: { stream: object };
  query(config: {
    text: string;
    values?: unknown[];
    rowMode?: "array";
    queryMode?: "extended";
  }): Promise<{ rows: unknown[][]; rowCount: number | null; command: string }>;
  on(event: "error", listener: () => void): unknown;
  on(event: "notice", listener: (notice: { routine?: string }) => void): unknown;
  off(event: "error" | "notice", listener: (notice: { routine?: string }) => void): unknown;
  release(isBroken: boolean): void;
}

export interface OpenPool {
  pool: PostgresPool;
  close(): Promise<void>;
}

// A connection that breaks is an event, which would end the process if nobody listened. Its statement fails too, and the
// pool replaces it.
const ignore = (): void => {};

/** The event can come in the packet that opens the connection, which is before `connect()` has resolved. */
function ignoreErrorsOf(client: PostgresClient): void {
  client.off("error", ignore);
  client.on("error", ignore);
}

/** A pool of the store's own for a URL. The user's pool is left open. */
export function openPool(target: string | PostgresPool, timeoutMs: number): OpenPool {
  checkTarget(target);
  if (typeof target === "string") {
    const own = new pg.Pool({ connectionString: target, connectionTimeoutMillis: timeoutMs, allowExitOnIdle: true });
    return { pool: openPool(own, timeoutMs).pool, close: () => own.end() };
  }
  target.on("error", ignore);
  target.on("acquire", ignoreErrorsOf);
  const close = async (): Promise<void> => {
    target.off("error", ignore);
    target.off("acquire", ignoreErrorsOf);
  };
  return { pool: target, close };
}

function checkTarget(target: string | PostgresPool): void {
  const given = problemWith(target);
  if (given === undefined) return;
  throw new PawlError(
    "invalid_argument",
    `postgresStore needs a postgres:// URL or a Pool from pg, but was given ${given}`,
  );
}

function problemWith(target: string | PostgresPool | undefined): string | undefined {
  if (!target) return "nothing. Is its environment variable set?";
  if (typeof target === "string") {
    // The text is left out of the message because it may hold a password.
    if (isPostgresUrl(target)) return undefined;
    return "other text. Write postgres://user:password@host:port/database, and percent-encode the password.";
  }
  // Not `instanceof`: the pool may come from another copy of pg.
  if (typeof target.totalCount === "number") return undefined;
  return "something else. A single Client won't do, since a commit must not become part of a transaction that it has open.";
}

/** The driver takes an empty host beside a user, for a Unix socket, and a standard URL does not. */
function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//.test(text) && URL.canParse(text.replace("@/", "@socket/"));
}
