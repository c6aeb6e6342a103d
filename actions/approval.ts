import { expiryOf } from "../run/approval.ts";
import type { Fact, RunEvent } from "../run/events.ts";
import type { OpenRequest, RunContext } from "../run/record.ts";
import { closeRequests, grantsOf, openRequest } from "./requests.ts";
import type { Update } from "./update.ts";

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

/** The approver knows of a request that it has itself answered. */
export function countVote({ requests }: RunContext, event: RunEvent<"approval.decided">): Update {
  const counted = (request: OpenRequest): OpenRequest => ({
    ...request,
    votes: [...(request.votes ?? []), event.signature ?? ""],
    announced: request.announced || event.effectId !== undefined,
  });
  return { requests: requests?.map((request) => (request.number === event.request ? counted(request) : request)) };
}

/** The votes so far were for another digest, so the new request has none. */
export function reviewCorrection(context: RunContext, event: Fact<"approval.decided">): Update {
  const kind = context.requests?.find(({ number }) => number === event.request)?.kind;
  const { terms } = event;
  if (!kind || !terms) return {};
  const closed = closeRequests(context, ({ number }) => number === event.request, "stale");
  const opened = openRequest({ ...context, ...closed }, terms, { kind });
  return { ...closed, ...opened, candidate: terms.subject, corrected: true };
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

/** What the run goes on with is what the reviewer saw or wrote: the request's own subject, and its own list of calls. */
export function acceptReviewed(context: RunContext, event: Fact<"approval.decided">): Update {
  const request = context.requests?.find(({ number }) => number === event.request);
  const plan = request?.plan === undefined ? undefined : { calls: request.plan, grants: grantsOf(request, event) };
  const corrected = context.corrected || event.value !== undefined || undefined;
  return { ...closeDecided(context, event), candidate: event.value ?? request?.subject, corrected, plan };
}
