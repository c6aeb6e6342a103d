import { identityOf } from "../base/digest.ts";
import type { Message } from "../base/model.ts";
import { validate } from "../base/options.ts";
import { archiveTurn } from "../execution/calls/history.ts";
import { plannedCalls, resumedCalls } from "../execution/calls/plan.ts";
import { type Actor, type Execution, stageOf } from "../execution/execution.ts";
import { reasonOf, scopeOf } from "../execution/scope.ts";
import { storePrompt } from "../execution/thread/chat.ts";
import { keepError, within } from "../execution/user-code.ts";
import type { Fact, Packaged, ProposedCall } from "../run/events.ts";
import type { Scope } from "../run/scope.ts";
import type { ContextPackage } from "../workflow/options.ts";
import { contextPackageSchema } from "../workflow/schemas.ts";

const LONGEST_PACKAGE_ID = 200;

type Loaded = Packaged | Fact<"preparation.failed">;

/** One package serves the run until a re-prepare, a reroute or an answer gives cause for another. */
async function loadPackage(execution: Execution, scope: Scope): Promise<Loaded> {
  const { context, definition, payloads } = execution;
  if (context.package || !definition.options.context) return { package: context.package };
  const reason = context.failure && (await reasonOf(execution, context.failure));
  let loaded: ContextPackage<unknown> | undefined;
  try {
    loaded = await within(execution, () => definition.options.context?.(scope.input, { ...scope, reason }));
  } catch (error) {
    return { type: "preparation.failed", code: "context_unavailable", detail: keepError(execution, error) };
  }
  if (typeof loaded?.id !== "string" || loaded.id.length > LONGEST_PACKAGE_ID) {
    throw new Error(`\`context\` must return { id, data }, with an id of at most ${LONGEST_PACKAGE_ID} characters.`);
  }
  validate(contextPackageSchema(), loaded, "The context package is not valid.");
  const { id, data, missing = [], complete = true } = loaded;
  const provenance = loaded.provenance === undefined ? undefined : payloads.put(loaded.provenance);
  if (complete && missing.length === 0) return { package: { id, data: payloads.put(data) }, provenance };
  const detail = missing.length > 0 ? payloads.put(`Missing: ${missing.join(", ")}.`) : undefined;
  return {
    type: "preparation.failed",
    code: "context_incomplete",
    detail,
    packageId: id,
    provenance,
    fingerprint: identityOf([id, missing], context.run.salt),
  };
}

export const preparation: Actor = async (execution) => {
  const { context, payloads } = execution;
  const stage = stageOf(execution);
  const route = stage.routes.find(({ name }) => name === context.route?.name);
  if (!route) throw new Error(`The route "${context.route?.name}" is no longer defined.`);
  if (route.owner !== undefined) return { type: "route.reserved", owner: route.owner };

  const scope = await scopeOf(execution);
  const loaded = await loadPackage(execution, scope);
  if ("type" in loaded) return loaded;
  if (loaded.package && !context.package) scope.context = await payloads.get(loaded.package.data);

  if (stage.list) {
    const resumed = await resumedCalls(execution);
    if (resumed) return { type: "calls.proposed", ...resumed, ...loaded };
    // A reviewed plan runs as it was shown, whatever deriving it again would give.
    const calls = context.plan
      ? await payloads.get<ProposedCall[]>(context.plan.calls)
      : await plannedCalls(execution, stage, scope);
    return { type: "calls.proposed", calls, previous: archiveTurn(execution), ...loaded };
  }
  const prompt = await within(execution, () => route.prompt?.(scope.input, scope));
  if (typeof prompt !== "string" && !Array.isArray(prompt))
    throw new Error("`prompt` must return a string or a list of messages.");
  return { type: "prompt.ready", ...(await storePrompt(execution, prompt as string | Message[])), ...loaded };
};
