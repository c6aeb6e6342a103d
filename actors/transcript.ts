import type { Call, Ref, Turn } from "../contract/record.ts";
import type { Job } from "./job.ts";

// The record holds only the latest turn. Each earlier one is a payload that the next links to, written once.

export type Reader = Pick<Job, "context" | "payloads">;

/** Oldest first. */
export async function turnsOf({ context, payloads }: Reader): Promise<Turn[]> {
  const turns: Turn[] = [];
  for (let turn = context.turn; turn; ) {
    turns.push(turn);
    if (turn.previous === undefined) break;
    if (!payloads.has(turn.previous)) await payloads.load();
    turn = await payloads.shared<Turn>(turn.previous);
  }
  const corrections = context.ruledOut?.filter(({ result }) => result !== undefined) ?? [];
  return turns.reverse().map((turn) => corrections.reduce(corrected, turn));
}

function corrected(turn: Turn, { callId, result }: { callId: string; result?: Ref }): Turn {
  if (!turn.calls.some(({ id }) => id === callId)) return turn;
  const correct = (call: Call): Call =>
    call.id === callId ? { ...call, status: "succeeded", result, reconciled: false, overruled: true } : call;
  return { ...turn, calls: turn.calls.map(correct) };
}

/** Makes room in the record for a new turn. */
export function archiveTurn({ context, payloads }: Reader): Ref | undefined {
  return context.turn && payloads.put(context.turn);
}
