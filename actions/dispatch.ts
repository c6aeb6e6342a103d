import { spend } from "../run/budget.ts";
import type { CallOutcome, Fact } from "../run/events.ts";
import type { Call, RunContext } from "../run/record.ts";
import { callsOf, callsWith, isRepeatedWrite, isWrite, nextGatedCall, readyReads } from "../run/turn.ts";
import { changeCalls } from "./turn.ts";
import { inOrder, type Update } from "./update.ts";

/** A call leaves "granted" here and never returns to it, which is what makes its approval work once. */
function dispatch(context: RunContext, calls: Call[]): Update {
  const started = changeCalls(context, (call) => {
    if (!calls.includes(call)) return call;
    const deadlineAtMs = context.nowMs + (call.timeoutMs ?? 0);
    return { ...call, status: "running", dispatches: (call.dispatches ?? 0) + 1, deadlineAtMs };
  });
  return { ...started, spent: spend(context.spent, { toolCalls: calls.length }) };
}

export function dispatchReads(context: RunContext): Update {
  return dispatch(context, readyReads(context));
}

export function consumeGrant(context: RunContext): Update {
  const call = nextGatedCall(context);
  return call ? dispatch(context, [call]) : {};
}

export function repeatCalls(context: RunContext): Update {
  return dispatch({ ...context, spent: spend(context.spent, { replays: 1 }) }, callsWith(context, "unknown"));
}

function settleCalls(context: RunContext, outcomes: (CallOutcome & Pick<Call, "reconciled">)[]): Update {
  const byCall = new Map(outcomes.map(({ callId, ...outcome }) => [callId, outcome]));
  return inOrder(
    context,
    (current) =>
      changeCalls(current, (call) =>
        byCall.has(call.id) ? { ...call, ...byCall.get(call.id), settledAtMs: current.nowMs } : call,
      ),
    (current) => (callsWith(current, "succeeded").some(isWrite) ? { wrote: true } : {}),
  );
}

/** When a repeated write says that nothing happened, the dispatch before it still may have. */
export function recordOutcomes(context: RunContext, { outcomes }: Fact<"calls.settled">): Update {
  const repeated = callsWith(context, "running").filter(isRepeatedWrite);
  const isInDoubt = ({ callId, status }: CallOutcome): boolean =>
    status === "failed" && repeated.some(({ id }) => id === callId);
  return settleCalls(
    context,
    outcomes.map((outcome) => (isInDoubt(outcome) ? { ...outcome, status: "unknown" } : outcome)),
  );
}

export function loseCalls(context: RunContext): Update {
  return changeCalls(context, (call) => (call.status === "running" ? { ...call, status: "unknown" } : call));
}

/** A read that can't be repeated has simply failed: whether it ran changes nothing. */
export function failUnknownReads(context: RunContext): Update {
  return changeCalls(context, (call) =>
    call.status === "unknown" && !isWrite(call) ? { ...call, status: "failed" } : call,
  );
}

export function recordLateReceipt(context: RunContext, { outcome }: Fact<"receipt.arrived">): Update {
  return settleCalls(context, [{ result: undefined, ...outcome }]);
}

export function recordReconciliation(
  context: RunContext,
  { callId, happened, result }: Fact<"call.reconciled">,
): Update {
  const settled = settleCalls(context, [
    { callId, status: happened ? "succeeded" : "failed", result, reconciled: true },
  ]);
  if (happened) return settled;
  const { reservation, needs } = callsOf(context).find(({ id }) => id === callId) ?? {};
  const freed = reservation && needs && { id: reservation.id, needs };
  return { ...settled, ruledOut: [...(context.ruledOut ?? []), { callId, ...(freed && { freed }) }] };
}

/** The call may be in an archived turn, which is never rewritten, so the correction is kept beside it. */
export function overruleOperator({ ruledOut }: RunContext, { outcome }: Fact<"receipt.arrived">): Update {
  const { callId, result } = outcome;
  return {
    wrote: true,
    ruledOut: ruledOut?.map((ruling) => (ruling.callId === callId ? { ...ruling, result } : ruling)),
  };
}
