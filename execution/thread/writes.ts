import { shortHash } from "../../base/digest.ts";
import { BY_RULE, expiryOf } from "../../run/approval.ts";
import { isInherited } from "../../run/lineage.ts";
import type { Call, RunIdentity, Turn } from "../../run/record.ts";
import type { WriteEntry } from "../../run/thread/entries.ts";
import type { Placed } from "../../run/thread/log.ts";
import { isWrite } from "../../run/turn.ts";
import { correctionsOf } from "../calls/history.ts";
import { fingerprintOf } from "../calls/repetition.ts";
import type { Execution, Reader } from "../execution.ts";
import type { Thread } from "./thread.ts";

// "The same write" spans a thread, a tree of runs, and a run's forks. Each commit that changes how a write stands also says so in a log
// that they share: the thread's or, for a tree that is in no thread, one of its own. A commit is refused if the log has
// gained a twin of its write since the call was screened. So no two runs can each take the same write for the first.

type Likeness = Pick<Call, "tool" | "input" | "args">;

const STATES: Partial<Record<Call["status"], WriteEntry["state"]>> = {
  asked: "pending",
  granted: "pending",
  running: "unknown",
  pending: "unknown",
  unknown: "unknown",
  succeeded: "done",
};

/** For the arguments as proposed, and as parsed. */
async function keysOf(reader: Reader, thread: Thread, { tool, input, args = input }: Likeness): Promise<string[]> {
  const prints = [...new Set([input, args])].map((ref) => fingerprintOf(reader, ref, thread.head?.salt ?? thread.key));
  return [...new Set((await Promise.all(prints)).map((print) => shortHash(`${print} ${tool}`)))];
}

/** What a run's call is entered under. */
function placeOfWrite(
  { id, salt, ancestors }: RunIdentity,
  callId: string,
): Pick<WriteEntry, "runId" | "callId" | "child"> {
  const [root] = ancestors ?? [];
  return root ? { runId: root.runId, callId: `${id}:${callId}`, child: { runId: id, salt } } : { runId: id, callId };
}

export function entryOfWrite({ log }: Thread, run: RunIdentity, id: string): Placed<WriteEntry> | undefined {
  const { runId, callId } = placeOfWrite(run, id);
  return log.turnOf(runId)?.writes.get(callId);
}

const writerOf = ({ runId, child }: WriteEntry): string => child?.runId ?? runId;

/** Whether another run has entered a twin since the call was screened, and the call has not begun. */
function hasNewTwin({ log }: Thread, { logAt = Infinity }: Call, entry: WriteEntry, before?: WriteEntry): boolean {
  const isGoingAhead = (entry.state === "pending" || entry.state === "unknown") && before?.state !== "unknown";
  const isNews = (twin: Placed<WriteEntry>): boolean =>
    twin.at >= logAt && twin.state !== "none" && writerOf(twin) !== writerOf(entry);
  return isGoingAhead && log.writesLike(entry.keys).some(isNews);
}

/** A rule's grant is not entered, since the call is screened once more and then dispatched. */
function stateOf({ status, grant }: Call): WriteEntry["state"] {
  return status === "granted" && grant?.request === BY_RULE ? "none" : (STATES[status] ?? "none");
}

/** What the log has yet to be told of the writes in these turns. Undefined if one of them has to be screened again. */
export async function writeEntries(
  reader: Reader,
  thread: Thread,
  turns: Iterable<Turn>,
): Promise<WriteEntry[] | undefined> {
  const { run, requests } = reader.context;
  const overruled = new Set(correctionsOf(reader.context).map(({ callId }) => callId));
  const entries: WriteEntry[] = [];
  const isOwnWrite = (call: Call): boolean => isWrite(call) && !isInherited(run, call);
  for (const call of [...turns].flatMap(({ calls }) => calls).filter(isOwnWrite)) {
    const { id: callId, tool, args = call.input } = call;
    const before = entryOfWrite(thread, run, callId);
    const state = overruled.delete(callId) ? "done" : stateOf(call);
    const isSame = before?.args === args;
    if (state === (before?.state ?? "none") && (isSame || state === "none")) continue;
    const request = requests?.find((each) => each.callId === callId);
    const entry: WriteEntry = {
      kind: "write",
      ...placeOfWrite(run, callId),
      state,
      keys: isSame ? before.keys : await keysOf(reader, thread, call),
      tool,
      args,
      untilMs: request ? expiryOf(request) : undefined,
      isKnownRepeat: request?.duplicateOf !== undefined || undefined,
    };
    if (hasNewTwin(thread, call, entry, before)) return undefined;
    entries.push(entry);
  }
  for (const callId of overruled) {
    const before = entryOfWrite(thread, run, callId);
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
  /** The log's length, as of which the rest holds. */
  logAt?: number;
}

export async function twinsInThread(execution: Execution, call: Likeness & { id?: string }): Promise<ThreadTwins> {
  if (!execution.writeLog) return {};
  const thread = await execution.writeLog();
  const { run } = execution.context;
  // An erased run's id may have been taken again.
  const isOwn = (write: WriteEntry): boolean =>
    writerOf(write) === run.id && thread.log.turnOf(write.runId)?.writes.get(write.callId) === write;
  const keys = await keysOf(execution, thread, call);
  const twins = thread.log.writesLike(keys).filter((write) => !isOwn(write));
  const nowMs = execution.services.clock.now();
  const original = twins.find(({ state }) => state === "done" || state === "unknown");
  return {
    logAt: thread.log.length,
    isPending: twins.some(({ state, untilMs = Infinity }) => state === "pending" && nowMs < untilMs),
    original: original && (original.child ? original.callId : `${original.runId}:${original.callId}`),
    isKnownRepeat: entryOfWrite(thread, run, call.id ?? "")?.isKnownRepeat === true,
  };
}
