import type { Thread } from "../../execution/thread/thread.ts";
import { writeEntries } from "../../execution/thread/writes.ts";
import type { Reader } from "../../execution/execution.ts";
import type { ThreadChange } from "../../persistence/ports/threads.ts";
import type { RunContext, RunRecord, Turn } from "../../run/record.ts";
import type { ThreadEntry, WriteEntry } from "../../run/thread/entries.ts";
import { newHead } from "../../run/thread/head.ts";
import { homeOf } from "../../run/thread/ids.ts";
import { isWrite } from "../../run/turn.ts";
import { changeOf } from "./registry.ts";

/** The key of the log that a run enters its writes in, if it shares one with other runs. */
export function writeLogKeyOf({ run, policy }: RunContext): string | undefined {
  return homeOf(run.id) ?? (policy.hasChildren ? run.id : undefined);
}

/** A working copy's tie to the log in which the runs of its thread, or of its tree, enter their writes. */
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

/**
 * The change for a run that is no turn of a thread. A tree outside any thread has a log under its root's id, which
 * begins with its first write. That log always counts as live, sorts after every thread, and is erased with the root.
 */
export function changeForTree(thread: Thread, { run }: RunContext, writes: WriteEntry[]): ThreadChange | undefined {
  if (writes.length === 0) return undefined;
  if (thread.head) return changeOf(thread, thread.head, writes);
  const { key } = thread;
  const root: ThreadEntry = { kind: "turn", runId: key, salt: "", workflow: "", createdAtMs: 0 };
  return changeOf(thread, { ...newHead(key, run, 0), salt: key, waiting: [key] }, [root, ...writes]);
}
