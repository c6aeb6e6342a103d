import { messageOf } from "../base/errors.ts";
import { MAX_FAILURE_CHARACTERS } from "../base/limits.ts";
import { shareSignal } from "../base/signals.ts";
import { CallHistory } from "../execution/calls/history.ts";
import { keepResult } from "../execution/calls/outputs.ts";
import { idempotencyKeyOf } from "../execution/calls/reports.ts";
import { closeCall, inTransaction } from "../execution/calls/transactions.ts";
import { callPolicyOf, readArgs } from "../execution/calls/vetting.ts";
import { configScopeOf, configure } from "../execution/configuration.ts";
import { messagesBeforeTurn } from "../execution/conversation/extend.ts";
import type { Actor, LeasedExecution } from "../execution/execution.ts";
import { infoOf } from "../execution/scope.ts";
import { type SpanPlan, traced } from "../execution/telemetry.ts";
import { ifWithin, isStoreFault, keepError, NEVER, scrub } from "../execution/user-code.ts";
import type { Transaction } from "../run/transactions.ts";
import type { CallOutcome, HandedOff } from "../run/events.ts";
import type { Call } from "../run/record.ts";
import { tokenOf } from "../run/token.ts";
import { callsWith, isRepeatedWrite, isWrite } from "../run/turn.ts";
import { findTool, type RegisteredTool } from "../tools/registry.ts";
import { isToolFailure } from "../tools/tool.ts";

type Outcome = CallOutcome | HandedOff;

/** An operator reads this before saying whether the write happened, and a repeat speaks only for itself. */
function failure({ payloads }: LeasedExecution, call: Call, why: string): CallOutcome {
  const text = isRepeatedWrite(call) ? `An earlier attempt may have taken effect. Its repeat had none: ${why}` : why;
  return { callId: call.id, status: "failed", result: payloads.put(text) };
}

async function execute(
  execution: LeasedExecution,
  tool: RegisteredTool,
  call: Call,
  args: unknown,
  signal: AbortSignal,
): Promise<Outcome> {
  const { id: callId, toolCallId } = call;
  let isRunning = true;
  const info = {
    ...infoOf(execution),
    signal,
    callId,
    toolCallId,
    idempotencyKey: idempotencyKeyOf(execution.context.run, call),
    ...(call.deferral && { token: tokenOf(execution.context.run, callId) }),
    progress(value: unknown): void {
      const isOfUse = isRunning && !signal.aborted && execution.context.run.stream;
      if (isOfUse) execution.showProgress({ call, args, value });
    },
  };
  const run = (more?: { tx: Transaction }): unknown =>
    tool.run(args, Object.assign(info, more), () => messagesBeforeTurn(execution));
  const keep = (output: unknown): Promise<CallOutcome> => keepResult(execution, tool, call, args, output);
  try {
    if (call.transactional) return await inTransaction(execution, call, signal, async (tx) => keep(await run({ tx })));
    const output = await run();
    return call.deferral ? { callId, status: "pending" } : await keep(output);
  } catch (error) {
    if (isToolFailure(error)) return failure(execution, call, messageOf(error).slice(0, MAX_FAILURE_CHARACTERS));
    const mayHaveActed = isWrite(call) && !call.transactional;
    return { callId, status: mayHaveActed ? "unknown" : "failed", result: keepError(execution, error) };
  } finally {
    isRunning = false;
  }
}

/** A write is never stopped for a cancellation or a lost lease, only at its deadline: its receipt is worth waiting for. */
async function executeInTime(
  execution: LeasedExecution,
  tool: RegisteredTool,
  call: Call,
  args: unknown,
): Promise<Outcome> {
  const { clock } = execution.services;
  const stopper = new AbortController();
  const running = execute(execution, tool, call, args, stopper.signal);
  const signal = isWrite(call) ? NEVER : execution.signal;
  const outcome = await ifWithin(
    { services: execution.services, signal },
    () => running,
    (call.deadlineAtMs ?? 0) - clock.now(),
  );
  if (outcome) return outcome;
  stopper.abort(signal.reason ?? new DOMException("The tool's deadline has passed.", "TimeoutError"));
  if (isWrite(call))
    execution.deliverLate(
      running.then((late) =>
        late.status === "unknown" || late.status === "pending" ? undefined : { type: "receipt.arrived", outcome: late },
      ),
    );
  return { callId: call.id, status: "unknown" };
}

const ERROR_TYPES = { succeeded: undefined, pending: undefined, failed: "call_failed", unknown: "outcome_unknown" };

function spanOf({ context, services }: LeasedExecution, call: Call): SpanPlan<Outcome> {
  const attributes = {
    "gen_ai.tool.name": call.tool,
    "gen_ai.tool.call.id": scrub(services, call.toolCallId),
    "pawl.run.id": context.run.id,
    "pawl.tool.risk": call.risk,
  };
  return {
    operation: "execute_tool",
    subject: call.tool,
    attributes,
    conclude: ({ status }) => ({ "error.type": ERROR_TYPES[status] }),
  };
}

async function perform(
  execution: LeasedExecution,
  tools: RegisteredTool[],
  history: CallHistory,
  call: Call,
): Promise<Outcome> {
  // An earlier dispatch of a transactional call may have committed, and the store can tell.
  const forgo = async (why: string): Promise<CallOutcome> =>
    (call.transactional ? closeCall : failure)(execution, call, why);
  if (call.isClosing) return forgo("The call was interrupted and rolled back, so it had no effect.");
  const tool = findTool(tools, call.tool);
  const isSameKind = !tool?.deferral === !call.deferral && !tool?.child;
  if (!tool || !isSameKind || call.args === undefined || callPolicyOf(execution, tool) !== call.policy)
    return forgo("The tool has changed or gone, and was not called.");
  let args: unknown;
  try {
    args = await readArgs(execution, tool, call.args);
  } catch (error) {
    if (isStoreFault(error)) throw error;
    return forgo("The arguments could not be read, so the tool was not called.");
  }
  // A worker that was paused since its commit may have lost the run, or an operator may have ruled the write out.
  if (isWrite(call) ? !(await execution.confirmLease()) : execution.signal.aborted)
    return forgo("The worker lost the run before it called the tool.");
  if (execution.services.clock.now() >= (call.deadlineAtMs ?? 0))
    return call.transactional
      ? { callId: call.id, status: "unknown" }
      : failure(execution, call, "The deadline passed before the tool was called.");
  const outcome = await traced(
    () => spanOf(execution, call),
    () => executeInTime(execution, tool, call, args),
  );
  return outcome.status === "unknown" || outcome.status === "pending" || tool.repeatable
    ? outcome
    : { ...outcome, repeat: history.isRepeat(call, outcome) };
}

/** Runs the calls that were just committed as running. */
export const dispatch: Actor = async (execution) => {
  const tools =
    execution.handoff.tools ??
    (await configure(configScopeOf(execution)).then(
      ({ tools }) => tools,
      () => [],
    ));
  const history = await CallHistory.of(execution);
  shareSignal(execution.signal);
  const outcomes = await Promise.all(
    callsWith(execution.context, "running").map((call) => perform(execution, tools, history, call)),
  );
  return { type: "calls.settled", outcomes };
};
