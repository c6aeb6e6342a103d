import { hmac, isSameSecret } from "../base/digest.ts";
import { secretOf } from "./lineage.ts";
import type { RunIdentity } from "./record.ts";

// A deferred call's token names its run and call, and ends in a secret that follows from the run's salt. So it is the
// same on every dispatch, and is stored nowhere. Redaction knows its prefix, and takes it out of every audit copy.

const TOKEN = /^pawlcb_([\w-]{1,128})_(c\d{1,9})_[\da-f]{32}$/;

export function tokenOf(run: Pick<RunIdentity, "id" | "salt" | "fork">, callId: string): string {
  return `pawlcb_${run.id}_${callId}_${hmac(secretOf(run), callId).slice(0, 32)}`;
}

/** What a token claims to be for. Only `isTokenOf` says whether it is. */
export function parseToken(token: unknown): { runId: string; callId: string } | undefined {
  const [, runId, callId] = (typeof token === "string" && TOKEN.exec(token)) || [];
  return runId === undefined || callId === undefined ? undefined : { runId, callId };
}

export function isTokenOf(run: RunIdentity, callId: string, token: string): boolean {
  return isSameSecret(tokenOf(run, callId), token);
}
