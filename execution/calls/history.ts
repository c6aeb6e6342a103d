import type { Call, Ref, RunContext, Turn } from "../../run/record.ts";
import { unreadLinks } from "../../run/stored/chain.ts";
import { copyOf, encodeShort } from "../../run/stored/encoding.ts";
import type { RunCache } from "../../run/stored/payloads.ts";
import type { Reader } from "../execution.ts";
import { type ArchivedTurn, CallIndex, type Likeness, type Outcome } from "./repetition.ts";

// The record holds only the latest turn of tool calls. Each earlier one is a payload that the next links to, written
// once. Receipts and the rules on repeated calls rest on these turns, and never on what the model was shown of them.

type Collector<T> = (reader: Reader, turn: Turn) => Promise<T[]>;
type Correction = NonNullable<RunContext["ruledOut"]>[number];

/** The earlier turns as far as this process has read them, and what it has worked out from them. It only grows. */
class Archive {
  readonly turns: Turn[] = [];
  /** For each turn's ref, how many turns there are up to it. */
  readonly lengths = new Map<Ref, number>();
  readonly collected = new Map<Collector<unknown>, unknown[][]>();
  index = new CallIndex();
  /** How many of an operator's rulings were overturned in `turns`. */
  readonly corrections: number;

  constructor(corrections: number) {
    this.corrections = corrections;
  }
}

const archives = new WeakMap<RunCache, Archive>();

/** The writes that happened although an operator said that they did not. */
export function correctionsOf({ ruledOut = [] }: RunContext): Correction[] {
  return ruledOut.filter(({ result }) => result !== undefined);
}

function corrected(turn: Turn, { callId, result }: Correction): Turn {
  const correct = (call: Call): Call =>
    call.id === callId ? { ...call, status: "succeeded", result, reconciled: false, overruled: true } : call;
  return { ...turn, calls: turn.calls.map(correct) };
}

export function currentTurn(context: RunContext): Turn | undefined {
  return context.turn && correctionsOf(context).reduce(corrected, context.turn);
}

async function archiveUpTo(reader: Reader, last: Ref): Promise<Archive> {
  const { payloads, context } = reader;
  const corrections = correctionsOf(context);
  const cached = archives.get(payloads.cache);
  const known = cached?.corrections === corrections.length ? cached : undefined;
  const { links, after } = await unreadLinks<Turn>(payloads, last, known?.lengths);
  if (known?.lengths.has(last)) return known;
  const archive = known && after !== undefined ? known : new Archive(corrections.length);
  if (after !== undefined && archive.lengths.get(after) !== archive.turns.length) {
    // It has gone another way since, with steps that were never committed.
    archives.delete(payloads.cache);
    return archiveUpTo(reader, last);
  }
  for (const [ref, turn] of links) archive.lengths.set(ref, archive.turns.push(corrections.reduce(corrected, turn)));
  archives.set(payloads.cache, archive);
  return archive;
}

export function payloadsIn({ reply, calls }: Turn): (Ref | undefined)[] {
  return [reply, ...calls.flatMap((call) => [call.args ?? call.input, call.result, call.shown, call.grant?.reviewer])];
}

/** A run's tool calls, as one version of its record has them. */
export class CallHistory {
  readonly #reader: Reader;
  readonly #archive: Archive;
  /** The archive may have been read further, for a later version. */
  readonly #length: number;
  readonly #current: Turn | undefined;

  private constructor(reader: Reader, archive: Archive, length: number) {
    this.#reader = reader;
    this.#archive = archive;
    this.#length = length;
    this.#current = currentTurn(reader.context);
  }

  static async of(reader: Reader): Promise<CallHistory> {
    const last = reader.context.turn?.previous;
    if (last === undefined) return new CallHistory(reader, new Archive(0), 0);
    const archive = await archiveUpTo(reader, last);
    return new CallHistory(reader, archive, archive.lengths.get(last) ?? 0);
  }

  /** Oldest first. It takes time for each, so it is not for what happens on every turn. */
  turns(): Turn[] {
    return this.#archive.turns.slice(0, this.#length).concat(this.#current ?? []);
  }

  /** Of the turns before the current one. */
  earlierTwinsOf(call: Likeness): Call[] {
    return this.#index().twinsOf(call);
  }

  /** Whether the model has had this outcome of a call of the current turn before. */
  isRepeat(call: Call, outcome: Outcome): boolean {
    return this.#current !== undefined && this.#index().isRepeat(this.#current, call, outcome);
  }

  #index(): CallIndex {
    const archive = this.#archive;
    if (archive.index.length > this.#length) archive.index = new CallIndex();
    for (const turn of archive.turns.slice(archive.index.length, this.#length)) archive.index.add(turn);
    return archive.index;
  }

  /**
   * What `collector` finds in all the turns. It is asked about an earlier turn only once. The list is put together when
   * it is wanted, as a copy that users' code may change.
   */
  async collect<T>(collector: Collector<T>, { withCurrent = true } = {}): Promise<() => T[]> {
    const [reader, { turns, collected }] = [this.#reader, this.#archive];
    const found = (collected.get(collector) ?? []) as T[][];
    collected.set(collector, found);
    if (found.length < this.#length)
      await reader.payloads.load(turns.slice(found.length, this.#length).flatMap(payloadsIn));
    for (let at = found.length; at < this.#length; at++) found[at] = await collector(reader, turns[at] as Turn);
    const latest = withCurrent && this.#current ? await collector(reader, this.#current) : [];
    const length = this.#length;
    return () => copyOf(found.slice(0, length).flat().concat(latest));
  }
}

/** Makes room in the record for a new turn. */
export function archiveTurn({ context, payloads }: Reader): Ref | undefined {
  const { turn, spent } = context;
  const { compactions } = spent;
  return turn && payloads.putText(encodeShort({ ...turn, compactions } satisfies ArchivedTurn));
}
