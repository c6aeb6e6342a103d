import type { Awaitable } from "../base/awaitable.ts";
import { sha256 } from "../base/digest.ts";
import type { LanguageModel } from "../base/model.ts";
import { ROUTER, SUMMARISER } from "../run/record.ts";
import type { Caller } from "../run/scope.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import { NEEDS_TRANSACTIONS } from "../tools/tool.ts";
import { allTools, inScope, type Overrides, overridesFor, type ResolveRequest } from "../workflow/config.ts";
import type { Definition, NamedRoute, Stage } from "../workflow/definition.ts";
import { formFor } from "./acceptance.ts";
import { recallTools } from "./compaction/recall.ts";
import { type Execution, type Services, stageOf } from "./execution.ts";
import { within } from "./user-code.ts";

/** What a turn resolves to. A live run and `resolvedConfig` both get it from `configure`, and nowhere else. */
export interface Configuration {
  overrides: Overrides;
  tools: RegisteredTool[];
  /** The system message of a request for an answer. */
  system: string;
}

export interface ConfigScope {
  definition: Definition;
  services: Services;
  signal: AbortSignal;
  caller: Caller;
  stage: Stage;
  route?: NamedRoute;
  purpose: ResolveRequest["purpose"];
  withDynamicTools: boolean;
  /** Pawl's own tools, for a stage that has any. */
  builtInTools?: () => Promise<RegisteredTool[]>;
}

const PURPOSES = new Map<string, ConfigScope["purpose"]>([
  [ROUTER, "router"],
  [SUMMARISER, "summary"],
]);

export function configScopeOf(execution: Execution, stage = stageOf(execution)): ConfigScope {
  const { context, definition, services, signal } = execution;
  const { run, consulting } = context;
  const route = stage.routes.find(({ name }) => name === context.route?.name);
  const purpose = consulting === undefined ? "answer" : (PURPOSES.get(consulting) ?? "judge");
  const caller = { tenant: run.tenant, actor: run.actor, roles: run.roles };
  const isCut = context.spent.compactions !== undefined || context.conversation?.isCut === true;
  const mayBeCut = !stage.list && (isCut || execution.thread !== undefined);
  const builtInTools = mayBeCut ? () => recallTools(execution) : undefined;
  return { definition, services, signal, caller, stage, route, purpose, withDynamicTools: true, builtInTools };
}

function toolsAt(scope: ConfigScope): Awaitable<RegisteredTool[]> {
  const { definition, caller, signal, stage, purpose, withDynamicTools } = scope;
  if (purpose !== "answer" || stage.tools?.length === 0) return [];
  if (!withDynamicTools || !definition.options.dynamicTools) return definition.staticTools();
  return within(scope, () => allTools(definition, { ...caller, signal }));
}

export async function configure(scope: ConfigScope): Promise<Configuration> {
  const { definition, services, caller, stage, route, purpose } = scope;
  const request = { tenant: caller.tenant, workflow: definition.id, stage: stage.name, route: route?.name, purpose };
  const overrides = services.resolve ? await within(scope, () => overridesFor(services.resolve, request)) : {};
  const tools = inScope(await toolsAt(scope), stage, overrides);
  const unserved = services.transactions ? undefined : tools.find(({ transactional }) => transactional);
  if (unserved) throw new Error(`The tool "${unserved.name}" ${NEEDS_TRANSACTIONS}`);
  if (tools.length > 0 && scope.builtInTools) tools.push(...(await scope.builtInTools()));
  const system = [route?.instructions, overrides.instructions, formFor(stage)?.instruction]
    .filter(Boolean)
    .join("\n\n");
  return { overrides, tools, system };
}

/** A tenant's model wins over all of the workflow's, so that its data never goes to a provider it didn't choose. */
export function modelAt(
  { definition, services, route }: ConfigScope,
  { overrides }: Configuration,
  own?: LanguageModel,
): LanguageModel {
  const model = overrides.model ?? own ?? route?.model ?? definition.options.model ?? services.model;
  if (!model) throw new Error("There is no model. Give the harness or the workflow one, or return one from `resolve`.");
  return model;
}

/** Names the key of a model that `resolve` gave. */
export function accountOf({ caller }: ConfigScope, { overrides }: Configuration): string | undefined {
  return overrides.model && (overrides.credential ?? `tenant:${caller.tenant ?? ""}`);
}

export function promptHashOf({ system }: Configuration): string {
  return sha256(system, "hex");
}
