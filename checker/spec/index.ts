import { CHART_VERSION } from "../../contract/control-event.ts";
import { FORMAT } from "../../contract/record.ts";
import { TERMINAL_STATES } from "../../contract/states.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { INVARIANTS } from "../invariants/index.ts";
import { authoritativeState, budgetTable, diagram, stateCatalogue, transitionContract } from "./chart-tables.ts";
import { code, page, plain, table } from "./markdown.ts";
import {
  approvalPolicies,
  fallbackPolicy,
  guardrailTable,
  recoveryPolicies,
  routeTable,
  toolTable,
  validationMatrix,
} from "./policy-tables.ts";

/** A workflow's control-loop specification, in Markdown, from the definitions that its runs are decided by. */
export async function specOf({ definition }: Pick<Workflow, "definition">): Promise<string> {
  const { id, version, policy, options, budget } = definition;
  const tools = await definition.staticTools();
  const summary = [
    ["Purpose", plain(options.description ?? "")],
    ["Identity", `${code(id)}, version ${version}, policy ${code(policy.id)}`],
    ["Harness", `chart ${code(CHART_VERSION)}, stored format ${FORMAT}`],
    ["Trigger and request identity", "`run` or `start`; tenant, actor, workflow and key"],
    ["Authoritative state", "the run's record in the store; one commit wins from each version, and carries its events"],
    ["Context", options.context ? "a package whose id is recorded with each decision" : "none"],
    ["Owner on transfer", plain(policy.transfer?.owner ?? "")],
    ["Outcomes", code(...TERMINAL_STATES)],
  ];
  return page(
    `# Control-loop specification: ${plain(id)}`,
    table(["Workflow", " "], summary),
    "## Budget",
    budgetTable(budget),
    "## Stages and routes",
    routeTable(definition),
    "## Validation matrix",
    validationMatrix(definition),
    "## Recovery policies",
    recoveryPolicies(definition),
    "## Fallback policies",
    fallbackPolicy(definition),
    "## Approval policies",
    approvalPolicies(definition, tools),
    "## Tools",
    toolTable(definition, tools),
    "## Guardrails",
    guardrailTable(definition),
    "## Authoritative state",
    authoritativeState(),
    "## Harness-local checks",
    `\`pawl check ${id}\` holds every path of this workflow to ${code(...INVARIANTS)}.`,
    "## Diagram",
    diagram(),
    "## State catalogue",
    stateCatalogue(),
    "## Transition contract",
    transitionContract(),
  );
}
