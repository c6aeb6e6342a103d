import type { Awaitable } from "../contract/awaitable.ts";
import type { Budget } from "../contract/budget.ts";
import type { Disposition } from "../contract/checks.ts";
import type { JsonSchema } from "../contract/json.ts";
import type { Policy } from "../contract/record.ts";
import type { Schema } from "../contract/schema.ts";
import type { ApprovalOptions, Scope } from "../contract/scope.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import type { Check } from "./checks.ts";
import type { Fallback, LooseOptions, PlannedCall, Route, Router, Task } from "./options.ts";

// A workflow as the actors read it: every default settled, and every workflow a list of stages.

export type SettledCheck = Check & { onFail: Disposition };

/** What a candidate has to meet. */
export interface Acceptance {
  output?: Schema;
  jsonSchema?: JsonSchema;
  /** In the order in which they run. */
  checks: SettledCheck[];
  approval?: ApprovalOptions;
  /** Changes when an approval given under the old rules should no longer count. */
  identity: string;
}

export interface NamedRoute extends Route {
  name: string;
}

export interface Stage extends Acceptance {
  name: string;
  routes: NamedRoute[];
  router?: Router;
  safeRoute?: string;
  /** Left out: all of the workflow's, dynamic ones included. */
  tools?: readonly string[];
  toolChoice?: Task<unknown, unknown, unknown, unknown>["toolChoice"];
  /** Makes it a calls stage. */
  list?: (previous: unknown, scope: Scope) => Awaitable<readonly PlannedCall[]>;
}

export interface Definition {
  id: string;
  version: number;
  options: LooseOptions;
  stages: [Stage, ...Stage[]];
  fallback?: Acceptance & Pick<Fallback<unknown, unknown, unknown>, "run">;
  budget: Budget;
  policy: Policy;
  staticTools(): Promise<RegisteredTool[]>;
}

/** `In` is what a run takes, `T` its accepted value and `D` its degraded one. */
export interface Workflow<In = never, T = unknown, D = unknown> {
  readonly id: string;
  readonly version: number;
  readonly definition: Definition;
  /** Carries the types. It is never set. */
  readonly types?: (input: In) => { value: T; partial: D };
}

export const DEFAULT_ROUTE = "default";
