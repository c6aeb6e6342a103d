import { type BudgetLine, shortfall } from "../contract/budget.ts";
import { decisiveFailures, severityOf } from "../contract/checks.ts";
import type { Blame, Fact } from "../contract/events.ts";
import { TRANSIENT_FAILURES } from "../contract/model.ts";
import { requestNeeds, turnNeeds } from "../contract/needs.ts";
import type { DenialCode, FailureCode } from "../contract/reasons.ts";
import type { Remedy, RunContext } from "../contract/record.ts";
import { isCallsStage } from "../contract/turn.ts";
import type { Update } from "./update.ts";

// Each of these classifies what went wrong: its code, and the one remedy that could help.

/** For an edge whose reason is always the same. */
export function blame(code: FailureCode | DenialCode, remedy: Remedy = "stop"): Update {
  return { failure: { code, remedy } };
}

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

export function remedyFor(
  code: Fact<"model.failed">["code"],
  { policy, consulting }: Pick<RunContext, "policy" | "consulting">,
): Remedy {
  if (TRANSIENT_FAILURES.has(code) || code === "meter_unavailable") return "replay";
  if (code === "reply_cut_off" || code === "reply_malformed" || code === "tool_choice_ignored") return "regenerate";
  return code === "request_too_large" && policy.hasContext && consulting === undefined ? "reprepare" : "stop";
}

export function blameModel(context: RunContext, { code, detail, retryAfterMs }: Fact<"model.failed">): Update {
  return { failure: { code, detail, retryAfterMs, remedy: remedyFor(code, context) } };
}

export function blameChecks(_: RunContext, { checks, detail, fingerprint }: Fact<"candidate.checked">): Update {
  const [first] = decisiveFailures(checks);
  if (!first) return blame("user_code_fault");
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
