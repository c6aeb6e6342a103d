import { shortHash } from "../base/digest.ts";
import { makerOf } from "./lineage.ts";
import type { Call, Closing, Need, RunContext, RunIdentity } from "./record.ts";
import { isTerminal, type State } from "./states.ts";
import { callsOf } from "./turn.ts";

// A reservation is a hold in the store's ledger, outside the run. `once` holds the only unit of an account that stands
// for its name, and `cap` holds an amount of an account that stands for its customer. Unlike a hold of credit it never
// expires by itself, so a crash must not be able to lose track of one:
//
//   1. A commit names it, on the way into the state `reserving`.
//   2. It is taken, durably.
//   3. Another commit dispatches the call.
//   4. The commit that settles the call's fate also stores how to close the reservation. The run stays due until the
//      ledger has been told. Closing one that was never taken leaves a mark, so a stalled worker can't take it later.

type Position = { state: State; context: RunContext };

/** What the id of each of a call's reservations begins with. It is part of the stored format. */
export function reservationPrefixOf(run: RunIdentity, call: Pick<Call, "id">): string {
  return `${shortHash(makerOf(run, call).secret + call.id)}.`;
}

/** Undefined while the write may still be about to happen, or an operator may still rule it out. */
function fateOf(call: Call | undefined, id: string, state: State): Closing["fate"] | undefined {
  if (call?.reservation?.id !== id || call.status === "denied" || call.status === "failed") return "free";
  if (call.status === "succeeded") return "succeeded";
  return isTerminal(state) ? "unknown" : undefined;
}

function closingsOf(needs: Need[], id: string, fate: Closing["fate"], { nowMs }: RunContext): Closing[] {
  return needs.map(({ account, amount, windowMs }) => ({ account, id, amount, windowMs, fate, atMs: nowMs }));
}

/** The reservations whose fate one edge has settled. */
export function closingsBetween(before: Position, after: Position): Closing[] {
  const closings: Closing[] = [];
  const { context } = after;
  for (const call of before.context.turn === context.turn ? [] : callsOf(before.context)) {
    const { reservation, needs = [] } = call;
    if (!reservation || fateOf(call, reservation.id, before.state)) continue;
    const now = callsOf(context).find(({ id }) => id === call.id);
    const fate = fateOf(now, reservation.id, after.state);
    if (fate) closings.push(...closingsOf(needs, reservation.id, fate, context));
  }
  for (const [at, { callId, result }] of context.ruledOut?.entries() ?? []) {
    if (result !== undefined && before.context.ruledOut?.[at]?.result === undefined)
      closings.push(...closingsAfterAll(context, callId));
  }
  return closings;
}

/** An operator can free the name of a write that was still unknown when its run ended. Its share of a cap they can't. */
function nameInDoubt(context: RunContext, callId: string): { id: string; needs: Need[] } | undefined {
  const { status, reservation, needs = [] } = callsOf(context).find(({ id }) => id === callId) ?? {};
  if (status !== "unknown" || !reservation) return undefined;
  return { id: reservation.id, needs: needs.filter(({ kind }) => kind === "once") };
}

/** A write that an operator had given up on has happened after all, so it takes back what was freed. */
export function closingsAfterAll(context: RunContext, callId: string): Closing[] {
  const freed = context.ruledOut?.find((ruling) => ruling.callId === callId)?.freed ?? nameInDoubt(context, callId);
  return freed ? closingsOf(freed.needs, `${freed.id}.late`, "succeeded", context) : [];
}
