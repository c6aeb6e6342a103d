import { expiryOf } from "../contract/approval.ts";
import { spend } from "../contract/budget.ts";
import type { Fact } from "../contract/events.ts";
import type { Grant, OpenRequest, RunContext, Terms } from "../contract/record.ts";
import type { Update } from "./update.ts";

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
    expiresAtMs: expiryOf(request),
  }));
}

export function requestReview(context: RunContext, { terms }: Fact<"candidate.checked">): Update {
  return terms ? openRequest(context, terms, { kind: context.fallback ? "fallback" : "candidate" }) : {};
}

/** Taking the waivable candidate out of its place is what makes the waiver happen once. */
export function requestWaiver(context: RunContext): Update {
  const { waivable, policy } = context;
  if (!waivable || !policy.waiver) return {};
  return {
    ...openRequest(context, waivable.terms, { kind: "waiver" }),
    waivable: undefined,
    candidate: waivable.terms.subject,
    degraded: {
      label: "waived",
      preserves: ["schema", "hard checks"],
      lost: waivable.codes,
      notice: policy.waiver.notice,
    },
  };
}

export function markAnnounced({ requests }: RunContext, event: Fact<"approver.notified">): Update {
  return {
    requests: requests?.map((request) =>
      request.number === event.request ? { ...request, announced: true } : request,
    ),
  };
}

export function closeDecided(context: RunContext, event: { request: number }): Update {
  return closeRequests(context, ({ number }) => number === event.request);
}

/** An approval that asks for a revision is one that was invalidated. */
export function closeForRevision(context: RunContext, event: Fact<"approval.decided">): Update {
  return closeRequests(
    context,
    ({ number }) => number === event.request,
    event.decision === "approve" ? "stale" : undefined,
  );
}

export function closeExpired(context: RunContext): Update {
  return closeRequests(context, (request) => expiryOf(request) <= context.nowMs, "expired");
}

/** What the run goes on with is what the reviewer saw: the request's own subject, and its own list of calls. */
export function acceptReviewed(context: RunContext, event: Fact<"approval.decided">): Update {
  const request = context.requests?.find(({ number }) => number === event.request);
  const plan = request?.plan === undefined ? undefined : { calls: request.plan, grants: grantsOf(request, event) };
  return { ...closeDecided(context, event), candidate: request?.subject, plan };
}
