import { identityOf } from "../contract/digest.ts";
import type { Fact, ProposedCall } from "../contract/events.ts";
import { flagMistake, unknownKey } from "../contract/options.ts";
import type { RunContext } from "../contract/record.ts";
import type { Scope } from "../contract/scope.ts";
import type { ContextPackage } from "../workflow/options.ts";
import { type Actor, type Job, stageOf } from "./job.ts";
import { plannedCalls } from "./plan.ts";
import { reasonOf, scopeOf } from "./reading.ts";
import { archiveTurn } from "./transcript.ts";
import { keepError, within } from "./user-code.ts";

const LONGEST_PACKAGE_ID = 200;

type Loaded = { package: RunContext["package"] } | Fact<"preparation.failed">;

/** One package serves the run until a re-prepare, a reroute or an answer gives cause for another. */
async function loadPackage(job: Job, scope: Scope): Promise<Loaded> {
  const { context, definition, payloads } = job;
  if (context.package || !definition.options.context) return { package: context.package };
  const reason = context.failure && (await reasonOf(job, context.failure));
  let loaded: ContextPackage<unknown> | undefined;
  try {
    loaded = await within(job, () => definition.options.context?.(scope.input, { ...scope, reason }));
  } catch (error) {
    return { type: "preparation.failed", code: "context_unavailable", detail: keepError(job, error) };
  }
  if (typeof loaded?.id !== "string" || loaded.id.length > LONGEST_PACKAGE_ID) {
    throw new Error(`\`context\` must return { id, data }, with an id of at most ${LONGEST_PACKAGE_ID} characters.`);
  }
  const { id, data, missing = [], complete = true } = loaded;
  const mistake =
    unknownKey("A context package", loaded, ["id", "data", "missing", "complete"]) ??
    flagMistake(loaded, ["complete"]) ??
    (Array.isArray(missing) ? undefined : "`missing` must be a list.");
  if (mistake) throw new Error(mistake);
  if (complete && missing.length === 0) return { package: { id, data: payloads.put(data) } };
  const detail = missing.length > 0 ? payloads.put(`Missing: ${missing.join(", ")}.`) : undefined;
  return {
    type: "preparation.failed",
    code: "context_incomplete",
    detail,
    fingerprint: identityOf([id, missing], context.run.salt),
  };
}

export const preparation: Actor = async (job) => {
  const { context, payloads } = job;
  const stage = stageOf(job);
  const route = stage.routes.find(({ name }) => name === context.route?.name);
  if (!route) throw new Error(`The route "${context.route?.name}" is no longer defined.`);
  if (route.owner !== undefined) return { type: "route.reserved", owner: route.owner };

  const scope = await scopeOf(job);
  const loaded = await loadPackage(job, scope);
  if ("type" in loaded) return loaded;
  if (loaded.package && !context.package) scope.context = await payloads.get(loaded.package.data);

  if (stage.list) {
    // A reviewed plan runs as it was shown, whatever deriving it again would give.
    const calls = context.plan
      ? await payloads.get<ProposedCall[]>(context.plan.calls)
      : await plannedCalls(job, stage, scope);
    return { type: "calls.proposed", calls, previous: archiveTurn(job), package: loaded.package };
  }
  const prompt = await within(job, () => route.prompt?.(scope.input, scope));
  if (typeof prompt !== "string" && !Array.isArray(prompt))
    throw new Error("`prompt` must return a string or a list of messages.");
  return { type: "prompt.ready", prompt: payloads.put(prompt), package: loaded.package };
};
