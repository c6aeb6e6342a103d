import { SUMMARISER } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import { isSteeredAfter } from "../transition.ts";
import { stageAt } from "../world.ts";
import { callIn, childrenLeft, entered, type Invariant, leftOf } from "./invariant.ts";

export const messagesAreHeard: Invariant = (transition) => {
  const { event, before, after, memory, opened } = transition;
  if (!isSteeredAfter(transition)) return undefined;
  if (after.state === "accepted" || after.context.outputs.length > before.context.outputs.length)
    return "A candidate goes through, and no model was sent the requester's message.";
  const isForAnswer = event.type === "request.built" && before.context.consulting === undefined;
  if (isForAnswer && after.state === "invoking") return "The model is asked without the requester's message.";
  const isOffPath = memory.fellBack || memory.askedForWaiver || opened[0]?.kind === "waiver";
  const isUnderReview = after.context.requests?.some(({ kind }) => kind === "candidate");
  return isUnderReview && !isOffPath && "A reviewer is asked about a candidate from before the message.";
};

/** A message is taken just if a model call can follow it. It is judged also where the chart has ignored it. */
export const messagesCanBeAnswered: Invariant = (transition) => {
  const { event, before, memory, world, applied } = transition;
  if (event.type !== "run.steered") return undefined;
  const isPastAsking =
    memory.fellBack || memory.askedForWaiver || before.context.ending || stageAt(world, before.context).list;
  const lines = ["steers", "modelCalls", "tokens", "activeMs"] as const;
  // A live child may give all of its share back.
  const lentOf = (line: (typeof lines)[number]): number =>
    childrenLeft(transition).reduce((sum, { child }) => sum + (child?.share?.[line] ?? 0), 0);
  const canBeAnswered = !isPastAsking && lines.every((line) => leftOf(transition, line, "before") + lentOf(line) > 0);
  if (applied) return !canBeAnswered && "A message is taken that no model call can follow.";
  return canBeAnswered && "A message is turned away, though a model could be sent it.";
};

/** Until a model has been sent the message, each call that has not started is from before it. */
export const withdrawnCallsNeverRun: Invariant = (transition) => {
  if (!isSteeredAfter(transition)) return undefined;
  const { before, after, started } = transition;
  const fresh = started.find(({ id }) => !callIn(before, id)?.dispatches);
  if (fresh) return `${fresh.tool} starts, though it was proposed before the requester's message.`;
  const waiting = callsOf(after.context).find(({ status }) =>
    ["proposed", "ready", "asked", "granted"].includes(status),
  );
  return waiting && `${waiting.tool} can still start, though it was proposed before the requester's message.`;
};

export const compactionsArePaidFor: Invariant = (transition) => {
  const { event, before, after, spends } = transition;
  const [was, is] = [before.context, after.context];
  const isSummarised = event.type === "model.replied" && was.consulting === SUMMARISER;
  if (isSummarised && (is.reply !== was.reply || is.consulting !== undefined || after.state !== "prepared"))
    return "A summary passes for an answer.";
  const hasFailed = event.type === "request.blocked" || entered(transition, "recoverable");
  if (was.consulting === SUMMARISER && hasFailed && after.state !== "prepared" && after.state !== "recoverable")
    return "A summary's failure passes for the run's own.";
  if (was.compaction === is.compaction && event.type !== "request.oversized") return undefined;

  const added = (is.compaction?.due?.length ?? 0) > (was.compaction?.due?.length ?? 0);
  const isDrafted = is.compaction?.drafted !== undefined && is.compaction.drafted !== was.compaction?.drafted;
  if (event.type !== "request.oversized")
    return (isDrafted || (added && !isSummarised)) && "The conversation is cut, though no request was too long.";
  if (entered(transition, "recoverable"))
    return leftOf(transition, "compactions", "before") > 0 && "A request stays too long, with a compaction left.";
  if (spends.compactions !== 1) return "A compaction spends nothing of its line.";
  const isAsAsked = event.toSummarise ? isDrafted && !added && is.consulting === SUMMARISER : added && !isDrafted;
  return !isAsAsked && "The cuts are dropped, or are made without the summary that they need.";
};
