import type { Spend } from "../../../runtime/api/reports/spend.ts";
import type { Grouping, UsageReport } from "../../../runtime/api/reports/usage.ts";
import { bold, dim, type Line, table } from "../../output.ts";
import { type CostUnit, costText, figure } from "../../wording.ts";

const TITLES = {
  modelCalls: "CALLS",
  inputTokens: "TOKENS IN",
  cacheReadTokens: "FROM CACHE",
  cacheWriteTokens: "TO CACHE",
  outputTokens: "TOKENS OUT",
  reasoningTokens: "REASONING",
  cost: "COST",
} satisfies Partial<Record<keyof Spend, string>>;

type Column = keyof typeof TITLES;

const ALWAYS_SHOWN: Column[] = ["modelCalls", "inputTokens", "outputTokens"];

/** Its title, and then a cell for each row, all aligned on the right. */
function cellsOf(column: Column, rows: Spend[], unit: CostUnit): string[] {
  const textOf = (amount: number): string => (column === "cost" ? costText(amount, unit) : figure(amount));
  const cells = [TITLES[column], ...rows.map((row) => textOf(row[column]))];
  const width = cells.reduce((most, { length }) => Math.max(most, length), 0);
  return cells.map((cell) => cell.padStart(width));
}

export function usageLines({ total, groups }: UsageReport, by: readonly Grouping[], unit: CostUnit): Line[] {
  const columns = (Object.keys(TITLES) as Column[])
    .filter((column) => ALWAYS_SHOWN.includes(column) || total[column] > 0)
    .map((column) => cellsOf(column, [...groups, total], unit));
  const amountsAt = (row: number): string[] => columns.map((cells) => cells[row] ?? "");
  return table([
    [...by.map((field) => field.toUpperCase()), ...amountsAt(0)].map(dim),
    ...groups.map((group, at) => [...by.map((field) => group[field] ?? dim("(none)")), ...amountsAt(at + 1)]),
    [...by.map((_, at) => (at === 0 ? "Total" : "")), ...amountsAt(groups.length + 1)].map(bold),
  ]);
}
