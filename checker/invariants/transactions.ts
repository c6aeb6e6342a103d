import type { Call } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import { isTransactionalCall, type Transition } from "../transition.ts";
import { callIn, type Invariant, leftOf } from "./invariant.ts";

/** The one case in which nobody learns what became of a transaction. */
function losesLastLook(transition: Transition, was: Call | undefined): boolean {
  const isLost = transition.event.type === "worker.lost" && was?.isClosing === true;
  return isLost && leftOf(transition, "takeovers", "before") === 0;
}

export const transactionsSettleThemselves: Invariant = (transition) => {
  const { before, after, started, closing } = transition;
  const stray = closing.find((call) => !isTransactionalCall(transition, call));
  if (stray) return `${stray.tool} has no receipt in the store, and is looked for there.`;
  for (const call of callsOf(after.context)) {
    if (!call.dispatches || !isTransactionalCall(transition, call)) continue;
    const was = callIn(before, call.id);
    if (started.includes(call) && call.isClosing) return `A repeat of ${call.tool} is paid for, and will not be made.`;
    if (call.status !== "unknown") continue;
    if (after.state === "awaitingReconciliation") return `${call.tool} is transactional, and waits for an operator.`;
    if (was?.status !== "unknown" && !losesLastLook(transition, was))
      return `${call.tool} is left unknown, though the store could say whether it happened.`;
  }
  return undefined;
};
