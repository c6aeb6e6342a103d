import { MAX_CALLS_PER_REPLY } from "../../base/limits.ts";
import type { ProposedCall } from "../../run/events.ts";
import type { Call, Ref, Turn } from "../../run/record.ts";
import type { Scope } from "../../run/scope.ts";
import { isCallsStage, isWrite } from "../../run/turn.ts";
import type { Stage } from "../../workflow/definition.ts";
import type { Execution, Reader } from "../execution.ts";
import { within } from "../user-code.ts";
import { CallHistory, currentTurn } from "./history.ts";

/** The calls that a calls stage derives from the value before it. */
export async function plannedCalls(execution: Execution, stage: Stage, scope: Scope): Promise<ProposedCall[]> {
  const listed = await within(execution, () => stage.list?.(scope.previous, scope));
  if (!Array.isArray(listed) || listed.some((call) => typeof call?.tool !== "string")) {
    throw new Error(`Stage "${stage.name}" must return a list of { tool, args }.`);
  }
  if (listed.length > MAX_CALLS_PER_REPLY)
    throw new Error(`Stage "${stage.name}" lists more than ${MAX_CALLS_PER_REPLY} calls.`);
  return listed.map(({ tool, args }, index) => ({
    toolCallId: `${stage.name}_${index + 1}`,
    tool,
    input: execution.payloads.put(args),
  }));
}

const mayHaveWritten = (call: Call): boolean =>
  call.child?.writes !== undefined || (isWrite(call) && ["succeeded", "unknown"].includes(call.status));
const isDone = (call: Call): boolean => call.status === "succeeded" && mayHaveWritten(call);

/**
 * For a fork whose origin had begun to write in this calls stage: the same list, since deriving it again could give a
 * write that has happened other arguments. The writes that succeeded move into the new turn as they are.
 */
export async function resumedCalls(reader: Reader): Promise<{ calls: ProposedCall[]; previous: Ref } | undefined> {
  const { context, payloads } = reader;
  const turn = isCallsStage(context) ? currentTurn(context) : undefined;
  if (!turn) return undefined;
  // Each earlier fork has left a turn of this stage.
  const tries = (await CallHistory.of(reader)).turns().filter(({ stage }) => stage === turn.stage);
  if (!tries.some(({ calls }) => calls.some(mayHaveWritten))) return undefined;
  const calls = turn.calls.map((call) => {
    const { toolCallId, tool, input } = call;
    return { toolCallId, tool, input, done: isDone(call) ? call : undefined };
  });
  return {
    calls,
    previous: payloads.put({ ...turn, calls: turn.calls.filter((call) => !isDone(call)) } satisfies Turn),
  };
}
