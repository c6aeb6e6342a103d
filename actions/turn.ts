import type { CallOutcome, HandedOff } from "../run/events.ts";
import type { DenialCode } from "../run/reasons.ts";
import type { Call, Ref, RunContext } from "../run/record.ts";
import { callsOf, callsWith, isUnstarted, isWrite } from "../run/turn.ts";
import { closeRequests } from "./requests.ts";
import { inOrder, type Update } from "./update.ts";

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
      const isSkipped = isBroken && isUnstarted(call);
      isBroken ||= call.status === "denied" || call.status === "failed";
      return isSkipped ? deny(call, "earlier_call_failed") : call;
    });
  const asked = new Set(calls.filter((call) => call.status === "asked").map((call) => call.id));
  const closed = closeRequests(context, ({ callId }) => callId !== undefined && !asked.has(callId), "stale");
  return { turn: { ...context.turn, calls }, ...closed };
}

type News = (CallOutcome | HandedOff) & Pick<Call, "reconciled" | "completed" | "child">;

export function settleCalls(context: RunContext, outcomes: News[]): Update {
  const byCall = new Map(outcomes.map(({ callId, ...outcome }) => [callId, outcome]));
  return inOrder(
    context,
    (current) =>
      changeCalls(current, (call) =>
        byCall.has(call.id) ? { ...call, ...byCall.get(call.id), settledAtMs: current.nowMs } : call,
      ),
    (current) => (callsWith(current, "succeeded").some(isWrite) ? { wrote: true } : {}),
  );
}

/** A call that nobody waits for any longer. A write may yet take effect, and whether a read does changes nothing. */
export function giveUpOn(call: Call): Call {
  return { ...call, status: isWrite(call) ? "unknown" : "failed" };
}

/** For a message that has come since the model proposed these calls. */
export function withdrawCalls(context: RunContext): Update {
  return changeCalls(context, (call) => (isUnstarted(call) ? deny(call, "steered") : call));
}
