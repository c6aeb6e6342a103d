import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { type ConfigScope, configure, modelAt, promptHashOf } from "../../execution/configuration.ts";
import { errorText, NEVER } from "../../execution/user-code.ts";
import { asDeclared, COMPUTED, DEFAULT_ROLE } from "../../run/approval.ts";
import { type Budget, tighten } from "../../run/budget.ts";
import type { Risk } from "../../run/record.ts";
import type { ToolApproval } from "../../run/scope.ts";
import type { Workflow } from "../../workflow/definition.ts";
import type { Environment } from "../environment.ts";
import { assertAdmin, checked, nameSchema, type Viewer } from "./access.ts";

export interface ConfigQuery {
  tenant?: string;
  /** Default: the first that a model serves. */
  stage?: string;
  route?: string;
}

/** A tool's gate. What a function works out for each call is given as "(computed)". */
export interface ResolvedApproval {
  role?: string;
  by?: "requester";
  quorum: number | typeof COMPUTED;
  /** A rule may approve a call without a person. */
  auto: boolean;
  cap?: { max: number; windowMs: number; per: "tenant" | typeof COMPUTED; amount: 1 | typeof COMPUTED };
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
  tools: {
    name: string;
    alias: string;
    risk: Risk;
    domain?: string;
    needsApproval: boolean;
    approval?: ResolvedApproval;
    once: boolean;
  }[];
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

function approvalOf({ role = DEFAULT_ROLE, by, quorum = 1, auto }: ToolApproval = {}): ResolvedApproval {
  const cap = auto?.cap;
  return {
    ...(by ? { by } : { role: asDeclared(role) }),
    quorum: asDeclared(quorum),
    auto: auto !== undefined,
    ...(cap && {
      cap: {
        max: cap.max,
        windowMs: cap.windowMs,
        per: cap.per ? COMPUTED : "tenant",
        amount: cap.amount ? COMPUTED : 1,
      },
    }),
  };
}

function caveatsAt({ definition, stage }: ConfigScope): ResolvedConfig["caveats"] {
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
  env: Environment,
  viewer: Viewer,
  workflow: Workflow | string,
  given: ConfigQuery = {},
): Promise<ResolvedConfig> {
  assertAdmin(viewer, "read a resolved configuration");
  const query = checked(querySchema(), given, "The query");
  const definition = env.catalogue.require(workflow);
  const stage = definition.stages.find(({ name, list }) => !list && name === (query.stage ?? name));
  const route = stage?.routes.find(({ name, owner }) => !owner && name === (query.route ?? name));
  if (!stage || !route)
    throw new PawlError(
      "invalid_argument",
      `Workflow "${definition.id}" has no such ${stage ? "route" : "stage"} that a model serves.`,
    );

  const { services } = env;
  const caller = { tenant: viewer ? viewer.tenant : query.tenant };
  const scope: ConfigScope = {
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
    const configuration = await configure(scope);
    const { provider, modelId } = modelAt(scope, configuration);
    const { byok = false, budget } = configuration.overrides;
    return {
      workflow: definition.id,
      version: definition.version,
      stage: stage.name,
      route: route.name,
      model: { provider, modelId },
      byok,
      metered: services.meter !== undefined && !byok,
      tools: configuration.tools.map(({ name, alias, risk, domain, gated, approval, once }) => ({
        name,
        alias,
        risk,
        domain,
        needsApproval: gated,
        ...(gated && { approval: approvalOf(approval) }),
        once: once !== undefined,
      })),
      promptHash: promptHashOf(configuration),
      budget: { ...tighten(definition.budget, budget) },
      caveats: caveatsAt(scope),
    };
  } catch (error) {
    throw new PawlError("config_unavailable", `The configuration could not be resolved: ${errorText(services, error)}`);
  }
}
