import { shortfall, spend } from "../run/budget.ts";
import { isBinding } from "../run/checks.ts";
import type { Fact } from "../run/events.ts";
import { isStalled, REMEDY_LINES, remedyNeeds } from "../run/needs.ts";
import type { Remedy, RunContext } from "../run/record.ts";
import { recordRepetition } from "./failure.ts";
import type { Update } from "./update.ts";

export function rememberFailure({ failure, fingerprints = [] }: RunContext): Update {
  const fingerprint = failure?.fingerprint;
  return fingerprint === undefined ? {} : { fingerprints: [...fingerprints, fingerprint] };
}

function begin(context: RunContext, remedy: Exclude<Remedy, "stop" | "clarify" | "wait" | "compact">): Update {
  return {
    ...rememberFailure(context),
    attemptType: remedy,
    spent: spend(context.spent, { [REMEDY_LINES[remedy]]: 1 }),
  };
}

/** The model is shown its last candidate and what was wrong with that one. Nothing older piles up. */
function feedbackOf({ reply, failure }: RunContext, kind: "repair" | "replan"): Update {
  return { feedback: { kind, reply, defects: failure?.detail } };
}

export function spendReplay(context: RunContext): Update {
  return begin({ ...context, spent: spend(context.spent, { activeMs: context.failure?.retryAfterMs }) }, "replay");
}

/** A request that has not been sent yet is still the kind of attempt that it was. */
export function spendThrottle({ spent, failure, attemptType }: RunContext): Update {
  return {
    attemptType: failure?.isPrepaid ? "replay" : attemptType,
    spent: spend(spent, { throttles: 1, activeMs: failure?.retryAfterMs }),
  };
}

export const spendRepair = (context: RunContext): Update => ({
  ...begin(context, "repair"),
  ...feedbackOf(context, "repair"),
});
export const spendReplan = (context: RunContext): Update => ({
  ...begin(context, "replan"),
  ...feedbackOf(context, "replan"),
});
export const spendRegeneration = (context: RunContext): Update => begin(context, "regenerate");
export const spendReprepare = (context: RunContext): Update => ({
  ...begin(context, "reprepare"),
  package: undefined,
  feedback: undefined,
});

export function spendReroute(context: RunContext): Update {
  const { triedRoutes = [], route } = context;
  return {
    ...begin(context, "reroute"),
    triedRoutes: route ? [...triedRoutes, route.name] : triedRoutes,
    route: undefined,
    package: undefined,
    consulting: undefined,
    opinions: undefined,
    feedback: undefined,
  };
}

/** Settles why the normal path was left. Whatever fails afterwards, this stays the run's reason. */
export function giveUp(context: RunContext): Update {
  const { origin, failure } = context;
  const exhausted =
    failure && failure.remedy !== "stop"
      ? shortfall(context, remedyNeeds(failure.remedy, context))
      : failure?.exhausted;
  const cause =
    origin ?? (isStalled(context) ? recordRepetition(context).failure : failure && { ...failure, exhausted });
  return { origin: cause, failure: cause, consulting: undefined, opinions: undefined };
}

export function startFallback(): Update {
  return { fallback: {} };
}

export function recordFallback(_: RunContext, { value }: Fact<"fallback.produced">): Update {
  return { fallback: { value } };
}

export function recordCandidate(
  { candidate, fallback }: RunContext,
  { value, lost }: Fact<"candidate.checked">,
): Update {
  return { candidate: value ?? candidate, fallback: fallback && { ...fallback, lost } };
}

/**
 * A waiver covers the soft checks of a well-formed candidate for the last stage, and never a policy. A judge that was
 * never asked has not passed it either.
 */
export function keepForWaiver(context: RunContext, { checks, terms, unheard = [] }: Fact<"candidate.checked">): Update {
  const { policy, outputs, origin } = context;
  if (!policy.waiver || !terms || origin || outputs.length + 1 < policy.stages.length) return {};
  // The waiver's reviewer does what a review check asks for.
  const waived = [...checks.filter(({ status }) => status !== "passed"), ...unheard].filter(
    ({ onFail }) => onFail !== "review",
  );
  const covers = policy.waiver.covers;
  const isCovered = waived.every((check) => !isBinding(check) && (covers?.includes(check.code) ?? true));
  return isCovered ? { waivable: { terms, codes: waived.map(({ code }) => code) } } : {};
}

/** What a fallback says of itself is a claim. What the checks found is added to it, and wins over it. */
export function labelDegraded({ degraded, policy, origin, fallback }: RunContext): Update {
  if (degraded || !policy.fallback) return { failure: origin };
  const { label, notice } = policy.fallback;
  const lost = [...new Set([...policy.fallback.lost, ...(fallback?.lost ?? [])])];
  const preserves = policy.fallback.preserves.filter((kept) => !lost.includes(kept));
  return { degraded: { label, preserves, lost, notice }, failure: origin };
}
