export const WORKING_STATES = [
  "received",
  "admitted",
  "routed",
  "prepared",
  "invoking",
  "validating",
  "recoverable",
  "fallingBack",
  "screening",
  "reserving",
  "dispatching",
  "stopping",
] as const;
export const WAITING_STATES = [
  "awaitingClarification",
  "awaitingApproval",
  "awaitingCompletion",
  "awaitingReconciliation",
] as const;
export const TERMINAL_STATES = ["accepted", "degraded", "rejected", "failed", "cancelled", "transferred"] as const;
export const STATES = [...WORKING_STATES, ...WAITING_STATES, ...TERMINAL_STATES] as const;

export type State = (typeof STATES)[number];
export type WaitingState = (typeof WAITING_STATES)[number];
export type TerminalState = (typeof TERMINAL_STATES)[number];

export function isWaiting(state: string): state is WaitingState {
  return (WAITING_STATES as readonly string[]).includes(state);
}

export function isTerminal(state: string): state is TerminalState {
  return (TERMINAL_STATES as readonly string[]).includes(state);
}

/** What the chart invokes: one actor for each state that has work to do. */
export const ACTORS = [
  "admission",
  "routing",
  "preparation",
  "clearance",
  "invocation",
  "validation",
  "fallback",
  "screening",
  "reservation",
  "dispatch",
  "approval",
] as const;

/** The actors that the outside world can notice. Each starts only after a commit. The rest can be run again for free. */
export const OUTWARD_ACTORS: readonly string[] = ["invocation", "reservation", "dispatch", "approval"];

export type ActorName = (typeof ACTORS)[number];

/** What lists show of a state. */
export const RUN_STATUSES = ["running", "waiting", ...TERMINAL_STATES] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];
