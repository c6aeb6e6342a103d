import type { Fact } from "../contract/events.ts";
import { untriedRoutes } from "../contract/needs.ts";
import { ROUTER, type RunContext } from "../contract/record.ts";

type Assessed = Fact<"routes.assessed">;

export function hasNoRoute(context: RunContext, event: Assessed): boolean {
  return untriedRoutes(context, event).length === 0;
}

/** Meaning matters only where a router is declared and the facts leave more than one route. */
export function isRouteEvident(context: RunContext, event: Assessed): boolean {
  return !event.hasRouter || untriedRoutes(context, event).length === 1;
}

/** A model or a requester picks among the eligible routes, and nowhere else. */
export function isProposalEligible(context: RunContext, event: Assessed): boolean {
  return event.proposed !== undefined && untriedRoutes(context, event).includes(event.proposed);
}

export function needsRouter({ opinions }: RunContext): boolean {
  return !opinions?.some((opinion) => opinion.of === ROUTER);
}

export function isSafeRouteEligible(context: RunContext, event: Assessed): boolean {
  return event.safe !== undefined && untriedRoutes(context, event).includes(event.safe);
}

export function isConsultingRouter({ consulting }: RunContext): boolean {
  return consulting === ROUTER;
}

/** An answer that names its question can't be taken for the answer to a later one. */
export function isAnswerCurrent({ spent }: RunContext, { number }: Fact<"clarification.answered">): boolean {
  return number === undefined || number === spent.clarifications;
}
