import { BY_RULE } from "../run/approval.ts";
import type { Fact } from "../run/events.ts";
import type { Call, RunContext } from "../run/record.ts";
import { reservationPrefixOf } from "../run/reservations.ts";
import { nextGatedCall, reservingCall } from "../run/turn.ts";
import { changeCalls, deny } from "./turn.ts";
import type { Update } from "./update.ts";

function changeOne(context: RunContext, which: Call | undefined, change: (call: Call) => Call): Update {
  return changeCalls(context, (call) => (call === which ? change(call) : call));
}

/** Each try has an id of its own, since one that was closed can never be taken again. */
export function nameReservation(context: RunContext): Update {
  return changeOne(context, nextGatedCall(context), (call) => ({
    ...call,
    reservation: { id: reservationPrefixOf(context.run, call) + context.version },
  }));
}

export function markReserved(context: RunContext): Update {
  return changeOne(context, reservingCall(context), (call) => ({
    ...call,
    reservation: call.reservation && { ...call.reservation, isHeld: true },
  }));
}

/** The call runs at once, so its grant needs no deadline but the run's own. */
export function grantByRule(context: RunContext): Update {
  const expiresAtMs = context.run.createdAtMs + context.limits.lifetimeMs;
  return changeOne(context, reservingCall(context), (call) => {
    const { tool, args = "", policy = "" } = call;
    return { ...call, status: "granted", grant: { tool, args, policy, request: BY_RULE, expiresAtMs } };
  });
}

export function denyDuplicate(context: RunContext, { detail }: Fact<"call.reserved">): Update {
  return changeOne(context, reservingCall(context), (call) => deny(call, "duplicate_call", detail));
}

/** Screening then works out whom to ask. No rule gets a second try at this call. */
export function referToPerson(context: RunContext, { outcome }: Fact<"call.reserved">): Update {
  const referral = outcome === "over_cap" ? outcome : "cap_unavailable";
  return changeOne(context, reservingCall(context), (call) => ({ ...call, status: "proposed", referral }));
}
