import type { SaidEntry, SummaryEntry, ThreadEntry, TurnEntry, WriteEntry } from "./entries.ts";

/** An entry with its number in the log. */
export type Placed<Entry> = Entry & { at: number };

export interface ThreadTurn extends Placed<TurnEntry> {
  /** The numbers of the entries with which it left the conversation. */
  droppedAt?: number;
  erasedAt?: number;
  /** The same for the first of its `said` entries to be withdrawn. */
  withdrawnAt?: number;
  said: Said[];
  /** The latest entry of each, by the call's id. */
  writes: Map<string, Placed<WriteEntry>>;
}

export interface Said extends Placed<SaidEntry> {
  turn: ThreadTurn;
  replacedAt?: number;
}

const isBefore = (at: number | undefined, upTo: number): boolean => at !== undefined && at < upTo;

/** A thread's log as far as it has been read. It can say how the thread stood at any earlier length. */
export class ThreadLog {
  length = 0;
  readonly turns: ThreadTurn[] = [];
  readonly said: Said[] = [];
  /** The number of the latest entry that erased something. */
  erasedAt: number | undefined;
  /** The number of the first entry in which a compaction has left something out. */
  cutAt: number | undefined;
  readonly summaries: Placed<SummaryEntry>[] = [];
  /** Erasing a run frees its key and so its id. An id stands for the latest turn that has had it. */
  readonly #byRunId = new Map<string, ThreadTurn>();
  readonly #writesByKey = new Map<string, Set<Placed<WriteEntry>>>();

  turnOf(runId: string): ThreadTurn | undefined {
    return this.#byRunId.get(runId);
  }

  /** The turns of the present branch, oldest first. */
  branch(): ThreadTurn[] {
    return this.turns.filter(({ droppedAt, erasedAt }) => droppedAt === undefined && erasedAt === undefined);
  }

  /** The turns that left the branch for this one, or for one that left for it. Oldest first. */
  droppedFor(turn: ThreadTurn): ThreadTurn[] {
    const heirs = new Set<number | undefined>([turn.at]);
    const dropped: ThreadTurn[] = [];
    for (const earlier of this.turns.toReversed()) {
      if (!heirs.has(earlier.droppedAt)) continue;
      heirs.add(earlier.at);
      if (earlier.erasedAt === undefined) dropped.push(earlier);
    }
    return dropped.reverse();
  }

  /** The turn that a fork goes on from, the one that this goes on from, and so on. */
  originsOf({ isFork, supersedes, at }: ThreadTurn): ThreadTurn[] {
    const origin = isFork && this.turns.findLast((turn) => turn.runId === supersedes && turn.at < at);
    return origin ? [origin, ...this.originsOf(origin)] : [];
  }

  /** What the conversation held when the log had this length. What has been erased since is left out too. */
  saidUpTo(upTo: number): Said[] {
    return this.said.filter(
      ({ at, replacedAt, turn }) =>
        at < upTo && turn.erasedAt === undefined && !isBefore(replacedAt, upTo) && !isBefore(turn.droppedAt, upTo),
    );
  }

  /** The writes that share one of these keys, in any turn that the thread has ever had. Oldest first. */
  writesLike(keys: string[]): Placed<WriteEntry>[] {
    const found = new Set(keys.flatMap((key) => [...(this.#writesByKey.get(key) ?? [])]));
    return [...found].sort((a, b) => a.at - b.at);
  }

  add(entry: ThreadEntry): void {
    const at = this.length++;
    const turn = this.#byRunId.get(entry.runId ?? "");
    if (entry.kind === "turn") this.#addTurn({ ...entry, at, said: [], writes: new Map() });
    else if (entry.kind === "erased") this.#erase(entry.runId === undefined ? this.turns : [turn], at);
    else if (entry.kind === "withdrawn") this.#withdraw(entry.said, at);
    else if (entry.kind === "summary") this.summaries.push({ ...entry, at });
    else if (turn && entry.kind === "said") this.#addSaid({ ...entry, at, turn });
    else if (turn && entry.kind === "write") this.#addWrite(turn, { ...entry, at });
  }

  #addTurn(turn: ThreadTurn): void {
    const first = this.#byRunId.get(turn.supersedes ?? "");
    // A turn that has already left the branch takes no others with it.
    if (first && first.droppedAt === undefined)
      for (const dropped of this.turns.slice(this.turns.lastIndexOf(first))) dropped.droppedAt ??= turn.at;
    this.turns.push(turn);
    this.#byRunId.set(turn.runId, turn);
  }

  #erase(turns: (ThreadTurn | undefined)[], at: number): void {
    for (const turn of turns) if (turn) turn.erasedAt ??= at;
    this.erasedAt = at;
  }

  #withdraw(numbers: number[], at: number): void {
    for (const said of this.said.filter((each) => numbers.includes(each.at))) {
      said.replacedAt ??= at;
      said.turn.withdrawnAt ??= at;
    }
  }

  #addSaid(said: Said): void {
    const own = said.turn.said;
    while (said.base !== undefined && (own.at(-1)?.at ?? -1) >= said.base) (own.pop() as Said).replacedAt = said.at;
    own.push(said);
    this.said.push(said);
    if (said.isCut) this.cutAt ??= said.at;
  }

  #addWrite({ writes }: ThreadTurn, write: Placed<WriteEntry>): void {
    const before = writes.get(write.callId);
    for (const key of before?.keys ?? []) this.#writesByKey.get(key)?.delete(before as Placed<WriteEntry>);
    for (const key of write.keys) this.#writesByKey.set(key, (this.#writesByKey.get(key) ?? new Set()).add(write));
    writes.set(write.callId, write);
  }
}
