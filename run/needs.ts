import type { Spent } from "./budget.ts";
import type { Facts } from "./events.ts";
import type { Remedy, RunContext } from "./record.ts";
import { callsOf, isUnstarted, unaskedCalls } from "./turn.ts";

// What each kind of work asks of the budget. Guards test these, and actions name the line that fell short.

export const REMEDY_LINES = {
  wait: "throttles",
  replay: "replays",
  repair: "repairs",
  regenerate: "regenerations",
  reprepare: "reprepares",
  replan: "replans",
  reroute: "reroutes",
  clarify: "clarifications",
  compact: "compactions",
} as const;

/** A remedy is worth starting only if its model call can be made, after any wait that the provider asked for. */
export function remedyNeeds(remedy: Exclude<Remedy, "stop">, context: RunContext): Spent {
  const waitMs = remedy === "replay" || remedy === "wait" ? (context.failure?.retryAfterMs ?? 0) : 0;
  return { [REMEDY_LINES[remedy]]: 1, modelCalls: callsToCount(context), tokens: 1, activeMs: waitMs + 1 };
}

/** How many model calls the next attempt counts as. */
export function callsToCount({ failure }: RunContext): number {
  return failure?.isPrepaid ? 0 : 1;
}

export function requestNeeds(
  context: RunContext,
  { inputTokens, leastCost, toWriteMore }: Facts["request.built"],
): Spent {
  return { modelCalls: callsToCount(context), tokens: inputTokens + 1, cost: leastCost, activeMs: 1, ...toWriteMore };
}

/** A turn is afforded whole, so that nobody is asked to approve a call that could not then run. */
export function turnNeeds(context: RunContext): Spent {
  const toolCalls = callsOf(context).filter(isUnstarted).length;
  return toolCalls === 0 ? {} : { toolCalls, approvals: unaskedCalls(context).length, activeMs: 1 };
}

export function isStalled({ failure, fingerprints }: RunContext): boolean {
  return failure?.fingerprint !== undefined && fingerprints?.includes(failure.fingerprint) === true;
}

/** There is a message that no model has been sent. Off its normal path a run asks no model, and can't be accepted. */
export function isSteered({ steers = [], steersSent = 0, origin }: RunContext): boolean {
  return steers.length > steersSent && origin === undefined;
}

export function untriedRoutes({ triedRoutes }: RunContext, { eligible }: Facts["routes.assessed"]): string[] {
  return eligible.filter((route) => !triedRoutes?.includes(route));
}
