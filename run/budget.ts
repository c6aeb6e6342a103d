const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const DEFAULT_BUDGET = {
  modelCalls: 20,
  toolCalls: 40,
  tokens: 500_000,
  repairs: 2,
  replays: 2,
  clarifications: 2,
  regenerations: 1,
  reprepares: 1,
  replans: 1,
  reroutes: 1,
  approvals: 10,
  takeovers: 5,
  throttles: 60,
  checkRetries: 5,
  compactions: 100,
  steers: 10,
  activeMs: HOUR_MS,
  lifetimeMs: 14 * DAY_MS,
};

/** The most that one run may spend. `cost` is in the meter's credits, and has no default. */
export type Budget = typeof DEFAULT_BUDGET & { cost?: number };
export type BudgetLine = keyof Budget;
export type Spent = Partial<Record<BudgetLine, number>>;

export const BUDGET_LINES = [...Object.keys(DEFAULT_BUDGET), "cost"] as BudgetLine[];

/** The lines that bound a run together with all its descendants. The others are each run's own. */
export const SHARED_LINES = ["modelCalls", "toolCalls", "tokens", "cost", "approvals"] as const satisfies BudgetLine[];

interface Account {
  limits: Budget;
  spent: Spent;
  /** What its live children may spend, and what its finished ones did. */
  lent?: Spent;
}

export function remaining({ limits, spent, lent }: Account, line: BudgetLine): number {
  return (limits[line] ?? Infinity) - (spent[line] ?? 0) - (lent?.[line] ?? 0);
}

/** The first line that can't cover what is needed of it. */
export function shortfall(account: Account, needs: Spent): BudgetLine | undefined {
  return (Object.keys(needs) as BudgetLine[]).find((line) => remaining(account, line) < (needs[line] ?? 0));
}

export function spend(spent: Spent, amounts: Spent): Spent {
  const total = { ...spent };
  for (const line of Object.keys(amounts) as BudgetLine[]) {
    const amount = amounts[line] ?? 0;
    if (amount > 0) total[line] = (total[line] ?? 0) + amount;
  }
  return total;
}

/** Caps can lower a limit, never raise one. */
export function tighten(limits: Budget, caps: Partial<Budget> | undefined): Budget {
  if (!caps) return limits;
  const tightened = { ...limits };
  for (const line of BUDGET_LINES) {
    const cap = caps[line];
    if (cap !== undefined && cap < (limits[line] ?? Infinity)) tightened[line] = cap;
  }
  return tightened;
}
