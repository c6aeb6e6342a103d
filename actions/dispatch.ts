import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import type { Call, RunContext } from "../run/record.ts";
import { callsOf, callsWith, isRepeatedWrite, isWrite, nextGatedCall, readyReads } from "../run/turn.ts";
import { lendToChildren } from "./lending.ts";
import { changeCalls, settleCalls } from "./turn.ts";
import { inOrder, type Update } from "./update.ts";

/** A call leaves "granted" here and never returns to it, which is what makes its approval work once. */
function dispatch(context: RunContext, calls: Call[]): Update {
  const { nowMs } = context;
  const started = changeCalls(context, (call) => {
    if (!calls.includes(call)) return call;
    const { child, deferral, dispatches = 0, timeoutMs = 0 } = call;
    // These have no code to run here, so no crash can leave it in doubt whether they began.
    const status = child || deferral?.byClient ? "pending" : "running";
    const times = { deadlineAtMs: nowMs + timeoutMs, expiresAtMs: deferral && nowMs + deferral.expiresInMs };
    return { ...call, status, dispatches: dispatches + 1, ...times };
  });
  return { ...started, spent: spend(context.spent, { toolCalls: calls.length }) };
}

export function dispatchReads(context: RunContext): Update {
  const reads = readyReads(context);
  const started = dispatch(context, reads);
  return reads.some(({ child }) => child) ? inOrder({ ...context, ...started }, lendToChildren) : started;
}

export function consumeGrant(context: RunContext): Update {
  const call = nextGatedCall(context);
  return call ? dispatch(context, [call]) : {};
}

export function repeatCalls(context: RunContext): Update {
  return dispatch({ ...context, spent: spend(context.spent, { replays: 1 }) }, callsWith(context, "unknown"));
}

/** The tool is not run again, so this spends nothing. */
export function closeTransaction(context: RunContext): Update {
  return changeCalls(context, (call) =>
    call.status === "unknown" && call.transactional ? { ...call, status: "running", isClosing: true } : call,
  );
}

/** When a repeated write says that nothing happened, the dispatch before it still may have. */
export function recordOutcomes(context: RunContext, { outcomes }: Fact<"calls.settled">): Update {
  const running = new Map(callsWith(context, "running").map((call) => [call.id, call]));
  const news = outcomes.flatMap((outcome) => {
    const call = running.get(outcome.callId);
    // Its token has come back first, and that stands.
    if (!call) return [];
    return outcome.status === "failed" && isRepeatedWrite(call) ? { ...outcome, status: "unknown" as const } : outcome;
  });
  return settleCalls(context, news);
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
export function overruleOperator(
  { ruledOut }: RunContext,
  { outcome }: Fact<"receipt.arrived" | "call.completed">,
): Update {
  const { callId, result } = outcome;
  return {
    wrote: true,
    ruledOut: ruledOut?.map((ruling) => (ruling.callId === callId ? { ...ruling, result } : ruling)),
  };
}
