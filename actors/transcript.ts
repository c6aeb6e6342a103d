import type { Payloads } from "../contract/payloads.ts";
import type { Call, Ref, Turn } from "../contract/record.ts";
import type { Job } from "./job.ts";

// The record holds only the latest turn. Each earlier one is a payload that the next links to, written once.

export type Reader = Pick<Job, "context" | "payloads">;

/** The chain as far as it has been read, oldest first, so that no turn has to walk all of it again. */
const chains = new WeakMap<Payloads, { refs: Ref[]; turns: Turn[] }>();

async function turnsUpTo(payloads: Payloads, last: Ref): Promise<Turn[]> {
  const { refs, turns } = chains.get(payloads) ?? { refs: [], turns: [] };
  const unread: { refs: Ref[]; turns: Turn[] } = { refs: [], turns: [] };
  let ref: Ref | undefined = last;
  for (; ref !== undefined && refs.lastIndexOf(ref) < 0; ref = unread.turns.at(-1)?.previous) {
    if (!payloads.has(ref)) await payloads.load();
    unread.refs.push(ref);
    unread.turns.push(await payloads.get<Turn>(ref));
  }
  const known = ref === undefined ? 0 : refs.lastIndexOf(ref) + 1;
  if (unread.refs.length === 0) return turns.slice(0, known);
  const chain = {
    refs: refs.slice(0, known).concat(unread.refs.reverse()),
    turns: turns.slice(0, known).concat(unread.turns.reverse()),
  };
  chains.set(payloads, chain);
  return chain.turns.slice();
}

/** Oldest first. The archived ones are the same objects each time, and must not be changed. */
export async function turnsOf({ context: { turn, ruledOut }, payloads }: Reader): Promise<Turn[]> {
  if (!turn) return [];
  const turns = turn.previous === undefined ? [] : await turnsUpTo(payloads, turn.previous);
  turns.push(turn);
  const corrections = ruledOut?.filter(({ result }) => result !== undefined);
  return corrections ? turns.map((each) => corrections.reduce(corrected, each)) : turns;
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
