import { PawlError } from "../base/errors.ts";
import { migratesFrom } from "../execution/migrations.ts";
import type { Policy, RunContext } from "../run/record.ts";
import { withDescendants } from "../workflow/children.ts";
import type { Definition, Workflow } from "../workflow/definition.ts";
import { codeSchema } from "../workflow/fields.ts";

function haveSameStages({ stages: a }: Policy, { stages: b }: Policy): boolean {
  return a === b || (a.length === b.length && a.every((name, at) => name === b[at]));
}

/** The workflows that a harness can run, by id and version. */
export class Catalogue {
  /** Newest version first. `listed` are those that the harness was given, without the children that come with them. */
  readonly workflows: readonly Workflow[];
  readonly listed: readonly Workflow[];

  constructor(workflows: readonly Workflow[]) {
    this.workflows = withDescendants(workflows).sort((a, b) => b.version - a.version);
    this.listed = this.workflows.filter((workflow) => workflows.includes(workflow));
    const twice = this.workflows.find((workflow) => this.#find(workflow.id, workflow.version) !== workflow);
    if (twice)
      throw new PawlError(
        "invalid_definition",
        `Two workflows are "${twice.id}", version ${twice.version}. Give one another id or version.`,
      );
  }

  #find(id: string, version?: number): Workflow | undefined {
    return this.workflows.find((workflow) => workflow.id === id && workflow.version === (version ?? workflow.version));
  }

  find(id: string, version: number): Definition | undefined {
    return this.#find(id, version)?.definition;
  }

  /** An id stands for its newest version. */
  require(wanted: Workflow | string): Definition {
    const found =
      typeof wanted === "string" ? this.#find(wanted) : this.workflows.find((workflow) => workflow === wanted);
    if (found) return found.definition;
    const known = [...new Set(this.workflows.map(({ id }) => id))].join(", ") || "none";
    const id = typeof wanted === "string" ? wanted : wanted?.id;
    const name = codeSchema().safeParse(id).success ? `"${id}"` : "by that name";
    throw new PawlError(
      "unknown_workflow",
      `The workflow ${name} is not registered. Add it to the harness's \`workflows\` (now: ${known}).`,
    );
  }

  /** The run's own version. One whose stages were changed under the same number would resume at the wrong place. */
  of({ run, policy }: RunContext): Definition | undefined {
    const definition = this.find(run.workflow, run.workflowVersion);
    return definition && haveSameStages(definition.policy, policy) ? definition : undefined;
  }

  /** The newest version that a fork can go on under. The values of stages that have passed need one that knows them. */
  forForkOf(context: RunContext): Definition {
    const { run, policy, outputs } = context;
    const hasValues = outputs.length > 0 && policy.stages.length > 1;
    const fits = (definition: Definition): boolean => {
      const { id, version, policy: own } = definition;
      const knowsValues = version === run.workflowVersion || migratesFrom(definition, run.workflowVersion);
      return id === run.workflow && haveSameStages(own, policy) && (knowsValues || !hasValues);
    };
    const definition = this.workflows.map((workflow) => workflow.definition).find(fits);
    if (definition) return definition;
    throw new PawlError(
      "unknown_workflow",
      `A fork of run ${run.id} needs version ${run.workflowVersion} of "${run.workflow}", or a migration from it, with the stages that the run had. No fork was made.`,
    );
  }

  /** The newest version that declares a migration from the run's. */
  successorOf({ run, policy }: RunContext): Definition | undefined {
    const migrates = (each: Definition): boolean =>
      each.id === run.workflow && migratesFrom(each, run.workflowVersion) && haveSameStages(each.policy, policy);
    return this.workflows.map(({ definition }) => definition).find(migrates);
  }
}

export function parked({ run }: RunContext): PawlError {
  const needs = `Run ${run.id} needs version ${run.workflowVersion} of "${run.workflow}" with the stages that it began with`;
  return new PawlError(
    "unknown_workflow",
    `${needs}. Register that version, or a migration from it; the run is parked and whole.`,
  );
}
