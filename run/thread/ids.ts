import { sha256 } from "../../base/digest.ts";
import type { Caller } from "../scope.ts";

// The id of a thread's run begins with the thread's key, so a store knows the one from the other without a read.

/** No other run's id begins so, since the rest of those is hexadecimal. */
export const THREAD_PREFIX = "run_t";
const KEY_LENGTH = THREAD_PREFIX.length + 24;

/** The owner is part of the key, so the same id from another user or tenant names another thread. */
export function threadKeyOf(id: string, { tenant, actor }: Caller): string {
  return (THREAD_PREFIX + sha256(JSON.stringify([tenant, actor, id]), "hex")).slice(0, KEY_LENGTH);
}

/** The key of the thread that a run is in, if it is in one. */
export function threadKeyIn(runId: string): string | undefined {
  return runId.startsWith(THREAD_PREFIX) ? runId.slice(0, KEY_LENGTH) : undefined;
}
