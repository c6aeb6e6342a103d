import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import { untriedRoutes } from "../run/needs.ts";
import type { RunContext } from "../run/record.ts";
import type { Update } from "./update.ts";

type Assessed = Fact<"routes.assessed">;

export function recordInput(_: RunContext, { input }: Fact<"request.admitted">): Update {
  return { input };
}

function takeRoute(context: RunContext, event: Assessed, name: string | undefined): Update {
  const routes = untriedRoutes(context, event);
  return { route: { name: name ?? routes[0] ?? "", alternatives: routes.length - 1 }, opinions: undefined };
}

export const takeFirstRoute = (context: RunContext, event: Assessed): Update => takeRoute(context, event, undefined);
export const takeProposedRoute = (context: RunContext, event: Assessed): Update =>
  takeRoute(context, event, event.proposed);
export const takeSafeRoute = (context: RunContext, event: Assessed): Update => takeRoute(context, event, event.safe);

export function recordPrompt(_: RunContext, event: Fact<"prompt.ready">): Update {
  return { prompt: event.prompt, told: event.told, package: event.package };
}

/** The failure that stopped the run is the question. */
export function askRequester(context: RunContext, event: Fact): Update {
  const options = event.type === "routes.assessed" ? untriedRoutes(context, event) : undefined;
  const question = { text: context.failure?.detail ?? "", options };
  return { question, spent: spend(context.spent, { clarifications: 1 }) };
}

export function recordAnswer(
  { answers = [], question }: RunContext,
  { answer }: Fact<"clarification.answered">,
): Update {
  return {
    answers: question ? [...answers, { question, answer }] : answers,
    question: undefined,
    attemptType: "clarify",
    package: undefined,
    opinions: undefined,
    feedback: undefined,
    failure: undefined,
  };
}

export function passStage({ outputs, candidate }: RunContext): Update {
  return {
    outputs: candidate === undefined ? outputs : [...outputs, candidate],
    failure: undefined,
    waivable: undefined,
  };
}

export function enterNextStage(): Update {
  return {
    attemptType: "first",
    route: undefined,
    triedRoutes: undefined,
    prompt: undefined,
    sent: undefined,
    opinions: undefined,
    reply: undefined,
    feedback: undefined,
    candidate: undefined,
    warned: undefined,
  };
}
