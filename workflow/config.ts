import type { Awaitable } from "../base/awaitable.ts";
import { lazy } from "../base/lazy.ts";
import type { LanguageModel, ModelSettings } from "../base/model.ts";
import { anything, flag, list, optionsOf, plainObject, refuse, validate } from "../base/options.ts";
import type { Budget } from "../run/budget.ts";
import { budgetSchema } from "../run/options.ts";
import type { Caller } from "../run/scope.ts";
import { declaredPolicy, type RegisteredTool, registerAll } from "../tools/registry.ts";
import type { AnyTool } from "../tools/tool.ts";
import type { Definition, Stage, Workflow } from "./definition.ts";
import { modelSchema, settingsSchema } from "./fields.ts";

export interface ResolveRequest {
  tenant?: string;
  workflow: string;
  stage: string;
  route?: string;
  purpose: "answer" | "router" | "judge" | "summary";
}

/** A tenant's settings for one workflow. They can narrow tools and budgets, and never widen them. */
export interface Overrides {
  /** It takes the place of every model that the workflow names. */
  model?: LanguageModel;
  /** The model runs on the tenant's own key, so it is not metered. */
  byok?: boolean;
  /** Names the key, for the circuit breaker. Default: the tenant. */
  credential?: string;
  /** Added after the workflow's own. */
  instructions?: string;
  settings?: ModelSettings;
  /** Only these tools. */
  tools?: readonly string[];
  /** Only tools of these domains. A tool without a domain is in none. */
  domains?: readonly string[];
  budget?: Partial<Budget>;
}

export type Resolve = (request: ResolveRequest) => Awaitable<Overrides | undefined>;

const overridesSchema = lazy(() =>
  optionsOf<Overrides>({
    model: modelSchema(),
    byok: flag(),
    credential: anything(),
    instructions: anything(),
    settings: settingsSchema(),
    tools: list().nullish(),
    domains: list().nullish(),
    budget: budgetSchema().nullish(),
  }).refine(
    ({ byok, model }) => !byok || model,
    "has `byok` but no `model`, and a tenant never falls back to the platform's key.",
  ),
);

const dynamicToolsSchema = lazy(() => plainObject("{ name: { input, run } }"));

export async function overridesFor(resolve: Resolve | undefined, request: ResolveRequest): Promise<Overrides> {
  const overrides = await resolve?.(request);
  if (!overrides) return {};
  validate(overridesSchema(), overrides, "What `resolve` returns is not valid.");
  return overrides;
}

export function inScope(tools: readonly RegisteredTool[], stage: Stage, overrides: Overrides): RegisteredTool[] {
  const allows = (names: readonly string[] | undefined, name: string | undefined): boolean =>
    names === undefined || (name !== undefined && names.includes(name));
  return tools.filter(
    ({ name, domain }) =>
      allows(stage.tools, name) && allows(overrides.tools, name) && allows(overrides.domains, domain),
  );
}

type Asker = Caller & { signal: AbortSignal };

/** A tool that is declared in the workflow keeps its name, whatever turns up at run time. */
async function dynamicSources({ options }: Definition, asker: Asker): Promise<Record<string, AnyTool>> {
  const given = (await options.dynamicTools?.(asker)) ?? {};
  validate(dynamicToolsSchema(), given, "What `dynamicTools` returns is not valid.");
  const found = Object.entries(given);
  return Object.fromEntries(found.filter(([name]) => !Object.hasOwn(options.tools ?? {}, name))) as Record<
    string,
    AnyTool
  >;
}

export async function allTools(definition: Definition, asker: Asker): Promise<RegisteredTool[]> {
  const declared = await definition.staticTools();
  const { dynamicTools, risks = {} } = definition.options;
  if (!dynamicTools) return declared;
  const tools = [...declared, ...(await registerAll(await dynamicSources(definition, asker), risks, true))];
  if (new Set(tools.map(({ alias }) => alias)).size < tools.length)
    refuse("Two tools would reach the model under one name. Rename one.");
  return tools;
}

/** The completeness check: the tools that this caller could be offered, and for which nobody has declared a risk. */
export async function unclassifiedTools({ definition }: Workflow, caller: Caller = {}): Promise<string[]> {
  const { tools = {}, risks = {} } = definition.options;
  const offered = {
    ...tools,
    ...(await dynamicSources(definition, { ...caller, signal: new AbortController().signal })),
  };
  return Object.entries(offered).flatMap(([name, source]) => (declaredPolicy(name, source, risks).risk ? [] : [name]));
}
