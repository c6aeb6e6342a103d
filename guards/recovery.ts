import { remaining, shortfall } from "../run/budget.ts";
import type { Unanswered } from "../run/events.ts";
import { isStalled, remedyNeeds } from "../run/needs.ts";
import type { Remedy, RunContext } from "../run/record.ts";
import { isCallsStage } from "../run/turn.ts";

type Attempt = Exclude<Remedy, "stop">;

function canAfford(context: RunContext, remedy: Attempt): boolean {
  return shortfall(context, remedyNeeds(remedy, context)) === undefined;
}

/** Eligible, changed and affordable. A fallback gets no second model answer, though its judges may be replayed. */
function may(context: RunContext, remedy: Attempt): boolean {
  const isResent = remedy === "replay" || remedy === "wait";
  const isOpenToIt = context.origin === undefined || (context.consulting !== undefined && isResent);
  return context.failure?.remedy === remedy && isOpenToIt && !isStalled(context) && canAfford(context, remedy);
}

export const mayReplay = (context: RunContext): boolean => may(context, "replay");
export const mayWaitItsTurn = (context: RunContext): boolean => may(context, "wait");
export const mayResend = (context: RunContext): boolean => mayReplay(context) || mayWaitItsTurn(context);
export const mayRepair = (context: RunContext): boolean => may(context, "repair");
export const mayRegenerate = (context: RunContext): boolean => may(context, "regenerate");
export const mayReprepare = (context: RunContext): boolean => may(context, "reprepare");
export const mayReplan = (context: RunContext): boolean => may(context, "replan");
export const mayCompact = (context: RunContext): boolean => may(context, "compact");
export const mayClarify = (context: RunContext): boolean => may(context, "clarify");

/** Whether a list of reason codes names the present failure, or the one that it came to no progress with. */
function names(codes: string[], context: RunContext): boolean {
  const { code, cause } = context.failure ?? {};
  return codes.some((named) => named === code || named === cause || (named === "no_progress" && isStalled(context)));
}

export function mayReroute(context: RunContext): boolean {
  if (context.origin || !context.route?.alternatives || !canAfford(context, "reroute")) return false;
  return may(context, "reroute") || (!mayResend(context) && names(context.policy.rerouteOn ?? [], context));
}

/** A reviewer's revision is a repair, so it needs a model's own candidate and budget for one. */
export function mayRevise(context: RunContext): boolean {
  return context.origin === undefined && !isCallsStage(context) && canAfford(context, "repair");
}

export function mayFallBack(context: RunContext): boolean {
  const declared = context.policy.fallback;
  if (!declared || context.origin) return false;
  return (!context.wrote || declared.afterWrites) && (!declared.on || names(declared.on, context));
}

export function mayAskForWaiver({ waivable, policy }: RunContext): boolean {
  return waivable !== undefined && policy.waiver !== undefined;
}

/** With no retry left, a check that gave no answer counts as one that failed. */
export function mayRetryCheck(context: RunContext, { unanswered }: Unanswered): boolean {
  return unanswered === true && remaining(context, "checkRetries") > 0;
}

export function hasOwner({ policy }: RunContext): boolean {
  return policy.transfer?.owner !== undefined;
}
