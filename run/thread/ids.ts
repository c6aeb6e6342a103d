import { sha256 } from "../../base/digest.ts";
import { secretOf } from "../lineage.ts";
import type { RunIdentity } from "../record.ts";
import type { Caller } from "../scope.ts";

// The id of a thread's run begins with the thread's key, so a store knows the one from the other without a read.
// A child's id begins with that of its home in the same way, and a fork's with that of the run where it all began.

/** No other run's id begins so, since the rest of those is hexadecimal. */
export const THREAD_PREFIX = "run_t";
const KEY_LENGTH = THREAD_PREFIX.length + 24;

/** The owner is part of the key, so the same id from another user or tenant names another thread. */
export function threadKeyOf(id: string, { tenant, actor }: Caller): string {
  return (THREAD_PREFIX + sha256(JSON.stringify([tenant, actor, id]), "hex")).slice(0, KEY_LENGTH);
}

/** The key of the thread that a run is a turn of, if it is one. */
export function threadKeyIn(runId: string): string | undefined {
  return runId.startsWith(THREAD_PREFIX) && !isChildId(runId) ? runId.slice(0, KEY_LENGTH) : undefined;
}

const CHILD_ID = /^(run_[a-z\d]+)_k[\da-f]+$/;

export function isChildId(runId: string): boolean {
  return CHILD_ID.test(runId);
}

/**
 * What a run is stored and retained with: its thread's key or, for a child, its root's id. The child of a thread's turn
 * has the thread's key. It is undefined for a run that stands alone.
 */
export function homeOf(runId: string): string | undefined {
  return CHILD_ID.exec(runId)?.[1] ?? threadKeyIn(runId);
}

/** It follows from the parent and the number, so that starting a child twice is a version conflict like any other. */
export function childIdOf(run: Pick<RunIdentity, "id" | "salt" | "fork">, number: number): string {
  return `${homeOf(run.id) ?? run.id}_k${sha256(`${secretOf(run)} child ${number}`, "hex").slice(0, 20)}`;
}

/**
 * The key of the log in which a run would enter its writes: its thread's, or else the id of the first run of its kind.
 * A run, its forks and the children of all of them have the same one.
 */
export function logKeyOf(runId: string): string {
  return (homeOf(runId) ?? runId).replace(/x[\da-f]{20}$/, "");
}

/** `unique` is hexadecimal. The fork of a thread's turn is a turn of that thread. */
export function forkIdOf(originId: string, unique: string): string {
  return logKeyOf(originId) + (threadKeyIn(originId) ? "_" : "x") + unique.slice(0, 20);
}
