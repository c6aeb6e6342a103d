import { stringify } from "../../base/json.ts";
import type { Message, ToolOutput } from "../../base/model.ts";
import { applyCut, type ReadCut, type Shortened, whole } from "../../run/conversation/cuts.ts";
import type { Start } from "../../run/conversation/entries.ts";
import { type Departure, unbind } from "../../run/conversation/unbinding.ts";
import type { Cut, Ref } from "../../run/record.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { WriteEntry } from "../../run/thread/entries.ts";
import type { Said, ThreadLog, ThreadTurn } from "../../run/thread/log.ts";
import { messagesInInput, splitPreamble } from "../../run/thread/words.ts";
import { readCuts, transcriptOf } from "../conversation/transcript.ts";
import type { Thread } from "./thread.ts";

// Turns a thread's log into the messages that a request has between its system text and its prompt. Each run's part is
// rendered by the code that rendered its own requests, so a turn's first request extends the last of the turn before.
// Past requests are read back through this file: it is part of the format.

/** One `said` entry, read. */
export interface Part {
  /** What its last request began with. An aside has none. */
  start?: Start;
  /** What its breaks did to the messages before it. */
  departures: Departure[];
  messages: Message[];
  /** What its compactions did to the messages before it, and what they left out of its own. */
  cuts: ReadCut[];
  originals: [string, ToolOutput][];
  /** What a chat's `input` has of it. */
  words: Message[];
}

async function wordsOf(payloads: Payloads, { input, words }: Said): Promise<Message[]> {
  const given = input && (await payloads.get(input));
  const opening: Message[] = typeof given === "string" ? [{ role: "user", content: given }] : [];
  return (messagesInInput(given) ?? opening).concat(words ? await payloads.get<Message[]>(words) : []);
}

export async function cutsAt(payloads: Payloads, ref: Ref | undefined): Promise<ReadCut[]> {
  return ref === undefined ? [] : readCuts(payloads, await payloads.get<Cut[]>(ref));
}

async function readPart(payloads: Payloads, said: Said): Promise<Part> {
  const chains = [];
  for (const last of said.chains) chains.push(await transcriptOf(payloads, last));
  // A later stage's prompt is the workflow's own business, and its replies were signed over that prompt.
  const messages = chains.flatMap(({ messages, known }, stage) =>
    stage > 0 ? messages.slice(known.bodyAt) : splitPreamble(messages)[1],
  );
  return {
    start: chains[0]?.start,
    departures: chains[0]?.departures ?? [],
    messages: chains.length > 1 ? unbind(messages, "model") : messages,
    cuts: await cutsAt(payloads, chains.at(-1)?.start?.cuts),
    originals: chains.flatMap(({ lists }) => [...lists.run.originals]),
    words: await wordsOf(payloads, said),
  };
}

export function partOf(thread: Thread, said: Said): Promise<Part | undefined> {
  return thread.read(said, said.turn, (payloads) => readPart(payloads, said));
}

/** Messages that were added while another run may have been at work. They follow what that run said. */
interface Aside {
  at: number;
  messages: Message[];
}

function writeNotice(call: string, { state }: WriteEntry): Message[] {
  const fate = state === "done" ? "took effect" : "may have taken effect";
  return [
    { role: "user", content: `Notice: ${call}. That call ${fate}. Do not repeat it.` },
    { role: "assistant", content: "Noted." },
  ];
}

async function droppedWriteNotice(payloads: Payloads, write: WriteEntry): Promise<Message[]> {
  const call = `${write.tool} was called with ${stringify(await payloads.get(write.args))}`;
  return writeNotice(`in a turn that has since been replaced, ${call}`, write);
}

/**
 * Editing a turn away or withdrawing it does not undo its writes, so the model is still told of them. It is not told the
 * arguments of a withdrawn one, which may be what could not be sent.
 */
function writesLeftBehind(thread: Thread, upTo: number): Promise<Aside>[] {
  const { log } = thread;
  const leftAtOf = ({ droppedAt = upTo, withdrawnAt = upTo }: ThreadTurn): number => Math.min(droppedAt, withdrawnAt);
  // A fork has its origins' calls in its own conversation, for as long as it is part of the thread.
  const carriers = log.turns.filter((turn) => turn.isFork && turn.erasedAt === undefined && leftAtOf(turn) >= upTo);
  const carried = new Set(carriers.flatMap((fork) => log.originsOf(fork)));
  return log.turns.flatMap((turn) => {
    const { withdrawnAt = upTo, erasedAt, writes } = turn;
    const leftAt = leftAtOf(turn);
    if (leftAt >= upTo || erasedAt !== undefined || carried.has(turn)) return [];
    const noticeOf = (write: WriteEntry): Promise<Message[] | undefined> | Message[] =>
      leftAt === withdrawnAt
        ? writeNotice(`in an earlier turn, ${write.tool} was called`, write)
        : thread.read(write, write.child ?? turn, (payloads) => droppedWriteNotice(payloads, write));
    return [...writes.values()]
      .filter(({ at, state }) => at < upTo && (state === "done" || state === "unknown"))
      .map(async (write) => ({ at: Math.max(write.at, leftAt), messages: (await noticeOf(write)) ?? [] }));
  });
}

/** Whether requests with a given base held a turn that has gone since. Their replies are signed over that turn. */
function heldWhatIsGone({ turns }: ThreadLog, upTo: number): (base: number) => boolean {
  const goneAt = ({ droppedAt = Infinity, erasedAt = Infinity }: ThreadTurn): number =>
    Math.min(droppedAt < upTo ? droppedAt : Infinity, erasedAt);
  const gone = turns.filter((turn) => goneAt(turn) < Infinity);
  return (base) => gone.some((turn) => turn.at < base && base <= goneAt(turn));
}

/**
 * Whether a cut still stands. One that was made in messages which have since lost a turn does not: its summary may
 * tell of that turn. The messages are then whole again, until the next compaction.
 */
function standingCuts({ turns }: ThreadLog, upTo: number): (cuts: ReadCut[], base: number) => ReadCut[] {
  const gone = turns.filter(
    ({ droppedAt, withdrawnAt, erasedAt }) => (droppedAt ?? withdrawnAt ?? erasedAt) !== undefined,
  );
  const hasLeft = (leftAt: number | undefined, base: number): boolean =>
    leftAt !== undefined && base <= leftAt && leftAt < upTo;
  const isLost = (turn: ThreadTurn, base: number, { at = 0 }: ReadCut): boolean =>
    turn.at < base && (at <= (turn.erasedAt ?? -1) || hasLeft(turn.droppedAt, base) || hasLeft(turn.withdrawnAt, base));
  return (cuts, base) => cuts.filter((cut) => !gone.some((turn) => isLost(turn, base, cut)));
}

/** The conversation so far. A break in every turn, as from the time of day in the instructions, costs only that turn. */
class Earlier {
  list = whole();
  /** How many of them have nothing left that a break at the start would drop. */
  #plain = 0;

  add(messages: Message[]): void {
    for (const message of messages) this.list.messages.push(message);
  }

  cut(cuts: ReadCut[]): void {
    if (cuts.length === 0) return;
    this.leave("start");
    this.list = cuts.reduce(applyCut, this.list);
    this.#plain = this.list.messages.length;
  }

  leave(departure: Departure): void {
    this.add(unbind(this.list.messages.splice(departure === "start" ? this.#plain : 0), departure));
    this.#plain = this.list.messages.length;
  }
}

/**
 * The thread's messages as they stood when its log had this length, and then with a run's own `cuts`. They are shared,
 * and must not be changed.
 */
export async function historyOf(thread: Thread, upTo: number, cuts: ReadCut[] = []): Promise<Shortened> {
  const all = thread.log.saidUpTo(upTo);
  const parts = await Promise.all(all.map((said) => partOf(thread, said)));
  const asides = all
    .flatMap(({ at, base }, index) => (base === undefined ? { at, messages: parts[index]?.messages ?? [] } : []))
    .concat(await Promise.all(writesLeftBehind(thread, upTo)))
    .sort((a, b) => b.at - a.at);
  const isLoose = heldWhatIsGone(thread.log, upTo);
  const standing = standingCuts(thread.log, upTo);
  let earlier = new Earlier();
  const addAsides = (before: number): void => {
    while ((asides.at(-1)?.at ?? Infinity) < before) earlier.add(asides.pop()?.messages ?? []);
  };

  let hasGap = false;
  for (const [index, { base }] of all.entries()) {
    const part = parts[index];
    hasGap ||= !part;
    if (!part || base === undefined) continue;
    addAsides(base);
    if (part.start?.whole) earlier = new Earlier();
    earlier.cut(standing(part.cuts, base));
    for (const [id, original] of part.originals) earlier.list.originals.set(id, original);
    for (const departure of part.departures) earlier.leave(departure);
    // The turn that has gone may have been the one to record a break, which this one then had no need to.
    if (isLoose(base)) earlier.leave("start");
    earlier.add(hasGap || isLoose(base) ? unbind(part.messages, "start") : part.messages);
  }
  addAsides(Infinity);
  earlier.cut(standing(cuts, upTo));
  return earlier.list;
}
