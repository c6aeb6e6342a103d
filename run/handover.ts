import { DAY_MS } from "./budget.ts";
import type { RunContext } from "./record.ts";

/** The terms on which a transferred run's case changed hands. */
export interface Handover {
  owner: string;
  /** The decision that is wanted of the owner. */
  decision: string;
  dueAt: string;
}

/** A check, a route or a reviewer that names an owner wins over the workflow's. */
export function handoverOf({ policy, failure, nowMs }: RunContext): Handover {
  const { owner = "", decision = "Decide how this request should end.", dueInMs = DAY_MS } = policy.transfer ?? {};
  return { owner: failure?.owner ?? owner, decision, dueAt: new Date(nowMs + dueInMs).toISOString() };
}
