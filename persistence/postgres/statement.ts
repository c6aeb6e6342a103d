// Sends one statement on a connection from the pool, and decides when to stop waiting for it.

import { PawlError } from "../../base/errors.ts";
import { unpack } from "../exact-text.ts";
import type { PostgresClient, PostgresPool } from "./pool.ts";

/** Every cell arrives as text, whatever parsers the user's program has given to pg. */
export const AS_TEXT = { getTypeParser: () => unpack };

/**
 * The server doesn't notice that a waiting statement's connection has closed. So the connection keeps its place in the
 * pool for this many timeouts more, or each new try would take a further one of the server's.
 */
const TIMEOUTS_TO_LINGER = 6;

export interface Statement {
  text: string;
  values: unknown[];
  timeoutMs: number;
  /** Aborts when the store closes. */
  closing: AbortSignal;
}

/** Rejects if the server sends nothing for `timeoutMs`. A long answer on a slow link takes as long as it needs. */
function unlessSilent<T>(client: PostgresClient, answer: Promise<T>, timeoutMs: number): Promise<T> {
  const bytesRead = (): unknown => (client.connection?.stream as { bytesRead?: number } | undefined)?.bytesRead;
  let seen = bytesRead();
  return new Promise((resolve, reject) => {
    const timer = setInterval(() => {
      if (seen !== (seen = bytesRead())) return;
      clearInterval(timer);
      reject(new Error(`it gave no answer within timeoutMs, which is ${timeoutMs}`));
    }, timeoutMs);
    answer.finally(() => clearInterval(timer)).then(resolve, reject);
  });
}

/** Resolves once the statement has ended, or isn't worth waiting for. */
function linger(answer: Promise<unknown>, { timeoutMs, closing }: Statement): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      closing.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, TIMEOUTS_TO_LINGER * timeoutMs).unref();
    closing.addEventListener("abort", end);
    answer.then(end, end);
  });
}

export async function send(pool: PostgresPool, statement: Statement): Promise<unknown[][]> {
  const { text, values, timeoutMs } = statement;
  const client = await pool.connect();
  // If someone cancels a commit's wait for the standbys, Postgres reports success, with only a warning.
  let isConfirmed = true;
  const onNotice = ({ routine }: { routine?: string }): void => {
    if (routine === "SyncRepWaitForLSN") isConfirmed = false;
  };
  client.on("notice", onNotice);
  const release = (isBroken: boolean): void => {
    client.off("notice", onNotice);
    client.release(isBroken);
  };

  const query = { text, values, rowMode: "array", types: AS_TEXT } as const;
  const answer = client.query(query);
  const { rows } = await unlessSilent(client, answer, timeoutMs).catch((error: unknown) => {
    void linger(answer, statement).then(() => release(true));
    throw error;
  });
  release(false);
  if (isConfirmed) return rows;
  throw new PawlError(
    "store_unavailable",
    "Postgres has stored a write, but its wait for the synchronous standbys was cancelled. Check them, and try again.",
  );
}
