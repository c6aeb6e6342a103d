import type { Awaitable } from "../base/awaitable.ts";
import type { JsonSchema } from "../base/json.ts";
import type { Schema } from "../base/schemas/schema.ts";
import type { Budget } from "../run/budget.ts";
import type { Disposition } from "../run/checks.ts";
import type { Policy } from "../run/record.ts";
import type { ToolCall } from "../run/result.ts";
import type { ApprovalOptions, Scope } from "../run/scope.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import type { Check } from "./checks.ts";
import type { OrAnyCall, PlannedCall } from "./inference.ts";
import type { LooseOptions, Route, Router, Task } from "./options.ts";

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
  /** The stage's own, for its router, which is asked before there is a route. */
  defaults?: Pick<Route, "model" | "settings">;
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
  fallback?: Acceptance;
  budget: Budget;
  policy: Policy;
  staticTools(): Promise<RegisteredTool[]>;
}

/** `In` is what a run takes, `T` its accepted value, `D` its degraded one, and `Call` the calls that it may make. */
export interface Workflow<In = never, T = unknown, D = unknown, Call = ToolCall> {
  readonly id: string;
  readonly version: number;
  readonly definition: Definition;
  /** Carries the types. It is never set. */
  readonly types?: (input: In) => { value: T; partial: D; call: Call };
}

/** The calls of a workflow, or of a union of workflows, as `Receipt` and `ApprovalRequest` take them. */
export type CallsOf<W> = OrAnyCall<W extends Workflow<never, unknown, unknown, infer Call> ? Call : never>;

export const DEFAULT_ROUTE = "default";
