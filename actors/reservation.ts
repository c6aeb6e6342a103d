import { PawlError } from "../base/errors.ts";
import { bookOf, holdersOfName, insisting } from "../execution/calls/once.ts";
import { describeHolder, isHeldBy, take } from "../execution/calls/reservations.ts";
import type { Actor, Execution } from "../execution/execution.ts";
import { ifWithin } from "../execution/user-code.ts";
import type { Fact } from "../run/events.ts";
import type { Call, Need } from "../run/record.ts";
import { reservingCall } from "../run/turn.ts";

type Refusal = Omit<Fact<"call.reserved">, "type">;

async function takeName(execution: Execution, call: Call, id: string, need: Need): Promise<Refusal | undefined> {
  const { context, payloads, services } = execution;
  const book = bookOf(execution);
  if (await insisting(execution, () => take(book, context.run, id, need, services.clock.now()))) return undefined;
  const [holder] = await holdersOfName(execution, need);
  if (holder && isHeldBy(holder, context.run, call))
    throw new PawlError(
      "store_unavailable",
      `An earlier reservation of run ${context.run.id} has not been freed yet. The run is unchanged, and will try again.`,
    );
  return { outcome: "duplicate", detail: payloads.put(describeHolder(holder)) };
}

/** A person can decide without the store's answer, so this one is not waited for. */
async function takeShare(execution: Execution, id: string, need: Need): Promise<Refusal | undefined> {
  const { context, services } = execution;
  const taking = (): Promise<boolean> => take(bookOf(execution), context.run, id, need, services.clock.now());
  const isHeld = await ifWithin(execution, taking, services.timeouts.codeMs);
  return isHeld ? undefined : { outcome: isHeld === false ? "over_cap" : "cap_unavailable" };
}

/** Takes what the next call needs, under the id that was just committed. Taking it again changes nothing. */
export const reservation: Actor = async (execution) => {
  const call = reservingCall(execution.context);
  const id = call?.reservation?.id ?? "";
  // The name comes first, so that a repeat takes nothing from the cap even for a moment.
  for (const need of call?.needs ?? []) {
    const taking = need.kind === "once" ? takeName(execution, call as Call, id, need) : takeShare(execution, id, need);
    const refusal = await taking;
    if (refusal) return { type: "call.reserved", ...refusal };
  }
  return { type: "call.reserved", outcome: "held" };
};
