import { isTerminal, isWaiting } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import { COUNTED, type CountedLine, LINES, type Line, type Units } from "../lines.ts";
import { waitEndsAt } from "../offers/index.ts";
import { isWriteCall, type Transition } from "../transition.ts";
import { toolNamed } from "../world.ts";
import { callIn, childrenLeft, entered, type Invariant, isPostponed, leftOf, took } from "./invariant.ts";

export const budgetOnlyFalls: Invariant = (transition) => {
  const [was, is] = [transition.before.context, transition.after.context];
  if (was.spent !== is.spent) {
    const refunded = LINES.find((line) => (is.spent[line] ?? 0) < (was.spent[line] ?? 0));
    if (refunded) return `What was spent of ${refunded} went down.`;
    const overdrawn = COUNTED.find((line) => transition.spends[line] && leftOf(transition, line, "after") < 0);
    if (overdrawn) return `More ${overdrawn} are spent than the budget has.`;
  }
  if (was.limits === is.limits) return undefined;
  const raised = LINES.find((line) => (is.limits[line] ?? Infinity) > (was.limits[line] ?? Infinity));
  return raised && `The limit on ${raised} went up.`;
};

/** What the edges that were taken have to cost. */
function priceOf(transition: Transition): Units {
  const { event, before, after, started, opened, moves } = transition;
  const price: Units = { toolCalls: started.length, approvals: opened.length };
  const isRepeating = started.some(({ id }) => callIn(before, id)?.status === "running");
  const isRecovering = moves.some(({ from, to }) => from === "recoverable" && (to === "prepared" || to === "routed"));
  const remedy = after.context.failure?.remedy;
  if (entered(transition, "invoking") && !before.context.failure?.isPrepaid) price.modelCalls = 1;
  if (isPostponed(transition)) price.checkRetries = 1;
  if (isRecovering && remedy === "wait") price.throttles = 1;
  if (entered(transition, "awaitingClarification")) price.clarifications = 1;
  if (took(transition, "recoverable", "admitted")) price.reroutes = 1;
  const isRevising = event.type === "approval.decided" && took(transition, "awaitingApproval", "prepared");
  if (event.type === "run.steered") price.steers = 1;
  if (event.type === "request.oversized" && !entered(transition, "recoverable")) price.compactions = 1;
  if (isRevising || (isRecovering && remedy === "repair")) price.repairs = 1;
  if (isRepeating || (isRecovering && remedy === "replay")) price.replays = 1;
  if (isRecovering && remedy === "regenerate") price.regenerations = 1;
  if (isRecovering && remedy === "reprepare") price.reprepares = 1;
  if (isRecovering && remedy === "replan") price.replans = 1;
  if (event.type === "worker.lost" && leftOf(transition, "takeovers", "before") > 0) price.takeovers = 1;
  return price;
}

/** The run's last act is to ask the store what became of a transaction. */
function endsAfterClosing({ after, started, closing }: Transition, ending: string): boolean {
  return closing.length > 0 && started.length === 0 && after.context.ending === ending && !after.context.requests;
}

export const workSpendsItsLine: Invariant = (transition) => {
  const { event, before, after, spends, started } = transition;
  const price = priceOf(transition);
  const amiss = COUNTED.find((line: CountedLine) => (price[line] ?? 0) !== (spends[line] ?? 0));
  if (amiss) return `It spends ${spends[amiss] ?? 0} of ${amiss}, and should spend ${price[amiss] ?? 0}.`;
  const isOver = isTerminal(after.state) || after.state === "stopping" || endsAfterClosing(transition, "failed");
  if (event.type === "worker.lost" && !price.takeovers && !isOver)
    return "The run goes on after a crash, with no takeover left.";
  const tookMs = (after.context.spent.activeMs ?? 0) - (before.context.spent.activeMs ?? 0);
  const waitedMs =
    before.state === "recoverable" && (price.replays || price.throttles)
      ? (before.context.failure?.retryAfterMs ?? 0)
      : 0;
  if (tookMs !== waitedMs + (isWaiting(before.state) ? 0 : (event.tookMs ?? 0)))
    return "The active time is miscounted.";
  const isWorking = entered(transition, "invoking") || started.length > 0;
  return isWorking
    ? leftOf(transition, "activeMs", "after") <= 0 && "A call starts with no active time left."
    : undefined;
};

export const endingsEnd: Invariant = (transition) => {
  const { event, offer, before, after, started } = transition;
  // A run that has children stops them first, and the ending that it has then is held below.
  const endsAs = (state: string): boolean =>
    endsAfterClosing(transition, state) ||
    (childrenLeft(transition).length > 0
      ? after.state === "stopping" && after.context.ending === state
      : after.state === state);
  if (event.type === "actor.faulted" && !isPostponed(transition))
    return !endsAs("failed") && "A fault in the workflow's code did not fail the run.";
  const isHandedOver = event.type === "approval.decided" && event.decision === "transfer";
  const asked =
    event.type === "run.cancelled" ? "cancelled" : offer.endsLifetime ? "failed" : isHandedOver && "transferred";
  const ending = before.context.ending ?? asked;
  if (!ending || offer.ruledOut) return undefined;
  const completed = event.type === "call.completed" ? event.outcome.callId : undefined;
  const isWriting = callsOf(before.context).some(
    (call) => call.status === "running" && call.id !== completed && isWriteCall(transition, call),
  );
  if (isWriting && event.type !== "calls.settled" && event.type !== "worker.lost") {
    if (after.state !== "dispatching" || started.length > 0) return "The run did not wait for the write in flight.";
    return (
      (after.context.ending !== ending || after.context.requests !== undefined) &&
      `The run is not set to end as ${ending}.`
    );
  }
  const isOutOfTakeovers = event.type === "worker.lost" && endsAs("failed");
  return !endsAs(ending) && !isOutOfTakeovers && `The run had to end as ${ending}, and is ${after.state}.`;
};

const AFTER_EXPIRY: Record<string, string[]> = {
  awaitingClarification: ["cancelled"],
  awaitingReconciliation: ["failed", "stopping"],
  awaitingApproval: ["screening", "cancelled", "transferred"],
  recoverable: ["prepared"],
};

/** A pending call is given up at the time that its tool declares, and no sooner. */
function pendingCallsExpire(transition: Transition): string | undefined {
  const { event, before, after, started, world } = transition;
  for (const { tool, expiresAtMs } of started) {
    const waitMs = toolNamed(world, before.context, tool)?.deferral?.expiresInMs;
    if (expiresAtMs !== (waitMs && event.atMs + waitMs)) return `${tool} does not wait as long as it declares.`;
  }
  if (event.type !== "deadline.passed" || isTerminal(after.state) || after.context.ending) return undefined;
  const amiss = callsOf(before.context).find(
    ({ id, status, expiresAtMs = Infinity }) =>
      status === "pending" && expiresAtMs <= event.atMs === (callIn(after, id)?.status === "pending"),
  );
  return amiss && `${amiss.tool} is not given up just when its time has run out.`;
}

export const waitsExpire: Invariant = (transition) => {
  const { event, offer, before, after, world } = transition;
  const amiss = pendingCallsExpire(transition);
  if (amiss || (event.type === "deadline.passed" && event.atMs < (waitEndsAt(before) ?? Infinity))) return amiss;
  if (event.type === "deadline.passed" && !offer.endsLifetime && event.atMs === before.context.retryAtMs)
    return (after.state !== before.state || !after.effect) && "The postponed work is not started again.";
  if (event.type === "deadline.passed" && !offer.endsLifetime)
    return (
      !AFTER_EXPIRY[before.state]?.includes(after.state) && `The deadline in ${before.state} led to ${after.state}.`
    );
  const { clarification, reconciliation } = world.definition.options;
  const waitMs = { awaitingClarification: clarification, awaitingReconciliation: reconciliation }[after.state as string]
    ?.expiresInMs;
  const isMistimed = waitMs !== undefined && before.state !== after.state && waitEndsAt(after) !== event.atMs + waitMs;
  return isMistimed && "The wait is not as long as the workflow declares.";
};

export const everyCallIsCounted: Invariant = (transition) => {
  const { event, before, after, memory } = transition;
  const [was, is] = [before.context, after.context];
  if (entered(transition, "invoking")) {
    if (event.type !== "request.built" || event.breakerOpen || event.busy)
      return "A model call starts that was not cleared.";
    if (is.attempt?.id === memory.lastAttempt) return "Two attempts share an id, so one would go unbilled.";
    if (
      leftOf(transition, "tokens", "before") <= event.inputTokens ||
      leftOf(transition, "cost", "before") < event.leastCost
    )
      return "A model call starts that the tokens or the cost left can't cover.";
  } else if (after.state === "invoking" && after.effect?.id !== before.effect?.id) return "An attempt is made twice.";

  const isTurnedAway = event.type === "model.failed" && event.isBusy;
  if (is.failure?.isPrepaid && !was.failure?.isPrepaid && !isTurnedAway && is.failure !== was.origin)
    return "The next model call would go uncounted, though none was turned away.";

  // An attempt that is given up has sent its prompt, and may yet write all that it was allowed to.
  const lost = before.state === "invoking" && after.state !== "invoking" ? was.attempt : undefined;
  const tokens = "usage" in event ? event.usage.inputTokens + event.usage.outputTokens : (lost?.inputTokens ?? 0);
  const cost = "usage" in event ? event.cost : (lost?.most?.cost ?? lost?.leastCost ?? 0);
  const unseen = "usage" in event ? 0 : (lost?.most?.outputTokens ?? 0);
  const used = is.usage.inputTokens + is.usage.outputTokens - was.usage.inputTokens - was.usage.outputTokens;
  const charged = (line: Line): number => (is.spent[line] ?? 0) - (was.spent[line] ?? 0);
  return (
    (used !== tokens || charged("tokens") !== tokens + unseen || charged("cost") !== cost) &&
    "Usage is not charged exactly once."
  );
};
