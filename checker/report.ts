import type { CountedLine } from "./lines.ts";
import type { PathStep } from "./path.ts";

export interface Violation {
  /** One of Pawl's own, such as "G5.hard_failures_stay_hard", or the name that you gave yours. */
  invariant: string;
  message: string;
  /** A shortest run that breaks it. */
  path: PathStep[];
  /** The path as numbered lines. */
  counterexample: string;
}

/** Probably a mistake, though no guarantee is broken. */
export interface Warning {
  code: "unreachable_route" | "unreachable_fallback" | "unclassified_tool";
  name: string;
  message: string;
}

/** The most that one run can spend. Each count is reached by some run. Tokens, cost and times are the budget's bounds. */
export interface WorstCase extends Record<CountedLine, number> {
  tokens: number;
  /** Left out where there is no cost budget. */
  cost?: number;
  activeMs: number;
  lifetimeMs: number;
}

export interface CheckReport {
  workflow: string;
  /** True when the check was complete and found no violation. */
  ok: boolean;
  /** Which bound was hit, if one was. Then nothing is proved, and `worstCase` is the budget itself. */
  incomplete?: string;
  /** How many distinct states were explored, and how often `step` ran. */
  states: number;
  steps: number;
  callsPerReply: number;
  worstCase: WorstCase;
  /** For each count in `worstCase`, a run up to the step that reaches it. */
  worstPaths: Partial<Record<CountedLine, PathStep[]>>;
  violations: Violation[];
  warnings: Warning[];
}
