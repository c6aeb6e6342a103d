import { DEFAULT_BUDGET } from "../../run/budget.ts";
import { ADVANCES, DENIALS, FAILURES, IGNORED } from "../../run/reasons.ts";
import { authoritativeState, budgetTable, diagram, stateCatalogue, transitionContract } from "./chart-tables.ts";
import { code, page, table } from "./markdown.ts";

const meanings = (codes: Record<string, string>): string =>
  table(
    ["Code", "Meaning"],
    Object.entries(codes).map(([name, meaning]) => [code(name), meaning]),
  );

/** The text of docs/reference/chart.md. */
export function reference(): string {
  return page(
    "# Reference",
    "Generated from the chart and the list of reason codes by `npm run docs`. `pawl spec WORKFLOW` writes the same tables for one workflow, with its checks and policies.",
    "## Reason codes",
    "A failed check or guard gives its own code. These are Pawl's.",
    "### Why a run stopped or had to recover",
    meanings(FAILURES),
    "### Why a call or a candidate was denied",
    meanings(DENIALS),
    "### Why a run moved on",
    meanings(ADVANCES),
    "### Why an event was ignored",
    meanings(IGNORED),
    "## Default budget",
    "`cost` has no default, and needs prices.",
    budgetTable(DEFAULT_BUDGET),
    "## Authoritative state",
    authoritativeState(),
    "## States",
    stateCatalogue(),
    "## Edges",
    transitionContract(),
    "## Diagram",
    diagram(),
  );
}
