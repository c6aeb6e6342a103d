import type { Fact } from "../run/events.ts";
import { untriedRoutes } from "../run/needs.ts";
import { ROUTER, type RunContext } from "../run/record.ts";

type Assessed = Fact<"routes.assessed">;
type Answered = Fact<"clarification.answered">;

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

/** Without its question's number, an answer that the run already has can't be told from a second delivery of it. */
export function isAnswerRepeated({ answers = [] }: RunContext, { answer, number }: Answered): boolean {
  return answers.some((earlier, at) => earlier.answer === answer && (number === undefined || number === at + 1));
}

/** The answer to one question is never taken for the answer to a later one. */
export function isAnswerCurrent(context: RunContext, event: Answered): boolean {
  return event.number === undefined ? !isAnswerRepeated(context, event) : event.number === context.spent.clarifications;
}
