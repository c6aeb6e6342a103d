import { type Actor, type Execution, stageOf } from "../execution/execution.ts";
import { eligibleRoutes, listRoutes, routerPick } from "../execution/opinions.ts";
import { scopeOf } from "../execution/scope.ts";
import { askGuards } from "../execution/user-code.ts";

/** A requester who was offered routes may simply name one. Any other answer goes to the router. */
async function requesterPick({ context, payloads }: Execution): Promise<string | undefined> {
  const last = context.answers?.at(-1);
  if (!last?.question.options) return undefined;
  const answer = (await payloads.get<string>(last.answer)).trim().toLowerCase();
  return last.question.options.find((name) => name.toLowerCase() === answer);
}

export const routing: Actor = async (execution) => {
  const { context, definition, payloads } = execution;
  const { routes, router, safeRoute } = stageOf(execution);
  const requires = context.outputs.length === 0 ? definition.options.requires : undefined;
  if (!requires && !router && routes.every(({ when }) => !when)) {
    return { type: "routes.assessed", eligible: routes.map(({ name }) => name), hasRouter: false };
  }

  const scope = await scopeOf(execution);
  const { checks, objection } = await askGuards(execution, requires, "clarify", (guard) => guard(scope.input, scope));
  if (objection?.status === "errored") {
    const { detail, unanswered } = objection.refusal;
    return { type: "actor.faulted", detail, checks, unanswered };
  }
  if (objection) return { type: "input.incomplete", ...objection.refusal };

  const eligible = await eligibleRoutes(execution, scope);
  const untried = eligible.filter(({ name }) => !context.triedRoutes?.includes(name));
  return {
    type: "routes.assessed",
    eligible: eligible.map(({ name }) => name),
    hasRouter: router !== undefined,
    proposed: router && ((await routerPick(execution)) ?? (await requesterPick(execution))),
    safe: safeRoute,
    checks,
    question: context.opinions && payloads.put(`Which of these do you need?\n${listRoutes(untried)}`),
  };
};
