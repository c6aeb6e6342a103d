import type { Spent } from "../../run/budget.ts";
import type { CallOutcome, Fact } from "../../run/events.ts";
import type { Call, RunContext } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import type { Offer } from "./offer.ts";

// What can come from outside for a call: its token, or news of its child run.

const USAGE = { inputTokens: 0, outputTokens: 0, estimated: false, modelCalls: 0, toolCalls: 0, cost: 0 };
const STATUSES = ["succeeded", "failed"] as const;

/** When each of the pending calls is given up. */
export function completionDeadlines(context: RunContext): number[] {
  return callsOf(context).flatMap(({ status, expiresAtMs }) => (status === "pending" ? (expiresAtMs ?? []) : []));
}

export function completionOf(callId: string, status: CallOutcome["status"]): Fact<"call.completed"> {
  return { type: "call.completed", outcome: { callId, status, result: "completion" } };
}

function endOf(callId: string, status: CallOutcome["status"], spent: Spent = {}, writes?: string): Fact {
  return { ...completionOf(callId, status), tally: { spent, usage: USAGE, writes } };
}

const stale = (offer: Offer): Offer => ({ ...offer, void: "stale" });

/** The graph follows a child that spends nothing. What one does spend is put back by the search, in lending.ts. */
function fromChild({ id, tool, child }: Call): Offer[] {
  const { share, heardAt = 0 } = child ?? {};
  const moved = (says: string, version: number, isWaiting: boolean): Offer => ({
    says: `the child of ${tool} ${says}`,
    fact: { type: "child.moved", callId: id, version, isWaiting },
  });
  const ends = STATUSES.flatMap((status): Offer[] => {
    const says = `the child of ${tool} ${status === "succeeded" ? "is accepted" : "ends without being accepted"}`;
    return [
      { says, fact: endOf(id, status) },
      { says: `${says}, after a write`, fact: endOf(id, status, {}, "writes") },
    ];
  });
  return [
    ...ends,
    { says: `the child of ${tool} ends, with its whole share spent`, fact: endOf(id, "failed", share), isAside: true },
    { ...moved("waits", heardAt + 1, true), isAside: true },
    { ...moved("is at work", heardAt + 1, false), isAside: true },
    stale(moved("repeats an old report", heardAt, true)),
    stale({ says: `a token is used for the child of ${tool}`, fact: completionOf(id, "succeeded") }),
  ];
}

const WHEN: Partial<Record<Call["status"], string>> = {
  running: ", before its `run` has returned",
  pending: "",
  unknown: ", after it was given up",
};

function byToken({ id, tool, status, risk, expiresAtMs }: Call, { turn, nowMs }: RunContext): Offer[] {
  const when = WHEN[status];
  const says = `the token of ${tool} comes back`;
  if (when === undefined) return [stale({ says: `${says}, though it is ${status}`, fact: completionOf(id, "failed") })];
  const offers = STATUSES.flatMap((outcome): Offer[] => {
    const fact = completionOf(id, outcome);
    const offer = { says: `${says} with ${outcome === "succeeded" ? "an output" : "an error"}${when}`, fact };
    if (turn?.reply === undefined) return [offer];
    const repeated = { ...fact, outcome: { ...fact.outcome, repeat: true } };
    return [offer, { says: `${offer.says}, as before`, fact: repeated, onlyAfter: ["modelCalls", 2] }];
  });
  // For a write this is a completion of an unknown call, one step later.
  if (status === "pending" && risk === "read") {
    const atMs = Math.max(nowMs, expiresAtMs ?? 0);
    offers.push({ says: `${says} too late`, fact: completionOf(id, "succeeded"), atMs, void: "late" });
  }
  return [...offers, stale({ says: `a child reports for ${tool}`, fact: endOf(id, "succeeded") })];
}

export function completions(context: RunContext): Offer[] {
  return callsOf(context).flatMap((call) => {
    const { id, tool, status, child, deferral } = call;
    if (child && status === "pending") return fromChild(call);
    if (deferral) return byToken(call, context);
    if (status !== "running") return [];
    return [stale({ says: `a token comes for ${tool}, which has none`, fact: completionOf(id, "succeeded") })];
  });
}
