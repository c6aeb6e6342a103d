import { expiryOf } from "../run/approval.ts";
import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import type { Grant, OpenRequest, RunContext, Terms } from "../run/record.ts";
import type { Update } from "./update.ts";

// How actions open and close approval requests, whether for a candidate or for a call.

type Subject = Pick<OpenRequest, "kind" | "callId" | "toolCallId">;

export function openRequest(
  { spent, requests = [], version, nowMs }: RunContext,
  terms: Terms,
  subject: Subject,
): Update {
  const number = (spent.approvals ?? 0) + 1;
  const request = { ...terms, ...subject, number, version, openedAtMs: nowMs, announced: false };
  return { requests: [...requests, request], spent: spend(spent, { approvals: 1 }) };
}

/** A request closes once. `how` is left out where it was decided. */
export function closeRequests(
  context: RunContext,
  which: (request: OpenRequest) => boolean,
  how?: "expired" | "stale",
): Update {
  const { requests = [], lapsed } = context;
  const closed = requests.filter(which);
  if (closed.length === 0) return {};
  const open = requests.filter((request) => !closed.includes(request));
  return {
    requests: open.length > 0 ? open : undefined,
    lapsed: how ? { ...lapsed, ...Object.fromEntries(closed.map(({ number }) => [number, how])) } : lapsed,
  };
}

export function grantsOf(request: OpenRequest, { signature }: Fact<"approval.decided">): Grant[] {
  return request.calls.map((call) => ({
    ...call,
    request: request.number,
    reviewer: signature,
    ...(request.votes && { votes: request.votes }),
    expiresAtMs: expiryOf(request),
  }));
}
