import type { DenialCode } from "../run/reasons.ts";
import type { Call, Ref, RunContext } from "../run/record.ts";
import { callsOf, isSettled } from "../run/turn.ts";
import { closeRequests } from "./requests.ts";
import type { Update } from "./update.ts";

export function deny(call: Call, denial: DenialCode, result?: Ref): Call {
  return { ...call, status: "denied", denial, result, terms: undefined };
}

/**
 * The one way to change calls, so that three rules hold whatever the change: after a gated call that did not succeed,
 * no later one runs; a call that waits no more has no open request; and one that starts over has no reservation.
 */
export function changeCalls(context: RunContext, change: (call: Call) => Call): Update {
  if (!context.turn) return {};
  let isBroken = false;
  const calls = callsOf(context)
    .map(change)
    .map((call) => {
      if (!call.gated) return call;
      if (call.status === "proposed" && call.reservation && !isBroken) return { ...call, reservation: undefined };
      const isSkipped = isBroken && !isSettled(call) && call.dispatches === undefined;
      isBroken ||= call.status === "denied" || call.status === "failed";
      return isSkipped ? deny(call, "earlier_call_failed") : call;
    });
  const asked = new Set(calls.filter((call) => call.status === "asked").map((call) => call.id));
  const closed = closeRequests(context, ({ callId }) => callId !== undefined && !asked.has(callId), "stale");
  return { turn: { ...context.turn, calls }, ...closed };
}
