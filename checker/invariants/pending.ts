import { step } from "../../machines/step.ts";
import { SHARED_LINES } from "../../run/budget.ts";
import type { Call } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import type { Transition } from "../transition.ts";
import { toolNamed } from "../world.ts";
import { callIn, childrenLeft, type Invariant, leftOf } from "./invariant.ts";

/** The calls whose child runs this transition starts, a fallback's included. */
export function childrenStarted({ before, after }: Transition): Call[] {
  if (before.context.turn === after.context.turn) return [];
  return callsOf(after.context).filter(
    ({ id, child, status }) => child && status === "pending" && callIn(before, id)?.status !== "pending",
  );
}

const tellsChildren = ({ after }: Transition): boolean =>
  after.unsettled?.some((owed) => "tell" in owed && owed.tell === "children") === true;

export const childrenEndFirst: Invariant = (transition) => {
  const { before, after } = transition;
  const left = childrenLeft(transition);
  if (left.length === 0) return undefined;
  if (isTerminal(after.state)) return `The run is ${after.state} while a child of it lives.`;
  const lost = left.find(({ id }) => callIn(after, id)?.status !== "pending");
  if (lost) return `The run loses sight of the child of ${lost.tool}, which has not ended.`;
  const isNews = after.context.ending !== undefined && before.context.ending === undefined;
  return isNews && !tellsChildren(transition) && "The run is to end, and its children will not be told.";
};

/** A child's id follows from its number, so a run starts once just if its number is given once. */
export const childrenStartOnce: Invariant = (transition) => {
  const { before, after, started, world } = transition;
  const begun = childrenStarted(transition);
  const missed = started.find((call) => toolNamed(world, before.context, call.tool)?.child && !begun.includes(call));
  if (missed) return `${missed.tool} is dispatched, and starts no child.`;
  const { childCount: count = 0, ending } = before.context;
  if ((after.context.childCount ?? 0) !== count + begun.length) return "The run's children are miscounted.";
  if (begun.some(({ id, child }, at) => child?.number !== count + at + 1 || callIn(before, id)?.dispatches))
    return "A child starts a second time, or under the number of another.";
  if (childrenLeft(transition).some(({ id, child }) => callIn(after, id)?.child?.number !== child?.number))
    return "A live child gets a new number, and so would start again.";
  if (begun.length === 0) return undefined;
  return ending
    ? "A child starts in a run that is ending."
    : !tellsChildren(transition) && "Nobody will create the child.";
};

/** A child spends at most its share, so a tree keeps to its root's limits if what is spent and lent does. */
export const treesKeepToTheBudget: Invariant = (transition) => {
  const { event, before, after } = transition;
  const begun = childrenStarted(transition);
  const ending = event.type === "call.completed" ? event : undefined;
  if (begun.length === 0 && !ending?.tally && before.context.lent === after.context.lent) return undefined;
  const ended = ending?.tally && callIn(before, ending.outcome.callId)?.child;

  for (const line of SHARED_LINES) {
    const shares = begun.reduce((sum, { child }) => sum + (child?.share?.[line] ?? 0), 0);
    const returned = (ended?.share?.[line] ?? 0) - (ending?.tally?.spent[line] ?? 0);
    if ((after.context.lent?.[line] ?? 0) !== (before.context.lent?.[line] ?? 0) + shares - returned)
      return `What is lent of ${line} is not the live children's shares and what the others have spent.`;
    if (begun.length === 0 || before.context.limits[line] === undefined) continue;
    if (begun.some(({ child }) => child?.share?.[line] === undefined)) return `A child has no limit on ${line}.`;
    if (shares > 0 && leftOf(transition, line, "after") < 0)
      return `More ${line} are spent and lent than the budget has.`;
  }
  return undefined;
};

/** The completion is taken as it was given. Sent again, with either outcome, it changes nothing. */
export const callsCompleteOnce: Invariant = ({ event, offer, after }) => {
  if (event.type !== "call.completed") return undefined;
  const { outcome } = event;
  const call = callIn(after, outcome.callId);
  if (!offer.ruledOut && (call?.status !== outcome.status || call.result !== outcome.result))
    return `${call?.tool} was completed as ${outcome.status}, and is ${call?.status}.`;
  const isTakenAgain = (status: "succeeded" | "failed"): boolean =>
    step(after, { ...event, outcome: { ...outcome, status } }, after.context.version + 1).applied;
  return (isTakenAgain("succeeded") || isTakenAgain("failed")) && `${call?.tool ?? "A call"} can be completed twice.`;
};
