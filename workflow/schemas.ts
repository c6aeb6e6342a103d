import { z } from "zod";
import { lazy } from "../base/lazy.ts";
import { guardsOf } from "../base/named-guards.ts";
import {
  anything,
  callable,
  type Fields,
  flag,
  list,
  optionsOf,
  plainObject,
  sectionOf,
  tableOf,
  wholeNumber,
} from "../base/options.ts";
import { isSchema } from "../base/schemas/schema.ts";
import { approvalSchema, budgetSchema, durationSchema } from "../run/options.ts";
import { guardrailsSchema } from "../tools/guardrails.ts";
import { risksSchema } from "../tools/schemas.ts";
import type { Workflow } from "./definition.ts";
import { codeSchema, modelSchema, required, settingsSchema } from "./fields.ts";
import type { ContextPackage, LooseOptions, Route, Router, Task } from "./options.ts";

// What each part of a workflow must look like, taken alone. The rules that hold between the parts
// are where they are put together, in workflow.ts and stages.ts.

export const CHECKS_USAGE = "must be a function that returns a list: checks: (check) => […].";

const taskFields = lazy((): Fields<Task<unknown, unknown, unknown, unknown>> => {
  const instructions = z.string("must be a string. Put what varies in `prompt`.").nullish();
  const request = { instructions, prompt: anything(), model: modelSchema(), settings: settingsSchema() };
  const route = z.lazy(() =>
    optionsOf<Route>({ description: anything(), when: anything(), owner: anything(), ...request }),
  );
  return {
    output: z.custom(isSchema, "is not a schema. Pass a zod schema, or leave it out for text.").optional(),
    ...request,
    toolChoice: anything(),
    routes: tableOf(route, "{ billing: { when } }", codeSchema())
      .refine((routes) => Object.keys(routes).length > 0, "is empty. Declare a route, or leave it out.")
      .optional(),
    router: sectionOf<Router>({ model: modelSchema(), show: anything() }),
    safeRoute: anything(),
    checks: z.custom((checks) => typeof checks === "function", CHECKS_USAGE).optional(),
    approval: approvalSchema(),
  };
});

export function taskKeys(): (keyof ReturnType<typeof taskFields>)[] {
  return Object.keys(taskFields()) as never;
}

export const modelStageSchema = lazy(() => sectionOf({ ...taskFields(), tools: anything() }));
export const callsStageSchema = lazy(() => sectionOf({ checks: taskFields().checks, approval: approvalSchema() }));

function fallbackSchema(): z.ZodType {
  return sectionOf<NonNullable<LooseOptions["fallback"]>>({
    label: required("must name the fallback."),
    preserves: anything(),
    lost: list(),
    notice: required("must say what to tell the person who gets the result."),
    on: anything(),
    afterWrites: anything(),
    output: taskFields().output,
    checks: taskFields().checks,
    notApplicable: anything(),
    run: callable().optional(),
    workflow: z
      .custom((given) => (given as Workflow)?.definition, "is something that workflow() did not make.")
      .optional(),
    input: callable().optional(),
    budget: budgetSchema().optional(),
  });
}

export const workflowSchema = lazy(() => {
  const guards = guardsOf(codeSchema());
  const table = plainObject("{ name: … }").optional();
  const wait = sectionOf({ expiresInMs: durationSchema() });
  return optionsOf<LooseOptions>({
    id: codeSchema(),
    description: anything(),
    version: wholeNumber(1),
    migrations: table,
    input: z.custom(isSchema, "must be a schema, such as z.string()."),
    admission: guards,
    requires: guards,
    inputGuards: guards,
    context: callable().optional(),
    stages: callable().optional(),
    ...taskFields(),
    tools: table,
    dynamicTools: callable().optional(),
    risks: risksSchema(),
    guardrails: guardrailsSchema(),
    rerouteOn: anything(),
    fallback: fallbackSchema(),
    waiver: sectionOf({ covers: anything(), notice: anything() }),
    transfer: sectionOf({
      owner: required('must say who takes over, such as "support-desk".'),
      decision: anything(),
      dueInMs: durationSchema(),
    }),
    clarification: wait,
    reconciliation: wait,
    budget: budgetSchema().optional(),
    compaction: sectionOf({ atTokens: wholeNumber(1) }),
    stream: anything(),
  });
});

export const contextPackageSchema = lazy(() =>
  optionsOf<ContextPackage<unknown>>({
    id: anything(),
    data: anything(),
    provenance: anything(),
    missing: list().optional(),
    complete: flag(),
  }),
);
