import { callIdsIn, type Message, type ModelReply, type ModelRequest, type ToolOutput } from "../../base/model.ts";
import { answerOf } from "../../run/conversation/answer.ts";
import { applyCut, type ReadCut, type Shortened, whole } from "../../run/conversation/cuts.ts";
import type { Entry, PromptAroundInput, Start, StartEntry, StoredOutput } from "../../run/conversation/entries.ts";
import { turnMessages } from "../../run/conversation/replies.ts";
import { sendable } from "../../run/conversation/sendable.ts";
import { type Departure, departureOf, further, unbind } from "../../run/conversation/unbinding.ts";
import type { Cut, Ref } from "../../run/record.ts";
import { unreadLinks } from "../../run/stored/chain.ts";
import type { Payloads, RunCache } from "../../run/stored/payloads.ts";
import { messagesInInput, splitPreamble } from "../../run/thread/words.ts";
import { hasCacheMarks } from "../../transport/prompt-cache.ts";
import { tallyOf } from "../../transport/token-estimate.ts";
import { readRecalled } from "../calls/outputs.ts";

// Turns stored entries into messages. What is sent and what is read back both come from here, and so can't differ.

/** A conversation up to one entry. Its messages are shared with later requests, so users' code is given copies. */
export interface Transcript extends Required<Pick<ModelRequest, "messages" | "known">> {
  /** Left out only for what a run adds to its thread without having sent a request. */
  start?: Start;
  /** One for each break so far. */
  departures: Departure[];
  hasCacheMarks: boolean;
  /** The messages after the prompt, and the thread's before it, as compactions have left them. */
  lists: Record<Cut["of"], Shortened>;
}

/** The messages of a thread that come between a start's system messages and the rest of its prompt. */
export type EarlierOf = (start: Start) => Promise<Shortened>;

/** An entry with its payloads read. The messages of a start are its system text and its prompt. */
interface ReadEntry {
  ref: Ref;
  entry: Entry;
  messages: Message[];
  earlier?: Shortened;
  cuts: ReadCut[];
}

/** A summary that was erased with a turn that it covers reads as none. */
export async function readCuts(payloads: Payloads, cuts: Cut[] = []): Promise<ReadCut[]> {
  await payloads.load(cuts.map(({ summary }) => summary));
  const read = async (cut: Cut): Promise<ReadCut> =>
    cut.summary !== undefined && payloads.has(cut.summary)
      ? { ...cut, summaryText: answerOf(await payloads.get<ModelReply>(cut.summary)).trim() }
      : cut;
  return Promise.all(cuts.map(read));
}

function payloadsIn(entry: Entry): (Ref | undefined)[] {
  if (entry.kind === "start") return [entry.system, entry.withFiles ?? entry.prompt];
  if (entry.kind === "messages") return [];
  return [entry.reply, ...entry.outputs.map((output) => ("whole" in output ? output.whole : output.value))];
}

async function readOutput(payloads: Payloads, output: StoredOutput): Promise<ToolOutput> {
  if ("whole" in output)
    return output.isRecalled ? readRecalled(payloads, output.whole) : payloads.get<ToolOutput>(output.whole);
  return { type: output.type, value: await payloads.get(output.value) } as ToolOutput;
}

export async function promptMessages(payloads: Payloads, ref: Ref): Promise<Message[]> {
  const prompt = await payloads.get<string | PromptAroundInput>(ref);
  if (typeof prompt === "string") return [{ role: "user", content: prompt }];
  return messagesInInput(prompt) ?? prompt.ahead.concat(await promptMessages(payloads, prompt.input));
}

async function messagesOf(payloads: Payloads, entry: Entry): Promise<Message[]> {
  return sendable(await storedMessages(payloads, entry));
}

async function storedMessages(payloads: Payloads, entry: Entry): Promise<Message[]> {
  if (entry.kind === "messages") return entry.messages;
  if (entry.kind === "turn") {
    const outputs = await Promise.all(entry.outputs.map((output) => readOutput(payloads, output)));
    return turnMessages(await payloads.get<ModelReply>(entry.reply), outputs);
  }
  const prompt = await promptMessages(payloads, entry.withFiles ?? entry.prompt);
  if (entry.system === undefined) return prompt;
  return [{ role: "system", content: await payloads.get<string>(entry.system) }, ...prompt];
}

/** A conversation as far as this process has read it. Adding an entry costs what the entry holds, but for a break. */
class Rendering {
  last: Ref | undefined;
  #start: Start | undefined;
  #opening: Message[] = [];
  #body = whole();
  #earlier = whole();
  #departures: Departure[] = [];
  #tokens = tallyOf([]);
  #hasCacheMarks = false;
  /** Also those that a break replaced, since a run's result and events still go by them. */
  readonly #callIds = new Set<string>();

  has(ref: Ref): boolean {
    return ref === this.last;
  }

  add({ ref, entry, messages, earlier, cuts }: ReadEntry): void {
    this.last = ref;
    for (const id of callIdsIn(earlier?.messages.concat(messages) ?? messages)) this.#callIds.add(id);
    if (entry.kind === "start") return this.#restart(entry, messages, earlier ?? whole(), cuts);
    this.#body.messages.push(...messages);
    this.#tokens = tallyOf(messages, this.#tokens);
    this.#hasCacheMarks ||= hasCacheMarks(messages);
  }

  #restart(start: StartEntry, opening: Message[], earlier: Shortened, cuts: ReadCut[]): void {
    if (start.break) {
      const departure = departureOf(start.break);
      const body = cuts.reduce(applyCut, this.#body);
      this.#body = { ...body, messages: unbind(body.messages, departure) };
      this.#departures = [...this.#departures, departure];
    }
    this.#start = start;
    // A prompt may hold earlier runs' replies, and is read afresh at each start. So is the thread.
    const departures = this.#departures;
    const own = departures.length > 0 ? unbind(opening, departures.reduce(further)) : opening;
    const [preamble, prompt] = splitPreamble(own);
    this.#earlier = { ...earlier, messages: departures.reduce(unbind, earlier.messages) };
    this.#opening = preamble.concat(this.#earlier.messages, prompt);
    this.#tokens = tallyOf(this.#body.messages, tallyOf(this.#opening));
    this.#hasCacheMarks = hasCacheMarks(this.#opening) || hasCacheMarks(this.#body.messages);
  }

  followedBy(tail: Message[]): Transcript {
    const body = this.#body.messages;
    return {
      start: this.#start,
      departures: this.#departures,
      messages: this.#opening.concat(body, tail),
      known: {
        tokens: tallyOf(tail, this.#tokens),
        callIds: this.#callIds,
        body,
        bodyAt: this.#opening.length,
        bodyEnd: this.#opening.length + body.length,
      },
      hasCacheMarks: this.#hasCacheMarks,
      lists: { run: this.#body, thread: this.#earlier },
    };
  }
}

const renderings = new WeakMap<RunCache, Rendering>();

/** The conversation up to `last`. `feedback` is an entry after that, which a later request may replace. */
export async function transcriptOf(
  payloads: Payloads,
  last: Ref,
  feedback?: Ref,
  earlierOf?: EarlierOf,
): Promise<Transcript> {
  const tail = feedback === undefined ? [] : await messagesOf(payloads, await payloads.get<Entry>(feedback));
  const known = renderings.get(payloads.cache);
  const { links, after } = await unreadLinks<Entry>(payloads, last, known);
  await payloads.load(links.flatMap(([, entry]) => payloadsIn(entry)));
  const read: ReadEntry[] = [];
  for (const [ref, entry] of links) {
    const cuts = entry.kind === "start" && entry.ownCuts ? await readCuts(payloads, entry.ownCuts) : [];
    read.push({ ref, entry, messages: await messagesOf(payloads, entry), cuts });
  }
  const start = read.findLast(({ entry }) => entry.kind === "start");
  if (start && earlierOf) start.earlier = await earlierOf(start.entry as StartEntry);

  const rendering = known && after !== undefined ? known : new Rendering();
  // Another reader has moved it on in the meantime.
  if (rendering.last !== after) return transcriptOf(payloads, last, feedback, earlierOf);
  for (const each of read) rendering.add(each);
  renderings.set(payloads.cache, rendering);
  return rendering.followedBy(tail);
}
