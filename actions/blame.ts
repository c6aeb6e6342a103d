import { type BudgetLine, shortfall } from "../contract/budget.ts";
import { decisiveFailures, severityOf } from "../contract/checks.ts";
import type { Blame, Fact } from "../contract/events.ts";
import { requestNeeds, turnNeeds } from "../contract/needs.ts";
import type { Remedy, RunContext } from "../contract/record.ts";
import { isCallsStage } from "../contract/turn.ts";
import { remedyFor } from "./remedy.ts";
import type { Update } from "./update.ts";

// Each of these classifies what went wrong: its code, and the one remedy that could help.

export function blameEvent(_: RunContext, { code, detail }: Blame): Update {
  return { failure: { code, detail, remedy: "stop" } };
}

export function blameMissingInput(_: RunContext, { code, detail }: Fact<"input.incomplete">): Update {
  return { failure: { code, detail, remedy: "clarify" } };
}

export function blameAmbiguity(_: RunContext, { question }: Fact<"routes.assessed">): Update {
  return { failure: { code: "route_ambiguous", detail: question, remedy: "clarify" } };
}

export function blameHumanRoute(_: RunContext, { owner }: Fact<"route.reserved">): Update {
  return { failure: { code: "human_route", owner, remedy: "stop" } };
}

export function blamePreparation(
  context: RunContext,
  { code, detail, fingerprint }: Fact<"preparation.failed">,
): Update {
  const remedy = code === "config_unavailable" ? "replay" : "reprepare";
  return { failure: { code, detail, fingerprint, remedy: isCallsStage(context) ? "stop" : remedy } };
}

/** A recovery that the budget cuts short fails with its original cause. */
function blameBudget({ failure }: RunContext, exhausted: BudgetLine | undefined): Update {
  return { failure: { code: failure?.code ?? "budget_exhausted", detail: failure?.detail, remedy: "stop", exhausted } };
}

export function blameRequestBudget(context: RunContext, event: Fact<"request.built">): Update {
  return blameBudget(context, shortfall(context, requestNeeds(event)));
}

export const blameTurnBudget = (context: RunContext): Update =>
  blameBudget(context, shortfall(context, turnNeeds(context)));
export const blameApprovalBudget = (context: RunContext): Update => blameBudget(context, "approvals");

export function blameTakeovers(): Update {
  return { failure: { code: "worker_lost", remedy: "stop", exhausted: "takeovers" } };
}

export function blameRepetition({ failure }: RunContext): Update {
  return { failure: { code: "no_progress", cause: failure?.code, detail: failure?.detail, remedy: "stop" } };
}

export function blameModel(context: RunContext, { code, detail, retryAfterMs }: Fact<"model.failed">): Update {
  return { failure: { code, detail, retryAfterMs, remedy: remedyFor(code, context) } };
}

export function blameChecks(_: RunContext, { checks, detail, fingerprint }: Fact<"candidate.checked">): Update {
  const [first] = decisiveFailures(checks);
  if (!first) return { failure: { code: "user_code_fault", remedy: "stop" } };
  const { code, onFail, owner } = first;
  const remedy = severityOf(onFail) === "soft" && onFail !== "degrade" ? (onFail as Remedy) : "stop";
  return { failure: { code, detail, fingerprint, remedy, owner: onFail === "transfer" ? owner : undefined } };
}

export function blameFallback(_: RunContext, { detail }: Fact<"fallback.failed">): Update {
  return { failure: { code: "fallback_failed", detail, remedy: "stop" } };
}

export function blameFault(_: RunContext, { detail }: Fact<"actor.faulted">): Update {
  return { failure: { code: "user_code_fault", detail, remedy: "stop" } };
}

const DECISION_CODES = {
  approve: "approval_invalidated",
  reject: "approval_refused",
  revise: "revision_requested",
  transfer: "reviewer_transferred",
} as const;

export function blameDecision(_: RunContext, { decision, note, to }: Fact<"approval.decided">): Update {
  return { failure: { code: DECISION_CODES[decision], detail: note, owner: to, remedy: "stop" } };
}

export function blameRecheck(context: RunContext, { hardFailure }: Fact<"approval.decided">): Update {
  return hardFailure ? blameEvent(context, hardFailure) : {};
}
