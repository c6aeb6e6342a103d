import { type Actor, type Job, stageOf } from "./job.ts";
import { eligibleRoutes, listRoutes, routerPick } from "./opinions.ts";
import { scopeOf } from "./reading.ts";
import { firstObjection } from "./user-code.ts";

/** A requester who was offered routes may simply name one. Any other answer goes to the router. */
async function requesterPick({ context, payloads }: Job): Promise<string | undefined> {
  const last = context.answers?.at(-1);
  if (!last?.question.options) return undefined;
  const answer = (await payloads.get<string>(last.answer)).trim().toLowerCase();
  return last.question.options.find((name) => name.toLowerCase() === answer);
}

export const routing: Actor = async (job) => {
  const { context, definition, payloads } = job;
  const { routes, router, safeRoute } = stageOf(job);
  const requires = context.outputs.length === 0 ? definition.options.requires : undefined;
  if (!requires && !router && routes.every(({ when }) => !when)) {
    return { type: "routes.assessed", eligible: routes.map(({ name }) => name), hasRouter: false };
  }

  const scope = await scopeOf(job);
  const lack = requires && (await firstObjection(job, requires, "clarify", (guard) => guard(scope.input, scope)));
  if (lack?.status === "errored") return { type: "actor.faulted", detail: lack.refusal.detail };
  if (lack) return { type: "input.incomplete", ...lack.refusal };

  const eligible = await eligibleRoutes(job, scope);
  const untried = eligible.filter(({ name }) => !context.triedRoutes?.includes(name));
  return {
    type: "routes.assessed",
    eligible: eligible.map(({ name }) => name),
    hasRouter: router !== undefined,
    proposed: router && ((await routerPick(job)) ?? (await requesterPick(job))),
    safe: safeRoute,
    question: context.opinions && payloads.put(`Which of these do you need?\n${listRoutes(untried)}`),
  };
};
