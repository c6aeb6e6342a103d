import { PawlError, unless } from "../../base/errors.ts";
import { MAX_TURNS_IN_LINE } from "../../base/limits.ts";
import { withdrawnEntry } from "../../execution/thread/refusals.ts";
import { saidEntry } from "../../execution/thread/telling.ts";
import type { Thread } from "../../execution/thread/thread.ts";
import { writeEntries } from "../../execution/thread/writes.ts";
import { statusOf } from "../../machines/step.ts";
import type { ThreadChange } from "../../persistence/ports/threads.ts";
import type { RunRecord, Turn } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { ThreadEntry } from "../../run/thread/entries.ts";
import { newHead, type Place, withPlace } from "../../run/thread/head.ts";
import { changeOf } from "./registry.ts";

function placeFor(record: RunRecord): Place {
  if (isTerminal(record.state)) return "ended";
  return statusOf(record) === "running" ? "line" : "waiting";
}

/** A working copy's tie to its thread. It works out what each of the run's commits changes there. */
export class Membership {
  readonly key: string;
  /** For the run's first commit. */
  messageIds: string[] | undefined;
  /** The thread as it was read after the run's latest commit. Only the run's own commits change its place. */
  read: Promise<Thread> | undefined;
  /** The turn in which the steps since the last commit were worked out, if they needed one. */
  turnId: string | undefined;
  /** Each tool turn since the last commit, as it last stood. */
  readonly #turns = new Map<string | undefined, Turn>();

  constructor(key: string) {
    this.key = key;
  }

  follow({ context: { turn } }: RunRecord): void {
    if (turn) this.#turns.set(turn.previous, turn);
  }

  committed(): void {
    this.#turns.clear();
    this.read = undefined;
    this.turnId = undefined;
  }

  /** A failover can take back the change that gave a run the turn, and leave the run's own version as it was. */
  hasLostTurn({ head }: Thread): boolean {
    return this.turnId !== undefined && this.turnId !== head?.turnId;
  }

  /** Undefined if the commit leaves the thread as it is. */
  async changeFor(
    thread: Thread,
    stored: RunRecord | undefined,
    record: RunRecord,
    payloads: Payloads,
  ): Promise<ThreadChange | undefined> {
    const { context, state } = record;
    const { run, nowMs } = context;
    const reader = { context, payloads };
    const head = thread.head ?? newHead(run.thread ?? "", run, nowMs);
    const place = placeFor(record);
    const entries: ThreadEntry[] = stored ? await writeEntries(reader, thread, this.#turns.values()) : [];
    if (!stored) {
      if (head.line.length >= MAX_TURNS_IN_LINE && !head.line.includes(run.id)) throw lineIsFull();
      const { id: runId, salt, workflow, createdAtMs } = run;
      // A request that was refused replaces nothing.
      const supersedes = context.input && run.supersedes;
      // Of two edits of one message that are made at once, both would otherwise stay, under the same id.
      if (supersedes && this.messageIds && isSupersededByAnother(thread, supersedes, runId)) throw alreadySuperseded();
      entries.push({ kind: "turn", runId, salt, workflow, createdAtMs, messageIds: this.messageIds, supersedes });
    }
    const isLeaving = stored && place !== "line" && place !== placeFor(stored);
    // A run whose payloads are damaged has nothing to say. It must still be able to end, or its thread never goes on.
    const said = isLeaving && (await saidEntry(reader, state, thread).catch(unless("record_corrupt")));
    const withdrawn = isLeaving && withdrawnEntry(context, state, thread);
    for (const entry of [withdrawn, said]) if (entry) entries.push(entry);
    const next = withPlace(head, run.id, place);
    if (next === head && entries.length === 0) return undefined;
    return changeOf(thread, { ...next, updatedAtMs: Math.max(head.updatedAtMs, nowMs), expired: undefined }, entries);
  }
}

function isSupersededByAnother({ log }: Thread, supersedes: string, runId: string): boolean {
  const droppedAt = log.turnOf(supersedes)?.droppedAt;
  return droppedAt !== undefined && droppedAt !== log.turnOf(runId)?.at;
}

function alreadySuperseded(): PawlError {
  return new PawlError(
    "already_superseded",
    "Another run has just replaced that turn. No run was created; read the thread's turns, and try again.",
  );
}

function lineIsFull(): PawlError {
  return new PawlError(
    "limit_exceeded",
    `${MAX_TURNS_IN_LINE} turns of this thread are in line already. No run was created; try again when some have ended.`,
  );
}
