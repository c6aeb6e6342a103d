import { remaining, shortfall } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import { requestNeeds, turnNeeds } from "../run/needs.ts";
import type { RunContext } from "../run/record.ts";

export function canAffordRequest(context: RunContext, event: Fact<"request.built">): boolean {
  return shortfall(context, requestNeeds(context, event)) === undefined;
}

export function canAffordTurn(context: RunContext): boolean {
  return shortfall(context, turnNeeds(context)) === undefined;
}

export function canAffordQuestion(context: RunContext): boolean {
  return remaining(context, "clarifications") > 0;
}

export function canAffordApproval(context: RunContext): boolean {
  return remaining(context, "approvals") > 0;
}

export function canAffordTakeover(context: RunContext): boolean {
  return remaining(context, "takeovers") > 0;
}
