import { PawlError, unless } from "../../base/errors.ts";
import { MAX_TURNS_IN_LINE } from "../../base/limits.ts";
import { recalledBy } from "../../execution/calls/outputs.ts";
import { withdrawnEntry } from "../../execution/thread/refusals.ts";
import { saidEntry } from "../../execution/thread/telling.ts";
import type { Thread } from "../../execution/thread/thread.ts";
import { statusOf } from "../../machines/step.ts";
import type { ThreadChange } from "../../persistence/ports/threads.ts";
import { originOf } from "../../run/lineage.ts";
import type { Ref, RunContext, RunRecord } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { SummaryEntry, ThreadEntry, TurnEntry, WriteEntry } from "../../run/thread/entries.ts";
import { newHead, type Place, withPlace } from "../../run/thread/head.ts";
import { callsOf } from "../../run/turn.ts";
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
  /** The turn in which the steps since the last commit were worked out, if they needed one. */
  turnId: string | undefined;
  /** The payloads since the last commit that tell of earlier turns, each with the log's length when it was made. */
  readonly #summaries = new Map<Ref, number>();

  constructor(key: string) {
    this.key = key;
  }

  follow({ context }: RunRecord): void {
    const { compaction, conversation } = context;
    for (const recalled of callsOf(context).map(recalledBy))
      if (recalled) this.#summaries.set(recalled, conversation?.base ?? 0);
    const { drafted, due = [] } = compaction ?? {};
    const [first] = drafted?.cuts ?? [];
    if (drafted && first?.of === "thread") this.#summaries.set(drafted.text, first.at ?? 0);
    for (const { of, summary, at = 0 } of due) if (of === "thread" && summary) this.#summaries.set(summary, at);
  }

  committed(): void {
    this.#summaries.clear();
    this.turnId = undefined;
  }

  /** A failover can take back the change that gave a run the turn, and leave the run's own version as it was. */
  hasLostTurn({ head }: Thread): boolean {
    return this.turnId !== undefined && this.turnId !== head?.turnId;
  }

  /** An erasure finds a summary by its entry. One that was under way during an erasure is not stored at all. */
  #summaryEntries({ log }: Thread, runId: string, payloads: Payloads): SummaryEntry[] {
    for (const [ref, at] of this.#summaries) if (at <= (log.erasedAt ?? -1)) payloads.withhold(ref);
    const refs = [...this.#summaries.keys()].filter((ref) => !log.summaries.some((known) => known.refs.includes(ref)));
    return refs.length > 0 ? [{ kind: "summary", runId, refs }] : [];
  }

  /** Undefined if the commit leaves the thread as it is. */
  async changeFor(
    thread: Thread,
    stored: RunRecord | undefined,
    record: RunRecord,
    payloads: Payloads,
    writes: WriteEntry[],
  ): Promise<ThreadChange | undefined> {
    const { context, state } = record;
    const { run, nowMs } = context;
    const reader = { context, payloads };
    const head = thread.head ?? newHead(run.thread ?? "", run, nowMs);
    const place = placeFor(record);
    const entries: ThreadEntry[] = stored ? [...writes, ...this.#summaryEntries(thread, run.id, payloads)] : [];
    if (!stored) {
      if (head.line.length >= MAX_TURNS_IN_LINE && !head.line.includes(run.id)) throw lineIsFull();
      const { id: runId, salt, workflow, createdAtMs } = run;
      // As a turn of its own, it would stand in the way of any later fork.
      if (run.fork && state === "rejected") throw forkIsRefused(context);
      // A request that was refused replaces nothing.
      const supersedes = context.input && run.supersedes;
      // Of two edits of one message that are made at once, both would otherwise stay, under the same id.
      if (supersedes && this.messageIds && isSupersededByAnother(thread, supersedes, runId)) throw alreadySuperseded();
      const turn: TurnEntry = {
        kind: "turn",
        runId,
        salt,
        workflow,
        createdAtMs,
        messageIds: this.messageIds,
        supersedes,
      };
      entries.push(...(run.fork ? entriesOfFork(thread, turn, originOf(run), payloads) : [turn]));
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

/** A fork takes its origin's place in the thread. It would take all later turns away with that, so there must be none. */
export function assertLastTurn({ log }: Thread, originId: string | undefined): void {
  const last = log.branch().at(-1)?.runId;
  if (last === originId) return;
  throw new PawlError(
    "not_forkable",
    `Run ${originId} can't be forked: its thread has gone on since. Send a new turn, which sees what that run did.`,
  );
}

/** The fork has copies of its origin's summaries, and those have to be erased with the turns that they tell of. */
function entriesOfFork(
  thread: Thread,
  turn: TurnEntry,
  originId: string | undefined,
  payloads: Payloads,
): ThreadEntry[] {
  const { log } = thread;
  // The commit is being sent again.
  if (log.turnOf(turn.runId)) return [turn];
  assertLastTurn(thread, originId);
  const copied = log.summaries.filter(({ runId }) => runId === originId);
  // A turn may have been erased since the copies were made.
  const erased = copied.filter(({ at }) => log.turns.some((each) => each.at < at && at < (each.erasedAt ?? 0)));
  for (const ref of erased.flatMap(({ refs }) => refs)) payloads.withhold(ref);
  const refs = copied.flatMap(({ refs }) => refs);
  const summaries: SummaryEntry[] = refs.length > 0 ? [{ kind: "summary", runId: turn.runId, refs }] : [];
  return [{ ...turn, isFork: true, messageIds: log.turnOf(originId ?? "")?.messageIds }, ...summaries];
}

function isSupersededByAnother({ log }: Thread, supersedes: string, runId: string): boolean {
  const droppedAt = log.turnOf(supersedes)?.droppedAt;
  return droppedAt !== undefined && droppedAt !== log.turnOf(runId)?.at;
}

function forkIsRefused({ run, failure }: RunContext): PawlError {
  return new PawlError(
    "not_forkable",
    `Run ${originOf(run)} can't be forked: its request is refused now (${failure?.code}). The thread is unchanged.`,
  );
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
