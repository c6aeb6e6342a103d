import { messageOf } from "../contract/errors.ts";
import type { CallOutcome } from "../contract/events.ts";
import { toJson } from "../contract/json.ts";
import type { Call, Ref, Turn } from "../contract/record.ts";
import { shareSignal } from "../contract/signals.ts";
import { callsWith, isRepeatedWrite, isWrite } from "../contract/turn.ts";
import { findTool, type RegisteredTool } from "../tools/registry.ts";
import { isToolFailure } from "../tools/tool.ts";
import { idempotencyKeyOf } from "./call-reports.ts";
import { configure, placeOf } from "./configuration.ts";
import { messagesBeforeTurn } from "./conversation.ts";
import type { Actor, Assignment } from "./job.ts";
import { callPolicyOf, readArgs } from "./pipeline.ts";
import { infoOf } from "./reading.ts";
import { isRepeat } from "./repetition.ts";
import { type SpanPlan, traced } from "./telemetry.ts";
import { turnsOf } from "./transcript.ts";
import { errorText, ifWithin, isStoreFault, keepError, NEVER, scrub } from "./user-code.ts";

const LONGEST_FAILURE = 10_000;

/** The tool has acted, so its receipt must be kept whatever it returned. */
function keepOutput(job: Assignment, output: unknown): Ref {
  try {
    return job.payloads.put(output);
  } catch {
    try {
      return job.payloads.put(toJson(output));
    } catch (error) {
      return job.payloads.put(
        `The call succeeded, but its result could not be stored: ${errorText(job.services, error)}`,
      );
    }
  }
}

async function keepShown(
  job: Assignment,
  tool: RegisteredTool,
  call: Call,
  args: unknown,
  output: unknown,
): Promise<Ref | undefined> {
  try {
    return tool.show && job.payloads.put(await tool.show(args, output, call.toolCallId));
  } catch {
    // The tool's author meant to keep the plain result from the model.
    return job.payloads.put({ type: "text", value: "The call succeeded, but its result could not be shown." });
  }
}

/** An operator reads this before saying whether the write happened, and a repeat speaks only for itself. */
function failure({ payloads }: Assignment, call: Call, why: string): CallOutcome {
  const text = isRepeatedWrite(call) ? `An earlier attempt may have taken effect. Its repeat had none: ${why}` : why;
  return { callId: call.id, status: "failed", result: payloads.put(text) };
}

async function execute(
  job: Assignment,
  tool: RegisteredTool,
  call: Call,
  args: unknown,
  signal: AbortSignal,
): Promise<CallOutcome> {
  const { id: callId, toolCallId } = call;
  const info = { ...infoOf(job), signal, callId, toolCallId, idempotencyKey: idempotencyKeyOf(job.context.run, call) };
  try {
    const output = await tool.run(args, info, () => messagesBeforeTurn(job));
    return {
      callId,
      status: "succeeded",
      result: keepOutput(job, output),
      shown: await keepShown(job, tool, call, args, output),
    };
  } catch (error) {
    if (isToolFailure(error)) return failure(job, call, messageOf(error).slice(0, LONGEST_FAILURE));
    return { callId, status: isWrite(call) ? "unknown" : "failed", result: keepError(job, error) };
  }
}

/** A write is never stopped for a cancellation or a lost lease, only at its deadline: its receipt is worth waiting for. */
async function executeInTime(job: Assignment, tool: RegisteredTool, call: Call, args: unknown): Promise<CallOutcome> {
  const { clock } = job.services;
  const stopper = new AbortController();
  const running = execute(job, tool, call, args, stopper.signal);
  const signal = isWrite(call) ? NEVER : job.signal;
  const outcome = await ifWithin(
    { services: job.services, signal },
    () => running,
    (call.deadlineAtMs ?? 0) - clock.now(),
  );
  if (outcome) return outcome;
  stopper.abort(signal.reason ?? new DOMException("The tool's deadline has passed.", "TimeoutError"));
  if (isWrite(call))
    job.deliverLate(
      running.then((late) => (late.status === "unknown" ? undefined : { type: "receipt.arrived", outcome: late })),
    );
  return { callId: call.id, status: "unknown" };
}

const ERROR_TYPES = { succeeded: undefined, failed: "call_failed", unknown: "outcome_unknown" };

function spanOf({ context, services }: Assignment, call: Call): SpanPlan<CallOutcome> {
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

async function perform(job: Assignment, tools: RegisteredTool[], turns: Turn[], call: Call): Promise<CallOutcome> {
  const tool = findTool(tools, call.tool);
  if (!tool || call.args === undefined || callPolicyOf(job, tool) !== call.policy)
    return failure(job, call, "The tool has changed or gone, and was not called.");
  let args: unknown;
  try {
    args = await readArgs(job, tool, call.args);
  } catch (error) {
    if (isStoreFault(error)) throw error;
    return failure(job, call, "The arguments could not be read, so the tool was not called.");
  }
  // A worker that was paused since its commit may have lost the run, or an operator may have ruled the write out.
  if (isWrite(call) && !(await job.confirmLease()))
    return failure(job, call, "The worker lost the run before it called the tool.");
  if (job.services.clock.now() >= (call.deadlineAtMs ?? 0))
    return failure(job, call, "The deadline passed before the tool was called.");
  const outcome = await traced(
    () => spanOf(job, call),
    () => executeInTime(job, tool, call, args),
  );
  return outcome.status === "unknown" || tool.repeatable
    ? outcome
    : { ...outcome, repeat: isRepeat(turns, call, outcome) };
}

/** Runs the calls that were just committed as running. */
export const dispatch: Actor = async (job) => {
  const tools =
    job.handoff.tools ??
    (await configure(placeOf(job)).then(
      ({ tools }) => tools,
      () => [],
    ));
  const turns = await turnsOf(job);
  shareSignal(job.signal);
  const outcomes = await Promise.all(callsWith(job.context, "running").map((call) => perform(job, tools, turns, call)));
  return { type: "calls.settled", outcomes };
};
