import type { Workflow } from "../../workflow/definition.ts";
import { INVARIANTS } from "../invariants/index.ts";
import { approvalPolicies, ruleTable } from "./approval-tables.ts";
import { authoritativeState, budgetTable, diagram, stateCatalogue, transitionContract } from "./chart-tables.ts";
import { definitionTable } from "./definition-table.ts";
import { code, page, plain } from "./markdown.ts";
import {
  childTable,
  conversationPolicy,
  deferredTable,
  fallbackPolicy,
  guardrailTable,
  recoveryPolicies,
  routeTable,
  toolTable,
  validationMatrix,
} from "./policy-tables.ts";

/** A workflow's control-loop specification, in Markdown, from the definitions that its runs are decided by. */
export async function specOf({ definition }: Pick<Workflow, "definition">): Promise<string> {
  const { id, budget } = definition;
  const tools = await definition.staticTools();
  return page(
    `# Control-loop specification: ${plain(id)}`,
    "## Workflow definition",
    definitionTable(definition, tools),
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
    "## Rules across runs",
    ruleTable(tools),
    "## Tools",
    toolTable(definition, tools),
    "## Deferred tools",
    deferredTable(tools),
    "## Child runs",
    childTable(definition, tools),
    "## Compaction and steering",
    conversationPolicy(definition),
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
