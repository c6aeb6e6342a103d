import { shortHash } from "../../base/digest.ts";
import { stringify } from "../../base/json.ts";
import {
  accountOf,
  type ConfigScope,
  type Configuration,
  configure,
  modelAt,
  promptHashOf,
} from "../../execution/configuration.ts";
import type { Execution } from "../../execution/execution.ts";
import { nameOf } from "../../execution/output-limit.ts";
import type { BuiltRequest } from "./request.ts";

/**
 * Tells apart the keys behind the routes of one run, in a way that every process agrees on. A model object holds its
 * key out of sight. So unless `resolve` names the key, it is known by the first route that had this very object, and
 * two objects count as two keys. An object that `resolve` makes anew each time says nothing, and is the tenant's key.
 */
async function keyOf({ context }: Execution, scope: ConfigScope, configuration: Configuration): Promise<unknown> {
  const { triedRoutes, route } = context;
  const named = (given: Configuration): unknown => [accountOf(scope, given), given.overrides.byok === true];
  if (!triedRoutes || !route || configuration.overrides.credential !== undefined) return named(configuration);

  const model = modelAt(scope, configuration);
  for (const name of [...triedRoutes, route.name]) {
    const there = { ...scope, route: scope.stage.routes.find((each) => each.name === name), withDynamicTools: false };
    try {
      const other = await configure(there);
      if (modelAt(there, other) === model) return name === triedRoutes[0] ? named(other) : name;
    } catch {
      // A route that can't be resolved may be why the run left it. It has no model to compare.
    }
  }
  return named(configuration);
}

/**
 * The same for two requests that say the same thing to the same model, whichever route they take. Refs stand for their
 * content, so this needn't read the whole conversation again.
 */
export async function identify(
  execution: Execution,
  scope: ConfigScope,
  configuration: Configuration,
  { model, request }: BuiltRequest,
): Promise<string> {
  const { run, prompt, answers, callCount, feedback, consulting, candidate, steers, spent } = execution.context;
  const recipient = [nameOf(model), consulting === undefined && (await keyOf(execution, scope, configuration))];
  const { maxOutputTokens, temperature, topP, seed, stopSequences, providerOptions, tools } = request;
  const settings = [
    maxOutputTokens,
    temperature,
    topP,
    seed,
    stopSequences,
    providerOptions && stringify(providerOptions),
  ];
  const head = [promptHashOf(configuration), settings, tools?.map(({ name }) => name)];
  const body = [prompt, answers, callCount, feedback, consulting, consulting && candidate];
  if (steers || spent.compactions) body.push(steers?.length, spent.compactions);
  return shortHash(JSON.stringify([run.salt, recipient, head, body]));
}
