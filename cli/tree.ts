import type { RunTree } from "../runtime/family/tree.ts";
import { linesUsedIn, rowsOf, SHARED_NAMES, spendText } from "../visualizer/family.ts";
import { statusPart } from "./outcome.ts";
import { bold, dim, type Line, table } from "./output.ts";
import { type CostUnit, costText } from "./wording.ts";

/** A row for each run, with a mark on the one that is being explained. */
export function treeLines(tree: RunTree, runId: string, unit: CostUnit): Line[] {
  const runs = rowsOf(tree);
  const lines = linesUsedIn(runs);
  const titles = ["workflow", "status", ...lines.map((line) => SHARED_NAMES[line]), "run"];
  const rows = runs.map((run) => [
    `${run.runId === runId ? "▸" : " "} ${"  ".repeat(run.depth)}${run.workflow}`,
    statusPart(run.status),
    ...lines.map((line) => spendText(run, line, line === "cost" ? (cost) => costText(cost, unit) : undefined)),
    dim(run.runId),
  ]);
  return [
    [bold("Tree"), dim("  what each run and its descendants have spent of its share")],
    ...table([titles.map((title, at) => dim(`${at === 0 ? "  " : ""}${title.toUpperCase()}`)), ...rows]),
  ];
}
