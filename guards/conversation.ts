import { remaining, shortfall } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import { isSteered } from "../run/needs.ts";
import { ROUTER, type RunContext, SUMMARISER } from "../run/record.ts";
import { afterReturn } from "../run/shares.ts";
import { liveChildren } from "../run/turn.ts";

export { isSteered };

/** A message is taken only if a model call can still follow it, if need be from what its children give back. */
export function maySteer(context: RunContext): boolean {
  const { origin, ending, policy, outputs } = context;
  if (origin || ending || policy.callsStages?.includes(outputs.length)) return false;
  const lent = liveChildren(context).reduce((rest, { child }) => afterReturn(rest, child?.share, {}), context.lent);
  return shortfall({ ...context, lent }, { steers: 1, modelCalls: 1, tokens: 1, activeMs: 1 }) === undefined;
}

/** The message came while this request was built, or this request asks a judge about a candidate from before it. */
export function missesSteer(context: RunContext, { conversation }: Fact<"request.built">): boolean {
  const { consulting, steers = [] } = context;
  if (consulting === ROUTER || consulting === SUMMARISER) return false;
  return isSteered(context) && (conversation?.steers ?? 0) < steers.length;
}

export function canAffordCompaction(context: RunContext): boolean {
  return remaining(context, "compactions") > 0;
}

export function needsSummary(_: RunContext, { toSummarise }: Fact<"request.oversized">): boolean {
  return toSummarise !== undefined;
}

export function isSummarising({ consulting }: RunContext): boolean {
  return consulting === SUMMARISER;
}
