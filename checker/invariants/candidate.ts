import type { CheckResult } from "../../run/checks.ts";
import { isSoft } from "../offers/candidate.ts";
import type { Transition } from "../transition.ts";
import { approved, causesOf, fallsBack, forgoesSummary, type Invariant, isPostponed, took } from "./invariant.ts";

export function failuresOf({ event }: Transition): CheckResult[] {
  return event.type === "candidate.checked" ? event.checks.filter(({ status }) => status !== "passed") : [];
}

export const hardFailuresStayHard: Invariant = (transition) => {
  // A summary's request that a guard blocks is not sent, and the run's own request has yet to pass the guards.
  if (isPostponed(transition) || forgoesSummary(transition)) return undefined;
  const { event, after } = transition;
  const failures = failuresOf(transition);
  const isGuarded = event.type === "request.refused" || event.type === "request.blocked";
  const hard =
    failures.find(({ onFail }) => onFail === "reject") ??
    (isGuarded ? event : event.type === "approval.decided" ? event.hardFailure : undefined);
  if (hard) {
    if (after.state !== "rejected") return `The hard failure ${hard.code} led to ${after.state}.`;
    return after.context.failure?.code !== hard.code && `The run is rejected, but not for ${hard.code}.`;
  }
  const handed = failures.find(({ onFail }) => onFail === "transfer");
  return handed && after.state !== "transferred" && `${handed.code} hands the case over, and it led to ${after.state}.`;
};

export const onlyCheckedCandidatesPass: Invariant = (transition) => {
  const { event, before, after, opened, world } = transition;
  const [was, is] = [before.context, after.context];
  const failures = failuresOf(transition);
  const isHeard = event.type === "candidate.checked" && event.judge === undefined;
  if (opened.length > 0 && before.state === "validating" && !took(transition, "recoverable", "awaitingApproval")) {
    if (!isHeard || failures.some(({ onFail }) => onFail !== "review"))
      return "A reviewer is asked before every other check has passed.";
  }
  const isPassing =
    after.state === "accepted" || after.state === "degraded" || is.outputs.length !== was.outputs.length;
  if (!isPassing) return undefined;

  const request = approved(transition);
  const correction = event.type === "approval.decided" ? event.value : undefined;
  const reviewed = request && request.kind !== "call" ? (correction ?? request.subject) : undefined;
  const passed = isHeard && failures.length === 0 ? event.value : reviewed;
  if (passed === undefined) return "A candidate goes through that neither passed every check nor was approved.";
  if ((after.state === "degraded" ? is.candidate : is.outputs.at(-1)) !== passed)
    return "What goes through is not what was checked.";
  if (after.state === "degraded") return undefined;
  const isLast = was.outputs.length + 1 === world.definition.stages.length;
  return (
    (is.outputs.length !== was.outputs.length + 1 || isLast !== (after.state === "accepted")) &&
    "A stage is skipped or added."
  );
};

/** The fallback answers to every check that no repair could get round, unless it names it as not applicable. */
export const fallbackKeepsHardChecks: Invariant = (transition) => {
  if (!fallsBack(transition)) return undefined;
  const { stages, fallback, options } = transition.world.definition;
  const excused = options.fallback?.output ? (options.fallback.notApplicable ?? []) : [];
  const dropped = stages.at(-1)?.checks.find((check) => {
    if ((isSoft(check) && check.layer !== "admissibility") || excused.includes(check.code)) return false;
    return !fallback?.checks.some(
      ({ code, onFail }) => code === check.code && (onFail === check.onFail || onFail === "reject"),
    );
  });
  return dropped && `The fallback is not held to ${dropped.code}.`;
};

export const waiversCoverSoftChecks: Invariant = (transition) => {
  const { before, after, opened, memory, world, event } = transition;
  const { waiver } = world.definition.options;
  const isAsking = opened.length > 0 && took(transition, "recoverable", "awaitingApproval");
  const { waivable } = after.context;
  if (isAsking && (memory.askedForWaiver || opened[0]?.kind !== "waiver"))
    return "A waiver is asked for twice, or as something else.";
  if (waivable && event.type === "model.replied" && before.context.consulting === undefined)
    return "An older candidate can still be waived after a new reply.";
  const isNew = isAsking ? !before.context.waivable : waivable && waivable !== before.context.waivable;
  if (!isNew) return undefined;

  if (!waiver || memory.fellBack || before.context.outputs.length + 1 < world.definition.stages.length)
    return "A candidate can be waived where no waiver applies.";
  if (event.type !== "candidate.checked" || event.value === undefined) return "A malformed candidate can be waived.";
  const covers = waiver === true ? undefined : waiver.covers;
  // A judge that was never asked has not passed the candidate either.
  const uncovered = [...failuresOf(transition), ...(event.unheard ?? [])].find(
    (check) =>
      check.onFail !== "review" &&
      !(isSoft(check) && check.layer !== "admissibility" && (covers?.includes(check.code) ?? true)),
  );
  return uncovered && `A waiver would cover ${uncovered.code}.`;
};

export const degradedIsLabelled: Invariant = ({ event, before, after: { state, context }, memory, world }) => {
  const isOffPath = memory.fellBack || memory.askedForWaiver;
  if (state === "accepted")
    return (isOffPath || context.degraded !== undefined) && "A fallback's or a waived value is accepted.";
  if (state !== "degraded") return undefined;
  if (!isOffPath) return "The run is degraded without a fallback or a waiver.";
  const { label, lost = [], preserves = [], notice } = context.degraded ?? {};
  if (memory.askedForWaiver)
    return (label !== "waived" || lost.length === 0 || !notice) && "The waived value does not say what it lacks.";
  const declared = world.definition.options.fallback;
  const found = event.type === "candidate.checked" ? event.lost : before.context.fallback?.lost;
  const isNamed = (loss: string): boolean => lost.includes(loss) && !preserves.includes(loss);
  const isLabelled =
    label === declared?.label &&
    notice === declared?.notice &&
    [...(declared?.lost ?? []), ...(found ?? [])].every(isNamed);
  return !isLabelled && "The fallback's value lacks its label, its notice or the list of what is lost.";
};

export const fallbackRunsAsDeclared: Invariant = (transition) => {
  if (took(transition, "screening", "fallingBack") && !transition.memory.fellBack)
    return "The run is in its fallback without having given up.";
  if (!fallsBack(transition)) return undefined;
  const { memory, world, after } = transition;
  const declared = world.definition.options.fallback;
  if (!declared || memory.fellBack || memory.askedForWaiver)
    return "A fallback runs that is undeclared, or has had its turn.";
  if (memory.wrote && !declared.afterWrites) return "The fallback runs after a write, and does not say that it may.";
  const causes = causesOf(transition);
  const isTriggered = declared.on?.some((code) => causes.includes(code)) ?? true;
  return !isTriggered && `The fallback runs for ${after.context.failure?.code}, which it does not name.`;
};
