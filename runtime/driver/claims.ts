import { deadlineOf, isBackingOff } from "../../machines/step.ts";
import type { Lease } from "../../persistence/ports/store.ts";
import type { RunRecord } from "../../run/record.ts";
import { isInLine, isUnclaimed } from "./lease.ts";

// Who drives a run. A lease only saves work: it keeps a second process from paying for the same model call. What keeps
// two drivers from both committing is the version check, so a wrong answer here wastes time and breaks no guarantee.
//
// A stored run has one of four kinds of lease.
//
//   none        It waits or has ended. Only an event from outside, or its deadline, moves it.
//   unclaimed   It has work that nobody has begun. It is due at once, and the first process to swap the lease has it.
//   in line     The same, but another run of its thread has the turn. It is due when it is called, or should look again.
//   held        A process is at work and renews the lease. If that runs out, the process is taken for dead,
//               unless whoever finds it knows better: it is that very process, or has just been cut off itself.

export type Claim = "leave" | "fireDeadline" | "claim" | "takeOver";

/**
 * What a process that finds a run may do with it.
 *
 * - "takeOver": the holder was lost with an effect open. Nobody knows how far the effect got, so the chart is told.
 * - "claim": nothing was begun, or the lost holder had only charges to settle. The chart has nothing to hear of.
 * - "fireDeadline": a deadline has passed. Any process may fire it, also under a holder who is alive.
 * - "leave": the run is at rest, or in good hands.
 */
export function claimFor(
  { lease, record }: { lease: Lease | null; record: RunRecord },
  nowMs: number,
  mayBeAlive: (holder: string) => boolean,
): Claim {
  if (isUnclaimed(lease)) return "claim";
  if (lease && lease.untilMs <= nowMs && isInLine(lease)) return "claim";
  if (lease && lease.untilMs <= nowMs && !mayBeAlive(lease.holder)) return record.effect ? "takeOver" : "claim";
  return isOverdue(record, nowMs) ? "fireDeadline" : "leave";
}

export function isOverdue(record: RunRecord, nowMs: number): boolean {
  return (deadlineOf(record) ?? Infinity) <= nowMs;
}

export type Successor = "sameHolder" | "thisProcess" | "anyWorker" | "nobody";

/**
 * Who goes on with a run after steps that were taken without its lease, as for a decision or a cancellation.
 *
 * - "sameHolder": the open effect is still the one that the holder is working on, so the lease is left alone.
 * - "nobody": the run now waits, for people or for its children, or has ended, and has nothing to settle.
 * - "thisProcess", "anyWorker": there is new work. The former holder's result will be refused by its effect's id.
 */
export function successorFor(run: { record: RunRecord; hasSameEffect: boolean }, canDriveHere: boolean): Successor {
  if (run.hasSameEffect) return "sameHolder";
  const { effect, unsettled } = run.record;
  if (!effect && !unsettled && !isBackingOff(run.record)) return "nobody";
  return canDriveHere ? "thisProcess" : "anyWorker";
}
