import type { Call, Need } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import type { ToolClass } from "../world.ts";
import type { Offer, Offers } from "./offer.ts";
import { approvalBehind } from "./signatures.ts";

// What a call has to reserve, and what the ledger can say to that. Other runs share the ledger, so it may say anything.

const NAME: Need = { kind: "once", account: "its name", amount: 1, most: 1 };
const SHARE: Need = { kind: "cap", account: "its cap", amount: 2, most: 3, windowMs: 1 };

export function needsOf({ once, cap }: ToolClass, isAutomatic: boolean): Need[] | undefined {
  const needs = [...(once ? [NAME] : []), ...(cap && isAutomatic ? [SHARE] : [])];
  return needs.length > 0 ? needs : undefined;
}

/** Only a person who is asked about the call itself is told that its `once` has failed, and can approve it even so. */
export function mayRunNameless({ once }: ToolClass, { grant, reservation }: Call): boolean {
  if (!once || !grant || reservation) return false;
  const { by, viaPlan } = approvalBehind(grant);
  return by === "person" && !viaPlan;
}

export const reservation: Offers = (_, context) => {
  // The ledger answers also if a message has withdrawn the call meanwhile.
  const call = callsOf(context).find(
    ({ reservation, denial }) => reservation && !reservation.isHeld && (!denial || denial === "steered"),
  );
  const { tool = "the call", needs = [] } = call ?? {};
  const offers: Offer[] = [{ says: `${tool} gets what it needs`, fact: { type: "call.reserved", outcome: "held" } }];
  if (needs.some(({ kind }) => kind === "once"))
    offers.push({
      says: `another call has the name of ${tool}`,
      fact: { type: "call.reserved", outcome: "duplicate" },
    });
  if (needs.some(({ kind }) => kind === "cap"))
    offers.push(
      { says: `the cap of ${tool} is full`, fact: { type: "call.reserved", outcome: "over_cap" } },
      { says: `the cap of ${tool} can't be read`, fact: { type: "call.reserved", outcome: "cap_unavailable" } },
    );
  return offers;
};
