import { CallHistory } from "../../execution/calls/history.ts";
import type { Thread } from "../../execution/thread/thread.ts";
import { writeEntries } from "../../execution/thread/writes.ts";
import type { Reader } from "../../execution/execution.ts";
import type { ThreadChange } from "../../persistence/ports/threads.ts";
import type { RunContext, RunIdentity, RunRecord, Turn } from "../../run/record.ts";
import type { ThreadEntry, WriteEntry } from "../../run/thread/entries.ts";
import { newHead } from "../../run/thread/head.ts";
import { homeOf, logKeyOf } from "../../run/thread/ids.ts";
import { isWrite } from "../../run/turn.ts";
import type { Environment } from "../environment.ts";
import { changeOf } from "./registry.ts";

/** The key of the log that a run enters its writes in, if it shares one with other runs. */
export function writeLogKeyOf({ run, policy }: RunContext): string | undefined {
  return homeOf(run.id) !== undefined || policy.hasChildren || run.fork ? logKeyOf(run.id) : undefined;
}

/** A working copy's tie to the log in which the runs of its thread, or a run with its forks and children, enter their writes. */
export class WriteLog {
  readonly key: string;
  /** The log as it was read after the run's latest commit. */
  #read: Promise<Thread> | undefined;
  /** Each tool turn since the last commit, as it last stood. */
  readonly #turns = new Map<string | undefined, Turn>();

  constructor(key: string) {
    this.key = key;
  }

  read(load: (key: string) => Promise<Thread>): Promise<Thread> {
    return (this.#read ??= load(this.key));
  }

  follow({ context: { turn } }: RunRecord): void {
    if (turn) this.#turns.set(turn.previous, turn);
  }

  committed(): void {
    this.#turns.clear();
    this.#read = undefined;
  }

  mayHaveEntries({ ruledOut }: RunContext): boolean {
    return ruledOut !== undefined || [...this.#turns.values()].some(({ calls }) => calls.some(isWrite));
  }

  /** Undefined if a call has to be screened again, because another run has entered the same write since. */
  entriesFor(thread: Thread, reader: Reader): Promise<WriteEntry[] | undefined> {
    return writeEntries(reader, thread, this.#turns.values());
  }
}

/** A log outside any thread lists its roots as turns. It always counts as live, and sorts after every thread. */
function changeWithRoots(
  thread: Thread,
  run: RunIdentity,
  roots: string[],
  writes: WriteEntry[],
): ThreadChange | undefined {
  const { key, log } = thread;
  // An erased run's id may be taken again, and the writes under it are not the new run's.
  const turns = [...new Set(roots)]
    .filter((runId) => !log.turnOf(runId) || log.turnOf(runId)?.erasedAt !== undefined)
    .map((runId): ThreadEntry => ({ kind: "turn", runId, salt: "", workflow: "", createdAtMs: 0 }));
  if (turns.length + writes.length === 0) return undefined;
  return changeOf(thread, thread.head ?? { ...newHead(key, run, 0), salt: key, waiting: [key] }, [...turns, ...writes]);
}

/** The change for a run that is no turn of a thread. A tree's log begins with its first write. */
export function changeForTree(thread: Thread, { run }: RunContext, writes: WriteEntry[]): ThreadChange | undefined {
  return changeWithRoots(
    thread,
    run,
    writes.map(({ runId }) => runId),
    writes,
  );
}

/** Enters those writes in an ended run's turns that its log lacks. What the log has may be newer, from a late receipt. */
export async function enterWrites(
  { threads }: Environment,
  ended: Reader,
  turns: Turn[],
  otherRoots: string[] = [],
): Promise<void> {
  const { run } = ended.context;
  await threads.update(logKeyOf(run.id), async (thread) => {
    const known = thread.log.turnOf(run.id);
    const isNew = ({ callId }: WriteEntry): boolean => known?.erasedAt !== undefined || !known?.writes.has(callId);
    const writes = ((await writeEntries(ended, thread, turns)) ?? []).filter(isNew);
    const change = changeWithRoots(thread, run, [run.id, ...otherRoots], writes);
    return !change || (await threads.port.commit(change)) === "committed" || "thread_conflict";
  });
}

/**
 * Comes before a fork is stored. A run without children keeps no log, so its writes are entered now. The fork is entered
 * too, which keeps the log from being erased with its origin.
 */
export async function shareWrites(env: Environment, origin: Reader, forkId: string): Promise<void> {
  await enterWrites(env, origin, (await CallHistory.of(origin)).turns(), [forkId]);
}

/** A log outside any thread goes with the last of its roots. `runId` is about to be erased, or has just been. Says whether the log stays. */
export async function eraseLogIfLast({ threads, store }: Environment, runId: string): Promise<boolean> {
  if (!store.threads || homeOf(runId) !== undefined) return false;
  const { key, version, log } = await threads.read(logKeyOf(runId));
  if (version === undefined) return false;
  for (const other of log.turns) {
    if (other.runId === runId || !(await store.load(other.runId))) continue;
    if (log.turnOf(runId)?.erasedAt === undefined)
      await threads.amend(key, (thread, head) => changeOf(thread, head, [{ kind: "erased", runId }]));
    return true;
  }
  await threads.port.erase(key, version);
  return false;
}
