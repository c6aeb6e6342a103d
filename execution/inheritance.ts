import type { Call, RunContext, RunRecord, Turn } from "../run/record.ts";
import type { Payloads } from "../run/stored/payloads.ts";
import { isWrite } from "../run/turn.ts";
import type { Reader } from "./execution.ts";

// A fork begins in `received`, like any run, but not empty. It has what its origin had done: the stages that passed, the
// conversation, and the calls with their outcomes. It has nothing of what was decided or under way: no route, context,
// candidate, request or grant, and nothing spent.

export type Inheritance = Pick<
  RunContext,
  | "input"
  | "outputs"
  | "answers"
  | "steers"
  | "steersSent"
  | "conversation"
  | "turn"
  | "callCount"
  | "wrote"
  | "ruledOut"
>;

/** A turn with this stage belongs to no stage, and is there only for its receipts. */
const NO_STAGE = -1;

const isFallback = ({ child }: Call): boolean => child?.isFallback === true;

/** Its reservation was closed when the origin ended. A read that was in flight then will never have a result. */
function inheritedCall(call: Call): Call {
  const isLostRead = call.status === "unknown" && !isWrite(call);
  return { ...call, reservation: undefined, status: isLostRead ? "failed" : call.status };
}

/** A fallback's child joined it, and is no part of the work that goes on. */
function inheritedTurn(turn: Turn, payloads: Payloads): Turn {
  const calls = turn.calls.map(inheritedCall);
  if (!calls.some(isFallback)) return { ...turn, calls };
  const aside: Turn = { previous: turn.previous, stage: NO_STAGE, calls: calls.filter(isFallback) };
  if (calls.every(isFallback) && turn.reply === undefined) return aside;
  return { ...turn, previous: payloads.put(aside), calls: calls.filter((call) => !isFallback(call)) };
}

/** `payloads` are the fork's. The last stage is done again, even if it passed. */
export function inheritanceOf({ context, payloads }: Reader): Inheritance {
  const { input, outputs, policy, answers, steers, steersSent, conversation, turn, callCount, wrote, ruledOut } =
    context;
  return {
    input,
    outputs: outputs.slice(0, policy.stages.length - 1),
    answers,
    steers,
    steersSent,
    // One that resumed leans on what its run has said in the thread, which the fork replaces. It is built anew from the turns.
    conversation: conversation?.resumed ? undefined : conversation,
    turn: turn && inheritedTurn(turn, payloads),
    callCount,
    wrote,
    ruledOut: ruledOut?.map(({ callId, result }) => ({ callId, result })),
  };
}

/** A new run's record, with what its identity says that it inherits. */
export async function withInheritance(record: RunRecord, payloads: Payloads): Promise<RunRecord> {
  const { fork } = record.context.run;
  if (!fork) return record;
  return { ...record, context: { ...record.context, ...(await payloads.get<Inheritance>(fork.inheritance)) } };
}
