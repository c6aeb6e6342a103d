import { lazy } from "../base/lazy.ts";
import { optionsOf, refuse, validate } from "../base/options.ts";
import { z } from "zod";
import { type Budget, DEFAULT_BUDGET, SHARED_LINES, type Spent, tighten } from "../run/budget.ts";
import { budgetSchema } from "../run/options.ts";
import type { Child, Ref } from "../run/record.ts";
import { withoutGaps } from "../base/json.ts";
import { type ChildTool, type ChildWorkflow, childOf } from "../tools/tool.ts";
import type { Definition, Workflow } from "./definition.ts";

export interface ChildOptions {
  /** What the parent's model is told of it. Default: the workflow's own `description`. */
  description?: string;
  /** The most that each run of it gets. Default: an even share of what its parent has left. */
  budget?: Partial<Budget>;
}

const optionsSchema = lazy(() =>
  optionsOf<ChildOptions>({ description: z.string("must be a string.").optional(), budget: budgetSchema().optional() }),
);

/** Lets a model start a run of another workflow, and wait for its value. That run spends from its parent's budget. */
export function asTool<In, T, D, Call>(
  workflow: Workflow<In, T, D, Call>,
  options: ChildOptions = {},
): ChildTool<In, T, Call> {
  if (!workflow?.definition) refuse("asTool needs what workflow() made.");
  validate(optionsSchema(), options, `The call to asTool for "${workflow.id}" is not valid.`);
  const { input, description: own } = workflow.definition.options;
  const { description = own, budget } = options;
  return Object.freeze({
    description,
    input: input as ChildTool<In>["input"],
    risk: "read",
    child: { workflow, budget },
  });
}

/** The workflows that a run of this one may start itself. */
export function childrenOf({ options: { tools = {}, fallback } }: Pick<Definition, "options">): Workflow[] {
  const called = Object.values(tools).flatMap((source) => childOf(source)?.workflow ?? []);
  return [...called, ...(fallback && fallback.workflow ? [fallback.workflow] : [])] as Workflow[];
}

/** These workflows and all their descendants, each once. */
export function withDescendants(workflows: readonly Workflow[]): Workflow[] {
  const all = new Set(workflows);
  for (const { definition } of all) for (const child of childrenOf(definition)) all.add(child);
  return [...all];
}

/** A child's limits before its share. What is asked for it replaces a default, but raises no limit that it has declared. */
export function childLimits({ options }: ChildWorkflow["definition"], asked: Spent = {}): Budget {
  const declared = withoutGaps(options.budget ?? {});
  return tighten({ ...DEFAULT_BUDGET, ...declared, ...asked }, declared);
}

/** What a call keeps of the child that it is to start. */
export function childFor({ workflow, budget }: ChildTool["child"], input: Ref): Child {
  const asked = budget && withoutGaps(budget);
  const limits = childLimits(workflow.definition, asked);
  const most = withoutGaps(Object.fromEntries(SHARED_LINES.map((line) => [line, limits[line]])));
  return { workflow: workflow.id, version: workflow.version, input, budget: asked, most };
}
