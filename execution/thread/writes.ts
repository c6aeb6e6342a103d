import { shortHash } from "../../base/digest.ts";
import { expiryOf } from "../../run/approval.ts";
import type { Call, Turn } from "../../run/record.ts";
import type { WriteEntry } from "../../run/thread/entries.ts";
import { isWrite } from "../../run/turn.ts";
import { correctionsOf } from "../calls/history.ts";
import { fingerprintOf } from "../calls/repetition.ts";
import type { Execution, Reader } from "../execution.ts";
import type { Thread } from "./thread.ts";

// "The same write" spans a thread. Each commit that changes how a write stands also says so in the thread's log, and
// only the run that has the turn screens calls. So no two runs can each take the same write for the first.

type Likeness = Pick<Call, "tool" | "input" | "args">;

const STATES: Partial<Record<Call["status"], WriteEntry["state"]>> = {
  asked: "pending",
  granted: "pending",
  running: "unknown",
  unknown: "unknown",
  succeeded: "done",
};

/** For the arguments as proposed, and as parsed. */
async function keysOf(reader: Reader, thread: Thread, { tool, input, args = input }: Likeness): Promise<string[]> {
  const prints = [...new Set([input, args])].map((ref) => fingerprintOf(reader, ref, thread.head?.salt));
  return [...new Set((await Promise.all(prints)).map((print) => shortHash(`${print} ${tool}`)))];
}

/** What the thread has yet to be told of the writes in these turns. */
export async function writeEntries(reader: Reader, thread: Thread, turns: Iterable<Turn>): Promise<WriteEntry[]> {
  const { run, requests } = reader.context;
  const known = thread.log.turnOf(run.id)?.writes;
  const overruled = new Set(correctionsOf(reader.context).map(({ callId }) => callId));
  const entries: WriteEntry[] = [];
  for (const call of [...turns].flatMap(({ calls }) => calls).filter(isWrite)) {
    const { id: callId, tool, args = call.input } = call;
    const before = known?.get(callId);
    const state = overruled.delete(callId) ? "done" : (STATES[call.status] ?? "none");
    const isSame = before?.args === args;
    if (state === (before?.state ?? "none") && (isSame || state === "none")) continue;
    const request = requests?.find((each) => each.callId === callId);
    entries.push({
      kind: "write",
      runId: run.id,
      callId,
      state,
      keys: isSame ? before.keys : await keysOf(reader, thread, call),
      tool,
      args,
      untilMs: request ? expiryOf(request) : undefined,
      isKnownRepeat: request?.duplicateOf !== undefined || undefined,
    });
  }
  for (const callId of overruled) {
    const before = known?.get(callId);
    if (!before || before.state === "done") continue;
    const { at: _at, ...entry } = before;
    entries.push({ ...entry, state: "done" });
  }
  return entries;
}

export interface ThreadTwins {
  /** Another turn has asked for this write, and may yet run it. */
  isPending?: boolean;
  /** The one that ran in another turn, or may have. */
  original?: string;
  /** The reviewer who approved this call was told that it is a repeat. */
  isKnownRepeat?: boolean;
}

export async function twinsInThread(execution: Execution, call: Likeness & { id?: string }): Promise<ThreadTwins> {
  if (!execution.thread) return {};
  const thread = await execution.thread();
  const own = thread.log.turnOf(execution.context.run.id);
  const twins = thread.log
    .writesLike(await keysOf(execution, thread, call))
    .filter((write) => own?.writes.get(write.callId) !== write);
  const nowMs = execution.services.clock.now();
  const original = twins.find(({ state }) => state === "done" || state === "unknown");
  return {
    isPending: twins.some(({ state, untilMs = Infinity }) => state === "pending" && nowMs < untilMs),
    original: original && `${original.runId}:${original.callId}`,
    isKnownRepeat: own?.writes.get(call.id ?? "")?.isKnownRepeat === true,
  };
}
