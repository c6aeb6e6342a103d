import { ROUTER } from "../../run/record.ts";
import { isSoft } from "../offers/candidate.ts";
import type { Transition } from "../transition.ts";
import { stageAt } from "../world.ts";
import { failuresOf } from "./candidate.ts";
import { causesOf, entered, forgoesSummary, type Invariant, isPostponed, took } from "./invariant.ts";

const PASSING = ["provider_unavailable", "rate_limited", "model_timeout", "reply_interrupted", "meter_unavailable"];
const GARBLED = ["reply_cut_off", "reply_malformed", "tool_choice_ignored"];

function prefersWayOut({ before: { context }, memory }: Transition, code: string): boolean {
  if (code === "credit_refused" || memory.fellBack) return false;
  const { rerouteOn, fallback } = context.policy;
  if (fallback?.on?.includes(code) && (fallback.afterWrites || !memory.wrote)) return true;
  const hasRoute = rerouteOn?.includes(code) && context.route?.alternatives;
  return Boolean(hasRoute) && context.limits.reroutes > (context.spent.reroutes ?? 0);
}

/** The one remedy that the event calls for, if any. */
function remedyFor(transition: Transition): string | undefined {
  const { event } = transition;
  if (event.type === "worker.lost") return "replay";
  const { attemptType, sent, consulting } = transition.before.context;
  const isOnNewRoute = attemptType === "reroute" && consulting === undefined;
  if (event.type === "request.built" && isOnNewRoute && sent?.includes(event.request)) return "reroute";
  const busy = event.type === "request.built" ? event.busy : event.type === "model.failed" && event.isBusy && event;
  if (busy) return prefersWayOut(transition, busy.code) ? "replay" : "wait";
  if (event.type === "preparation.failed") return event.code === "config_unavailable" ? "replay" : "reprepare";
  if (event.type !== "model.failed") return failuresOf(transition).find(isSoft)?.onFail;
  if (event.ceiling) return "compact";
  if (event.limit === "fixed") return undefined;
  if (PASSING.includes(event.code) || event.limit === "lowered") return "replay";
  return GARBLED.includes(event.code) ? "regenerate" : event.code === "request_too_large" ? "reprepare" : undefined;
}

const NEXT_STATE: Record<string, string> = {
  wait: "recoverable",
  replay: "recoverable",
  repair: "prepared",
  regenerate: "prepared",
  compact: "prepared",
  reprepare: "routed",
  replan: "routed",
  reroute: "admitted",
  clarify: "awaitingClarification",
};

export const recoveryChangesSomething: Invariant = (transition) => {
  const { event, offer, before, after, memory, moves } = transition;
  const [was, is] = [before.context, after.context];
  if (!entered(transition, "recoverable") || !Object.values(NEXT_STATE).includes(after.state)) return undefined;
  if (forgoesSummary(transition)) return undefined;
  const cause = moves.find(({ to }) => to === "recoverable")?.reason;
  const isNamed = was.policy.rerouteOn?.some((code) => causesOf(transition).includes(code));
  const remedy = after.state === "admitted" && isNamed ? "reroute" : remedyFor(transition);

  const isJudgeReplay = (remedy === "replay" || remedy === "wait") && was.consulting !== undefined;
  if ((memory.fellBack || memory.askedForWaiver) && !isJudgeReplay) return "The run tries again after it has given up.";
  if (remedy === undefined || NEXT_STATE[remedy] !== after.state)
    return `${cause} led to ${after.state}, which is not its remedy.`;
  if (remedy !== "reroute" && is.failure?.remedy !== remedy)
    return `${cause} calls for ${remedy}, and is given ${is.failure?.remedy}.`;
  if (offer.recurs && !(isNamed && remedy === "reroute")) return `${cause} came back unchanged, and is tried again.`;
  if ("fingerprint" in event && event.fingerprint !== undefined && !is.fingerprints?.includes(event.fingerprint))
    return "The failure is not remembered, so its return would go unnoticed.";
  if (was.fingerprints?.some((fingerprint) => !is.fingerprints?.includes(fingerprint)))
    return "An earlier failure is forgotten.";
  if ((remedy === "repair" || remedy === "replan") && is.feedback?.kind !== remedy)
    return "The model is not told what to change.";
  return remedy === "reprepare" && is.package !== undefined && "The context is not loaded anew.";
};

/** A check that gave no answer has said neither yes nor no, for as long as the run can afford to ask it again. */
export const unansweredChecksAreAskedAgain: Invariant = (transition) => {
  const { event, before, after, started, opened } = transition;
  const [was, is] = [before.context, after.context];
  const mayRetry = "unanswered" in event && event.unanswered && was.limits.checkRetries > (was.spent.checkRetries ?? 0);
  if (!mayRetry) return isPostponed(transition) && "The run is postponed, though no check is to be asked again.";
  if (!isPostponed(transition)) return "A check gave no answer, and is not asked again.";
  const isUnmoved = after.state === before.state && is.candidate === was.candidate && is.turn === was.turn;
  return (!isUnmoved || started.length + opened.length > 0) && "The run moves on without the check's answer.";
};

export const onlyReplaysResend: Invariant = (transition) => {
  const { event, before, after, moves } = transition;
  if (event.type === "calls.screened" && after.state === "prepared") {
    const { turn } = after.context;
    const isCircling =
      turn?.calls.length && turn.calls.every(({ repeat, denial }) => repeat || denial === "earlier_call_failed");
    if (!isCircling || moves.at(-1)?.from !== "screening") return false;
    if (before.context.warned) return "A second turn in a row repeats earlier ones, and the model is asked again.";
    return !after.context.warned && "The whole turn repeats earlier ones, and the model is not told.";
  }
  if (event.type !== "request.built" || after.state !== "invoking" || before.context.consulting !== undefined)
    return undefined;
  const { sent, attemptType } = before.context;
  if (sent?.includes(event.request) && attemptType !== "replay" && attemptType !== "regenerate")
    return `A ${attemptType} attempt sends the same request again.`;
  return !after.context.sent?.includes(event.request) && "The request is not remembered as sent.";
};

export const routesAreEligible: Invariant = (transition) => {
  const { event, before, after, world } = transition;
  const [was, is] = [before.context, after.context];
  const tried = was.triedRoutes ?? [];
  if (is.outputs.length === was.outputs.length) {
    const left = took(transition, "recoverable", "admitted") ? [...tried, was.route?.name] : tried;
    if (left.some((name) => name === undefined || !is.triedRoutes?.includes(name)))
      return "A route that was tried can be taken again.";
  }
  if (event.type === "route.reserved")
    return after.state !== "transferred" && "A route for people was not handed to them.";
  if (event.type === "input.incomplete") return after.state === "routed" && "The run goes on without its input.";
  if (event.type !== "routes.assessed") return undefined;

  const open = event.eligible.filter((name) => !tried.includes(name));
  const { router, safeRoute } = stageAt(world, was);
  const isHeard = was.opinions?.some(({ of }) => of === ROUTER);
  const among = (name: string | undefined): string | undefined => open.find((other) => other === name);
  const due =
    !router || open.length < 2 ? open[0] : (among(event.proposed) ?? (isHeard ? among(safeRoute) : undefined));
  const taken = took(transition, "admitted", "routed") ? is.route?.name : undefined;
  if (taken !== due) return `The run takes ${taken ?? "no route"}, and should take ${due ?? "none"}.`;
  return (
    after.state === "prepared" &&
    (isHeard || is.consulting !== ROUTER) &&
    "The router is asked twice, or a model without a route."
  );
};
