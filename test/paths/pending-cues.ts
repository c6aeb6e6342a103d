import type { Fact } from "../../run/events.ts";
import type { Call, Child } from "../../run/record.ts";
import { callsOf, liveChildren } from "../../run/turn.ts";
import type { ChildFate, Cue, Cues, Waypoint } from "./cue.ts";

// What tokens and children can bring. A child here spends nothing, and stands still until a cue lets it go.

const usage = { inputTokens: 0, outputTokens: 0, estimated: false, modelCalls: 0, toolCalls: 0, cost: 0 };

export const childOn = (input: string): Child => ({ workflow: "errand", version: 1, input, most: {} });

function endOf({ id: callId }: Call, status: "succeeded" | "failed"): Fact {
  return { type: "call.completed", outcome: { callId, status, result: "end" }, tally: { spent: {}, usage } };
}

/** The runtime cancels the children of a run that is to end, and nothing can come between. */
export function stoppingCue({ record: { context } }: Waypoint): Cue | undefined {
  const [child] = context.ending ? liveChildren(context) : [];
  return child && { type: "the child is stopped", facts: [endOf(child, "failed")], isFromChild: true };
}

function releases(call: Call): Cue[] {
  const release = (fate: ChildFate, fact: Fact): Cue => ({
    type: `the child ${fate}`,
    act: { kind: "release", child: call.input, fate },
    facts: [fact],
  });
  if (call.child?.isWaiting) return [];
  const fails = release("fails", endOf(call, "failed"));
  if (call.child?.isFallback) return [fails];
  const waits = release("waits", { type: "child.moved", callId: call.id, version: 1, isWaiting: true });
  return [release("is accepted", endOf(call, "succeeded")), fails, waits];
}

function completions({ id: callId, status, reconciled }: Call, isOverruled: boolean): (Cue | false)[] {
  const isOpen = ["running", "pending", "unknown"].includes(status);
  const complete = (outcome: "succeeded" | "failed"): Cue => ({
    type: `the token says that the call ${outcome}`,
    act: { kind: "complete", callId, completion: outcome === "failed" ? { error: "No." } : { output: "done" } },
    facts: [{ type: "call.completed", outcome: { callId, status: outcome, result: "done" } }],
  });
  const wasRuledOut = status === "failed" && reconciled === true && !isOverruled;
  return [(isOpen || wasRuledOut) && complete("succeeded"), isOpen && complete("failed")];
}

export const pendingCues: Cues = ({ record: { context } }) => [
  ...liveChildren(context).flatMap(releases),
  ...callsOf(context).flatMap((call) => (call.deferral ? completions(call, context.wrote === true) : [])),
];
