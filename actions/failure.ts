import { sha256 } from "../base/digest.ts";
import { type BudgetLine, shortfall } from "../run/budget.ts";
import { decisiveFailures, severityOf } from "../run/checks.ts";
import type { Fact, FailureCause } from "../run/events.ts";
import { requestNeeds, turnNeeds } from "../run/needs.ts";
import type { Remedy, RunContext } from "../run/record.ts";
import { isCallsStage } from "../run/turn.ts";
import { remedyFor, remedyForBusy } from "./remedy.ts";
import type { Update } from "./update.ts";

const LONGEST_STAY_AWAY_MS = 60_000;

// Each of these classifies what went wrong: its code, and the one remedy that could help.

export function recordCause(_: RunContext, { code, detail, cause }: FailureCause): Update {
  return { failure: { code, detail, cause, remedy: "stop" } };
}

export function recordMissingInput(_: RunContext, { code, detail }: Fact<"input.incomplete">): Update {
  return { failure: { code, detail, remedy: "clarify" } };
}

export function recordAmbiguity(_: RunContext, { question }: Fact<"routes.assessed">): Update {
  return { failure: { code: "route_ambiguous", detail: question, remedy: "clarify" } };
}

export function recordHumanRoute(_: RunContext, { owner }: Fact<"route.reserved">): Update {
  return { failure: { code: "human_route", owner, remedy: "stop" } };
}

export function recordPreparationFailure(
  context: RunContext,
  { code, detail, fingerprint }: Fact<"preparation.failed">,
): Update {
  const remedy = code === "config_unavailable" ? "replay" : "reprepare";
  return { failure: { code, detail, fingerprint, remedy: isCallsStage(context) ? "stop" : remedy } };
}

/** A recovery that the budget cuts short fails with its original cause. */
function recordShortfall({ failure }: RunContext, exhausted: BudgetLine | undefined): Update {
  return { failure: { code: failure?.code ?? "budget_exhausted", detail: failure?.detail, remedy: "stop", exhausted } };
}

export function recordRequestShortfall(context: RunContext, event: Fact<"request.built">): Update {
  return recordShortfall(context, shortfall(context, requestNeeds(context, event)));
}

export const recordTurnShortfall = (context: RunContext): Update =>
  recordShortfall(context, shortfall(context, turnNeeds(context)));
export const recordApprovalShortfall = (context: RunContext): Update => recordShortfall(context, "approvals");
export const recordCompactionShortfall = (context: RunContext): Update => recordShortfall(context, "compactions");

export function recordTakeoverShortfall(): Update {
  return { failure: { code: "worker_lost", remedy: "stop", exhausted: "takeovers" } };
}

export function recordRepetition({ failure }: RunContext): Update {
  const cause = failure?.cause ?? failure?.code;
  return { failure: { code: "no_progress", cause, detail: failure?.detail, remedy: "stop" } };
}

/** A route that would only repeat an earlier one is passed over, and the next may still differ. */
export function recordRepeatedRequest(context: RunContext): Update {
  const { failure } = recordRepetition(context);
  const hasNextRoute = context.attemptType === "reroute" && Boolean(context.route?.alternatives);
  return { failure: failure && hasNextRoute ? { ...failure, remedy: "reroute" } : failure };
}

/**
 * A run that is held back again and again is deep in a backlog, and may sit out more pauses at a time. How many comes
 * from its id, so that the backlog spreads out and every gap between two pauses finds runs that are awake.
 */
export function recordThrottling(context: RunContext, { busy }: Fact<"request.built">): Update {
  if (!busy) return {};
  const { code, retryAfterMs: pauseMs = 0 } = busy;
  const { throttles = 0 } = context.spent;
  const mostPauses = Math.max(1, Math.min(throttles, Math.floor(LONGEST_STAY_AWAY_MS / pauseMs)));
  const draw = Number.parseInt(sha256(`${context.run.id} ${throttles}`, "hex").slice(0, 6), 16);
  const retryAfterMs = pauseMs * (1 + (draw % mostPauses));
  return {
    failure: { code, retryAfterMs, remedy: remedyForBusy(code, context), isPrepaid: context.failure?.isPrepaid },
  };
}

export function recordModelFailure(context: RunContext, event: Fact<"model.failed">): Update {
  const { code, detail, retryAfterMs, limit, outputLimit } = event;
  if (event.isBusy) {
    const remedy = remedyForBusy(code, context);
    return { failure: { code, detail, retryAfterMs, remedy, isPrepaid: remedy === "wait" || undefined } };
  }
  const { ceiling } = event;
  if (ceiling) return { failure: { code, detail, remedy: "compact" }, compaction: { ...context.compaction, ceiling } };
  const failure = { code, detail, retryAfterMs, remedy: remedyFor(code, context, limit) };
  if (!outputLimit) return { failure };
  const others = context.outputLimits?.filter(({ model }) => model !== outputLimit.model) ?? [];
  return { failure, outputLimits: [...others, outputLimit] };
}

export function recordCheckFailure(_: RunContext, { checks, detail, fingerprint }: Fact<"candidate.checked">): Update {
  const [first] = decisiveFailures(checks);
  if (!first) return { failure: { code: "user_code_fault", remedy: "stop" } };
  const { code, onFail, owner } = first;
  const remedy = severityOf(onFail) === "soft" && onFail !== "degrade" ? (onFail as Remedy) : "stop";
  return { failure: { code, detail, fingerprint, remedy, owner: onFail === "transfer" ? owner : undefined } };
}

export function recordFallbackFailure(_: RunContext, { detail }: Fact<"fallback.failed">): Update {
  return { failure: { code: "fallback_failed", detail, remedy: "stop" } };
}

export function recordFault(_: RunContext, { detail }: Fact<"actor.faulted">): Update {
  return { failure: { code: "user_code_fault", detail, remedy: "stop" } };
}

const DECISION_CODES = {
  approve: "approval_invalidated",
  reject: "approval_refused",
  revise: "revision_requested",
  transfer: "reviewer_transferred",
} as const;

export function recordDecision(_: RunContext, { decision, note, to }: Fact<"approval.decided">): Update {
  return { failure: { code: DECISION_CODES[decision], detail: note, owner: to, remedy: "stop" } };
}

export function recordRecheckFailure(context: RunContext, { hardFailure }: Fact<"approval.decided">): Update {
  return hardFailure ? recordCause(context, hardFailure) : {};
}
