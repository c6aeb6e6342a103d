import { messageOf, PawlError } from "../../base/errors.ts";

/** SQLite's primary result codes. */
const RESULTS = { busy: 5, tooBig: 18, constraint: 19, mismatch: 20, notADatabase: 26 };

export function hasResult(error: unknown, name: keyof typeof RESULTS): boolean {
  if (!(error instanceof Error)) return false;
  // The driver's `all` gives SQLite's words without their code. A lock is all that a read of ours can meet there.
  if (!("errcode" in error)) return name === "busy" && error.message === "database is locked";
  // An extended code has its primary code in the low byte.
  return (Number(error.errcode) & 0xff) === RESULTS[name];
}

/** Callers repeat a write that fails as `store_unavailable`, so one that can never succeed gets another code. */
export function explainFailure(file: string, error: unknown): PawlError {
  if (error instanceof PawlError) return error;
  const failed = `The SQLite store at ${file} failed: ${messageOf(error)}.`;
  const options = { cause: error };
  if (hasResult(error, "tooBig")) {
    return new PawlError("limit_exceeded", `${failed} SQLite takes 1 GB in one row. Nothing was written.`, options);
  }
  if (error instanceof TypeError || hasResult(error, "constraint") || hasResult(error, "mismatch")) {
    return new PawlError("invalid_argument", `${failed} It can't take these values. Nothing was written.`, options);
  }
  const advice = hasResult(error, "busy")
    ? "Another connection holds its write lock. Try again, or raise busyTimeoutMs"
    : "Check the file and its disk, and try again";
  return new PawlError("store_unavailable", `${failed} ${advice}; a write is stored whole or not at all.`, options);
}
