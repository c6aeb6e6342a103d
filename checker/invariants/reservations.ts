import type { Call, Closing, Need } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import { isByRule } from "../offers/signatures.ts";
import type { Transition } from "../transition.ts";
import { callIn, type Invariant } from "./invariant.ts";

const isOpen = ({ reservation, status }: Call): boolean =>
  reservation !== undefined && status !== "succeeded" && status !== "failed" && status !== "denied";

const accountsOf = (needs: Need[] = []): string => needs.map(({ account }) => account).join();

/** What the ledger's answer must make of the call that asked. */
function answerIsHeeded({ event, before, after, memory }: Transition): string | false {
  if (event.type !== "call.reserved") return false;
  const was = callsOf(before.context).find(isOpen);
  // A message has withdrawn the call, and that has closed its reservation.
  if (!was && memory.isSteered) return false;
  const call = callIn(after, was?.id);
  if (event.outcome === "held") return !call?.reservation?.isHeld && `${was?.tool} has its reservation, and loses it.`;
  if (event.outcome === "duplicate")
    return call?.denial !== "duplicate_call" && `Another call has the name of ${was?.tool}, which is ${call?.status}.`;
  const isReferred = call?.status === "proposed" && call.referral === event.outcome && !call.grant;
  return !isReferred && `${was?.tool} is not known to fit under its cap, and does not go to a person.`;
}

export const reservationsComeFirst: Invariant = (transition) => {
  const { event, before, after, started } = transition;
  if (before.context.turn === after.context.turn) return answerIsHeeded(transition);
  for (const call of callsOf(after.context)) {
    const { id, tool, reservation } = call;
    const was = callIn(before, id);
    const verdict = event.type === "calls.screened" ? event.verdicts.find(({ callId }) => callId === id) : undefined;
    const needs = verdict && !verdict.denial ? verdict.needs : undefined;
    if (started.includes(call) && (needs || was?.reservation || isByRule(call)) && !was?.reservation?.isHeld)
      return `${tool} starts without its reservation.`;
    if (!reservation) continue;

    const isNew = reservation.id !== was?.reservation?.id;
    if (accountsOf(call.needs) !== accountsOf(isNew ? needs : was?.needs))
      return `The reservation of ${tool} is not for what its rules need.`;
    if (isNew && before.unsettled?.some((closed) => "id" in closed && closed.id === reservation.id))
      return `${tool} names a reservation that has been closed.`;
    const isTaken = event.type === "call.reserved" && event.outcome === "held" && !isNew;
    if (reservation.isHeld && !was?.reservation?.isHeld && !isTaken)
      return `The reservation of ${tool} counts as held, and the ledger has not said so.`;
    if (call.status === "asked") return `${tool} keeps others waiting while a person decides.`;
  }
  const isAsking = callsOf(after.context).some((call) => isOpen(call) && !call.reservation?.isHeld);
  if (isAsking && after.effect?.actor !== "reservation") return "A reservation is named, and nothing will take it.";
  return answerIsHeeded(transition);
};

function fateOf({ after }: Transition, was: Call): Closing["fate"] | undefined {
  const call = callIn(after, was.id);
  if (call?.status === "succeeded") return "succeeded";
  // Another invariant holds that a write counts as failed only if it surely did nothing.
  if (call?.status === "failed") return "free";
  const isKept = call !== undefined && isOpen(call) && call.reservation?.id === was.reservation?.id;
  if (isKept && !isTerminal(after.state)) return undefined;
  return was.dispatches ? "unknown" : "free";
}

const closingsOf = (needs: Omit<Need, "kind" | "most">[] = [], fate: string, id?: string): string[] =>
  needs.map(({ account, amount, windowMs }) => `${amount} of ${account} as ${fate}, for ${windowMs} ms, under ${id}`);

export const reservationsFollowTheirCalls: Invariant = (transition) => {
  const { event, offer, before, after } = transition;
  const open = callsOf(before.context).filter(isOpen);
  if (open.length === 0 && before.unsettled === after.unsettled && !offer.freed) return undefined;
  const [earlier = [], all = []] = [before.unsettled, after.unsettled];
  if (earlier.some((closing, at) => all[at] !== closing)) return "The ledger will never be told of an earlier closing.";

  const due = open.flatMap((was) => {
    const fate = fateOf(transition, was);
    return fate ? closingsOf(was.needs, fate, was.reservation?.id) : [];
  });
  const added = all.slice(earlier.length).filter((closing) => "account" in closing);
  // The old id has been closed as free, so the write that has happened after all needs another.
  const retaken = added.find(({ id }) => id !== offer.freed?.id);
  if (offer.freed) due.push(...closingsOf(offer.freed.needs, "succeeded", retaken?.id));
  const made = added.flatMap((closing) => closingsOf([closing], closing.fate, closing.id));
  if (made.join() !== due.join())
    return `It closes ${made.join("; ") || "no reservation"}, and should close ${due.join("; ") || "none"}.`;
  if (added.some(({ atMs }) => atMs !== after.context.nowMs)) return "A cap's window starts at the wrong time.";

  if (event.type !== "call.reconciled" || event.happened) return undefined;
  const freed = after.context.ruledOut?.findLast(({ callId }) => callId === event.callId)?.freed;
  const isKept = accountsOf(freed?.needs) === accountsOf(open.find(({ id }) => id === event.callId)?.needs);
  return !isKept && "What the operator's ruling frees is not kept, so no receipt could take it back.";
};
