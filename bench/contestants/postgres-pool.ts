import pg from "pg";

/** Idle connections are kept: by default they would close between rounds, and each round would pay to reopen them. */
export const poolFor = (connectionString: string) => new pg.Pool({ connectionString, idleTimeoutMillis: 0 });
