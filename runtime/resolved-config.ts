import { z } from "zod";
import { configure, modelAt, type Place, promptHashOf } from "../actors/configuration.ts";
import { errorText, NEVER } from "../actors/user-code.ts";
import { type Budget, tighten } from "../contract/budget.ts";
import { PawlError } from "../contract/errors.ts";
import { lazy } from "../contract/lazy.ts";
import type { Risk } from "../contract/record.ts";
import type { Workflow } from "../workflow/definition.ts";
import { assertAdmin, checked, nameSchema, type Viewer } from "./access.ts";
import type { Core } from "./core.ts";

export interface ConfigQuery {
  tenant?: string;
  /** Default: the first that a model serves. */
  stage?: string;
  route?: string;
}

export interface ResolvedConfig {
  workflow: string;
  version: number;
  stage: string;
  route: string;
  model: { provider: string; modelId: string };
  byok: boolean;
  metered: boolean;
  /** `alias` is the name that the model is given. */
  tools: { name: string; alias: string; risk: Risk; domain?: string; needsApproval: boolean }[];
  /** SHA-256, in hex, of the system message. */
  promptHash: string;
  budget: Budget;
  /** What a live turn may have that this answer does not cover. */
  caveats: { code: "dynamic_tools" | "curated_tools" | "other_routes" | "other_stages"; message: string }[];
}

const querySchema = lazy(() =>
  z.strictObject({
    tenant: nameSchema().optional(),
    stage: nameSchema().optional(),
    route: nameSchema().optional(),
  }),
);

function caveatsAt({ definition, stage }: Place): ResolvedConfig["caveats"] {
  const caveats = [
    definition.options.dynamicTools &&
      stage.tools?.length !== 0 && {
        code: "dynamic_tools",
        message: "Tools from `dynamicTools` are found on each turn, and are not listed.",
      },
    stage.tools && {
      code: "curated_tools",
      message: "This stage names its own tools. The workflow's others are not listed.",
    },
    stage.routes.length > 1 && {
      code: "other_routes",
      message: "The route depends on the input. Other routes may have another model and prompt.",
    },
    definition.stages.length > 1 && {
      code: "other_stages",
      message: "Other stages may have another model, prompt and tools.",
    },
  ];
  return caveats.filter(Boolean) as ResolvedConfig["caveats"];
}

/** What a turn would resolve to, by the code that a live turn runs. It calls no model, and holds no secret. */
export async function resolvedConfig(
  core: Core,
  viewer: Viewer,
  workflow: Workflow | string,
  given: ConfigQuery = {},
): Promise<ResolvedConfig> {
  assertAdmin(viewer, "read a resolved configuration");
  const query = checked(querySchema(), given, "The query");
  const definition = core.catalogue.require(workflow);
  const stage = definition.stages.find(({ name, list }) => !list && name === (query.stage ?? name));
  const route = stage?.routes.find(({ name, owner }) => !owner && name === (query.route ?? name));
  if (!stage || !route)
    throw new PawlError(
      "invalid_argument",
      `Workflow "${definition.id}" has no such ${stage ? "route" : "stage"} that a model serves.`,
    );

  const { services } = core;
  const caller = { tenant: viewer ? viewer.tenant : query.tenant };
  const place: Place = {
    definition,
    services,
    signal: NEVER,
    caller,
    stage,
    route,
    purpose: "answer",
    withDynamicTools: false,
  };
  try {
    const configuration = await configure(place);
    const { provider, modelId } = modelAt(place, configuration);
    const { byok = false, budget } = configuration.overrides;
    return {
      workflow: definition.id,
      version: definition.version,
      stage: stage.name,
      route: route.name,
      model: { provider, modelId },
      byok,
      metered: services.meter !== undefined && !byok,
      tools: configuration.tools.map(({ name, alias, risk, domain, gated }) => ({
        name,
        alias,
        risk,
        domain,
        needsApproval: gated,
      })),
      promptHash: promptHashOf(place, configuration),
      budget: { ...tighten(definition.budget, budget) },
      caveats: caveatsAt(place),
    };
  } catch (error) {
    throw new PawlError("config_unavailable", `The configuration could not be resolved: ${errorText(services, error)}`);
  }
}
