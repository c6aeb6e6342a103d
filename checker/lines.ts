import type { Budget, Spent } from "../run/budget.ts";

/** The budget lines that are spent in whole units. Their worst case is exact. */
export const COUNTED = [
  "modelCalls",
  "toolCalls",
  "approvals",
  "repairs",
  "replays",
  "regenerations",
  "reprepares",
  "replans",
  "reroutes",
  "clarifications",
  "takeovers",
  "throttles",
  "checkRetries",
  "compactions",
  "steers",
] as const;

/** The counted lines that a run shares with its descendants. */
export const SHARED = ["modelCalls", "toolCalls", "approvals"] as const;

/** The lines of which one step can use any amount. Each is treated as a single unit: some is left, or none. */
export const MEASURED = ["tokens", "cost", "activeMs"] as const;

export type CountedLine = (typeof COUNTED)[number];
export type SharedLine = (typeof SHARED)[number];
export type Line = CountedLine | (typeof MEASURED)[number];
export type Units = Partial<Record<Line, number>>;

export const LINES: readonly Line[] = [...COUNTED, ...MEASURED];

/** That between `least` and `most` units of a line are left. */
export interface Condition {
  line: Line;
  least: number;
  most: number;
  /** It stands for an amount that has been spent, so a run that starts with less of the line has a lower `most`. */
  isHistory?: boolean;
}

export const isShared = (line: Line): line is SharedLine => (SHARED as readonly Line[]).includes(line);

export function isCounted(line: Line): line is CountedLine {
  return line !== "tokens" && line !== "cost" && line !== "activeMs";
}

export function capacityOf(budget: Budget, line: Line): number {
  return isCounted(line) ? budget[line] : Math.min(budget[line] ?? 1, 1);
}

export function countedIn(units: Units, times = 1): Partial<Record<CountedLine, number>> {
  return Object.fromEntries(COUNTED.flatMap((line) => (units[line] ? [[line, units[line] * times]] : [])));
}

export function unitsSpent(budget: Budget, before: Spent, after: Spent): Units {
  const units: Units = {};
  if (before === after) return units;
  for (const line of LINES) {
    const amount = (after[line] ?? 0) - (before[line] ?? 0);
    if (amount === 0) continue;
    if (isCounted(line)) units[line] = amount;
    else if (amount >= (budget[line] ?? Infinity)) units[line] = 1;
  }
  return units;
}
