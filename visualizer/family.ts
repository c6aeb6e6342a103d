// A run among its ancestors and descendants, the same on the page and in the terminal.

import { SHARED_LINES, type Spent, spend } from "../run/budget.ts";
import type { Ancestor } from "../run/result.ts";
import type { RunTree } from "../runtime/family/tree.ts";
import { figure } from "./figures.ts";

export type SharedLine = (typeof SHARED_LINES)[number];

export const SHARED_NAMES: Record<SharedLine, string> = {
  modelCalls: "model calls",
  toolCalls: "tool calls",
  tokens: "tokens",
  cost: "cost",
  approvals: "approvals",
};

export interface TreeRow extends Omit<RunTree, "children"> {
  /** 0 for the root. */
  depth: number;
  /** By the run and its descendants, since that is what its `budget` bounds. */
  total: Spent;
}

/** Each run before its children. */
export function rowsOf({ children, ...run }: RunTree, depth = 0): TreeRow[] {
  const below = children.flatMap((child) => rowsOf(child, depth + 1));
  return [{ ...run, depth, total: below.map(({ spent }) => spent).reduce(spend, run.spent) }, ...below];
}

/** The shared lines that some run has spent from. */
export function linesUsedIn(rows: readonly TreeRow[]): SharedLine[] {
  return SHARED_LINES.filter((line) => line === "modelCalls" || rows.some(({ spent }) => spent[line]));
}

export function spendText({ total, budget }: TreeRow, line: SharedLine, say = figure): string {
  const [spent, limit] = [say(total[line] ?? 0), budget[line]];
  return limit === undefined ? spent : `${spent} of ${say(limit)}`;
}

/** A share, or what was spent of one, such as "model calls 4 · tool calls 2". */
export function amountsText(amounts: Spent, sayCost = figure): string {
  const named = SHARED_LINES.flatMap((line) => {
    const amount = amounts[line];
    return amount === undefined ? [] : `${SHARED_NAMES[line]} ${line === "cost" ? sayCost(amount) : figure(amount)}`;
  });
  return named.join(" · ") || "nothing";
}

/** The workflows from the root down, such as "lead › librarian". */
export function ancestryText({ ancestors = [], workflow }: { ancestors?: Ancestor[]; workflow: string }): string {
  return [...ancestors.map((above) => above.workflow), workflow].join(" › ");
}
