import type { Fact, Tally } from "../run/events.ts";
import type { Call, RunContext } from "../run/record.ts";
import { afterReturn, withUsageOf } from "../run/shares.ts";
import { callsOf, callsWith } from "../run/turn.ts";
import { lendToChildren } from "./lending.ts";
import { changeCalls, giveUpOn, settleCalls } from "./turn.ts";
import { inOrder, type Update } from "./update.ts";

/** A run that waits goes back to screening only if there may now be something to do, and not for each of many children. */
function screenAgainAfter(calls: Call[]): (context: RunContext) => Update {
  return (context) =>
    calls.some(({ gated }) => gated) || callsWith(context, "pending").length === 0 ? { screened: undefined } : {};
}

function takeBack(context: RunContext, { child }: Call, { spent, usage, writes, hasLostCall }: Tally): Update {
  const { lent, childUsage, unbilled = [], wrote } = context;
  const used = hasLostCall
    ? { unbilled: [...unbilled, { number: child?.number ?? 0, usage }] }
    : { childUsage: childUsage ? withUsageOf(childUsage, usage) : usage };
  return { ...used, lent: afterReturn(lent, child?.share, spent), wrote: wrote || writes !== undefined || undefined };
}

export function completeCall(context: RunContext, { outcome, tally }: Fact<"call.completed">): Update {
  const call = callsOf(context).find(({ id }) => id === outcome.callId);
  if (!call) return {};
  const child = call.child && { ...call.child, isWaiting: undefined, spent: tally?.spent, writes: tally?.writes };
  return inOrder(
    context,
    (current) => settleCalls(current, [{ result: undefined, ...outcome, completed: true, child }]),
    (current) => (tally ? takeBack(current, call, tally) : {}),
    screenAgainAfter([call]),
  );
}

export function noteChild(context: RunContext, { callId, version, isWaiting }: Fact<"child.moved">): Update {
  return changeCalls(context, (call) =>
    call.id === callId && call.child ? { ...call, child: { ...call.child, heardAt: version, isWaiting } } : call,
  );
}

export function expireCompletions(context: RunContext): Update {
  const expired = callsWith(context, "pending").filter(({ expiresAtMs = Infinity }) => expiresAtMs <= context.nowMs);
  return inOrder(
    context,
    (current) => changeCalls(current, (call) => (expired.includes(call) ? giveUpOn(call) : call)),
    screenAgainAfter(expired),
  );
}

/** Screening that could not be done is tried again once the pending calls have their outcomes. */
export function awaitOutcomes(): Update {
  return { screened: true };
}

/** The child joins the last turn, whose own calls are all over. No model asked for it, so it is no tool call. */
export function startFallbackChild(context: RunContext, { child }: Fact<"fallback.delegated">): Update {
  const { callCount = 0, outputs, turn = { stage: outputs.length, calls: [] } } = context;
  const call: Call = {
    id: `c${callCount + 1}`,
    toolCallId: "fallback",
    tool: child.workflow,
    input: child.input,
    risk: "read",
    status: "pending",
    dispatches: 1,
    child,
  };
  const joined = { turn: { ...turn, calls: [...turn.calls, call] }, callCount: callCount + 1 };
  return inOrder({ ...context, ...joined }, lendToChildren, awaitOutcomes);
}
