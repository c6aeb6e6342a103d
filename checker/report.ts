import type { CountedLine } from "./lines.ts";
import type { PathStep } from "./path.ts";

export interface Violation {
  /** The workflow that was checked, or the descendant of it whose run breaks the invariant. */
  workflow: string;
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
  workflow: string;
  name: string;
  message: string;
}

/**
 * The most that one run can spend. `modelCalls`, `toolCalls`, `approvals`, `tokens` and `cost` are those of the run and all
 * its descendants together. Tokens, cost, times and compactions are the budget's bounds.
 */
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
  /** The workflows that a run may start, directly or not. Each was checked too. */
  descendants: string[];
  /** How many distinct states were explored, and how often `step` ran, for the workflow and its descendants. */
  states: number;
  steps: number;
  callsPerReply: number;
  worstCase: WorstCase;
  /** A sentence that says which runs `worstCase` leaves out, if it leaves out any. The invariants hold for steered ones too. */
  assumes?: string;
  /** The counts that no run passes, but that none may reach. Every other is reached. */
  upperBounds: CountedLine[];
  /** The most tool calls if the run's model never calls `pawl_recall`. Left out where that makes no difference. */
  toolCallsWithoutRecall?: number;
  /** For each count in `worstCase`, a run up to the step that reaches it. */
  worstPaths: Partial<Record<CountedLine, PathStep[]>>;
  violations: Violation[];
  warnings: Warning[];
}
