import { expiryOf } from "../run/approval.ts";
import type { Fact } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";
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
