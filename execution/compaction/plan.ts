import type { Message } from "../../base/model.ts";
import { applyCut, factsOf, type Shortened } from "../../run/conversation/cuts.ts";
import type { Cut } from "../../run/record.ts";
import { BYTES_PER_TOKEN, tallyOf } from "../../transport/token-estimate.ts";

// Works out a compaction. Each one costs the provider's cache of the whole request, so it frees a lot or is not made.
// All sizes are in tokens as Pawl guesses them. "Room" is what the limit leaves for the conversation, beside the system
// text, the tools and the prompt.

/** Of the room: what the latest turns may keep, and what may be left at most if stubs alone are to do. */
const LATEST = 0.2;
const AFTER_STUBS = 0.4;
/** Of the room: what a summary may take, and again what is kept beside it. */
const SUMMARY = 0.1;
/** Of the room that the model's window leaves: what results may take before they are cut short. */
const RESULTS = 0.5;
/** Of the request: what has to be freed. After a refusal, the cache is of no use anyway. */
const WORTHWHILE = 0.25;
const WORTHWHILE_IF_REFUSED = 0.05;
/** A summary with its heading takes more room than a few short messages. */
const LEAST_TO_SUMMARISE = 400;
const LEAST_SUMMARY_CHARACTERS = 1_000;

type Lists = Record<Cut["of"], Shortened>;

export interface Situation {
  lists: Lists;
  /** Of the whole request. */
  size: number;
  /** Above `limit` a request should be compacted, and above `hardLimit` it can't be sent. */
  limit: number;
  hardLimit: number;
  wasRefused: boolean;
  writeTools: string[];
  /** Whether older messages may be left out, or only their results. */
  mayDrop: boolean;
}

const sizeOf = (messages: Message[]): number => tallyOf(messages).fair;

/** Where the latest turns begin: as many whole ones as fit, and with `keepsOne` at least the last tool turn. */
function latestIn({ messages, summarised }: Shortened, allowance: number, keepsOne: boolean): number {
  const lastTurn = keepsOne ? messages.findLastIndex(({ role }) => role === "tool") - 1 : -1;
  let [from, used] = [messages.length, 0];
  for (let at = messages.length - 1; at >= summarised; at--) {
    used += sizeOf(messages.slice(at, at + 1));
    if (used > allowance && (lastTurn < 0 || at < lastTurn)) break;
    if (messages[at]?.role !== "tool") from = at;
  }
  return from;
}

/** The length at which to cut results so that together they fit. Short ones leave their part to the long ones. */
function clipFor(messages: Message[], allowance: number): number | undefined {
  const results = messages.flatMap((message) => (message.role === "tool" ? message.content : []));
  const sizes = results.flatMap(({ output }) => (output ? factsOf(output).bytes : [])).sort((a, b) => a - b);
  let left = allowance * BYTES_PER_TOKEN;
  for (const [at, size] of sizes.entries()) {
    const part = Math.floor(left / (sizes.length - at));
    if (size > part) return part;
    left -= size;
  }
  return undefined;
}

/** Tries cuts out, and leaves the lists as they are. */
function sizeAfter(list: Shortened, cut: Cut): number {
  return sizeOf(applyCut({ ...list, originals: new Map() }, cut).messages);
}

/** The cuts to make, or undefined if none is worth it. One with `dropTo` comes first, and needs a summary. */
export function planCuts(situation: Situation): Cut[] | undefined {
  const { lists, size, limit, hardLimit, wasRefused, writeTools, mayDrop } = situation;
  const sizes = { run: sizeOf(lists.run.messages), thread: sizeOf(lists.thread.messages) };
  const fixed = size - sizes.run - sizes.thread;
  const roomUnder = (most: number): number => Math.max(most - fixed, most / 4);
  const room = roomUnder(limit);
  const summaryRoom = Math.max(LEAST_SUMMARY_CHARACTERS, Math.floor(room * SUMMARY * BYTES_PER_TOKEN));

  const ownFrom = latestIn(lists.run, room * LATEST, true);
  const from = { run: ownFrom, thread: latestIn(lists.thread, room * LATEST - sizes.run, false) };
  const latest = lists.run.messages.slice(ownFrom).concat(lists.thread.messages.slice(from.thread));
  const clipAt = size > hardLimit ? clipFor(latest, roomUnder(hardLimit) * RESULTS) : undefined;

  const options = (["run", "thread"] as const).map((of) => {
    const list = lists[of];
    const cut: Cut = { of, dropTo: 0, stubTo: from[of], clipAt, writeTools, room: summaryRoom };
    const old = sizeAfter({ ...list, messages: list.messages.slice(0, from[of]) }, cut);
    return { cut, old, freed: sizes[of] - sizeAfter(list, cut) };
  });
  const [larger, smaller] = options.sort((a, b) => b.old - a.old) as [(typeof options)[0], (typeof options)[0]];
  const stubs = [larger, smaller].filter(({ freed }) => freed > 0).map(({ cut }) => cut);
  const freed = larger.freed + smaller.freed;
  const worthwhile = size * (wasRefused ? WORTHWHILE_IF_REFUSED : WORTHWHILE);

  const gain = larger.old - Math.min(larger.old / 2, summaryRoom / BYTES_PER_TOKEN);
  const isEnough = size - freed - fixed <= room * AFTER_STUBS && freed >= worthwhile;
  const hasMuchOld = larger.old >= Math.max(LEAST_TO_SUMMARISE, room * (AFTER_STUBS - LATEST));
  if (mayDrop && !isEnough && hasMuchOld && freed + gain >= worthwhile)
    return [{ ...larger.cut, dropTo: larger.cut.stubTo }, ...stubs.filter((cut) => cut !== larger.cut)];
  return freed >= worthwhile ? stubs : undefined;
}
