import { PawlError } from "../../base/errors.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { shownTextOf } from "../../run/conversation/answer.ts";
import type { StoredReply } from "../../run/conversation/replies.ts";
import type { Result } from "../../run/result.ts";
import { isTerminal } from "../../run/states.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { TextChunk } from "../driver/text-writer.ts";
import type { Extra, ExtraItem } from "./stream-extras/items.ts";

/** `Included` names the further types that the reader asked for. */
export type StreamItem<Included extends Extra = never> = PlainItem | Extract<ExtraItem, { type: Included }>;

type PlainItem = { cursor: string } & (
  | { type: "event"; event: ControlEvent }
  | { type: "text"; attempt: string; text: string; provisional: true }
  /** All the text of this attempt so far is void. It may be said again after a reconnection. */
  | { type: "withdrawn"; attempt: string }
  | { type: "result"; result: Result }
);

/** A point between two entries of the log at which no text is in doubt, so that a reader can start again from it. */
interface Rest {
  entries: number;
  events: number;
}

/** A reader's place: so many events, and then so many characters of the attempt that they leave open. */
interface Position {
  events: number;
  characters: number;
  rest: Rest;
}

export const CURSOR = /^\d{1,9}-\d{1,9}(?:-\d{1,9}-\d{1,9})?$/;
const ALL_CHARACTERS = 999_999_999;

function readCursor(cursor: string): Position {
  if (!CURSOR.test(cursor)) {
    throw new PawlError(
      "invalid_argument",
      "`after` is not the cursor of a stream's item. Leave it out to start from the beginning.",
    );
  }
  const [events = 0, characters = 0, entries, eventsBefore = 0] = cursor.split("-").map(Number);
  // A cursor from 0.1.0 counted chunks. Its reader gets no more of the attempt that was open, and so nothing twice.
  if (entries === undefined)
    return { events, characters: characters && ALL_CHARACTERS, rest: { entries: 0, events: 0 } };
  return { events, characters, rest: { entries, events: eventsBefore } };
}

/** Whether an event opens or closes an attempt. The store may have dropped its chunks since they were last read. */
export function changesAttempt({ kind, from, to }: ControlEvent): boolean {
  return kind === "transition" && (from === "invoking") !== (to === "invoking");
}

/**
 * Puts events and text, which are stored apart, into the order in which they happened. An attempt's text comes from its
 * chunks while it is open. They are dropped when it ends, so a reader who was behind gets the rest from its reply.
 */
export class Interleaver {
  /** How far the reader has got, with an earlier stream or with this one. */
  readonly #seen: Position;
  #eventCount: number;
  /** How many entries of the log have been merged. */
  entries: number;
  #open: { id: string; provisional: boolean } | undefined;
  /** How much of the open attempt's text its chunks have given. */
  #chunked = 0;
  /** The attempt whose text a reader may have, and which is neither kept nor withdrawn. */
  #shown: string | undefined;

  constructor(after = "0-0") {
    this.#seen = readCursor(after);
    this.entries = this.#seen.rest.entries;
    this.#eventCount = this.#seen.rest.events;
  }

  get cursor(): string {
    const { events, characters, rest } = this.#seen;
    return [events, characters, rest.entries, rest.events].join("-");
  }

  get openAttempt(): string | undefined {
    return this.#open?.id;
  }

  /** `chunks` are the next ones, or all that the store has if one of `events` changes the attempt. */
  async *merge(events: ControlEvent[], chunks: TextChunk[], payloads?: Payloads): AsyncGenerator<StreamItem> {
    if (events.some(changesAttempt)) this.#chunked = 0;
    const byAttempt = new Map<string, string>();
    for (const { attempt, text } of chunks) byAttempt.set(attempt, (byAttempt.get(attempt) ?? "") + text);
    const unseen = events.slice(Math.max(0, this.#seen.events - this.#eventCount));
    const hasText = this.#open?.provisional || events.some(({ attempt }) => attempt?.provisional);
    if (hasText) await payloads?.load(unseen.map(({ evidence }) => evidence?.reply));

    for (const event of events) {
      yield* this.#fromChunks(byAttempt);
      if (event.kind === "transition") {
        yield* this.#fromReply(event, payloads);
        yield* this.#follow(event);
      }
      if (this.#eventCount++ < this.#seen.events) continue;
      this.#seen.events = this.#eventCount;
      if (changesAttempt(event)) this.#seen.characters = 0;
      yield { type: "event", event, cursor: this.cursor };
    }
    yield* this.#fromChunks(byAttempt);
  }

  /** Says that the events just merged were those of so many entries. */
  passed(entries: number): void {
    this.entries += entries;
    if (this.#isLive && !this.#open && !this.#shown)
      this.#seen.rest = { entries: this.entries, events: this.#eventCount };
  }

  /** Whether the events before this point are all that the reader has seen. */
  get #isLive(): boolean {
    return this.#eventCount >= this.#seen.events;
  }

  *#fromChunks(byAttempt: Map<string, string>): Generator<StreamItem> {
    if (!this.#open || !this.#isLive) return;
    const text = byAttempt.get(this.#open.id) ?? "";
    byAttempt.delete(this.#open.id);
    const from = this.#chunked;
    this.#chunked += text.length;
    yield* this.#show(this.#open.id, text, from);
  }

  async *#fromReply({ evidence }: ControlEvent, payloads?: Payloads): AsyncGenerator<StreamItem> {
    const ref = evidence?.reply;
    if (!this.#open?.provisional || !this.#isLive || ref === undefined || !payloads?.has(ref)) return;
    const attempt = this.#open.id;
    const reply = await payloads.get<StoredReply>(ref);
    // The withdrawal counts as one character, so that a cursor tells whether a reader has had it.
    const from = reply.withdrawn === undefined ? 0 : reply.withdrawn + 1;
    const { characters } = this.#seen;
    if (characters < from) {
      this.#seen.characters = from;
      if (characters > 0) yield { type: "withdrawn", attempt, cursor: this.cursor };
    }
    yield* this.#show(attempt, shownTextOf(reply), from);
  }

  /** `text` begins `from` characters into the attempt's text. */
  *#show(attempt: string, text: string, from: number): Generator<StreamItem> {
    const unseen = text.slice(Math.max(0, this.#seen.characters - from));
    this.#seen.characters += unseen.length;
    if (this.#seen.characters > 0) this.#shown = attempt;
    if (unseen) yield { type: "text", attempt, text: unseen, provisional: true, cursor: this.cursor };
  }

  /** Follows a transition, which may withdraw the text that was shown. */
  *#follow(event: ControlEvent): Generator<StreamItem> {
    const { to, attempt } = event;
    if (to !== "invoking") this.#open = undefined;
    else if (attempt?.id !== undefined && attempt.id !== this.#open?.id) {
      this.#open = { id: attempt.id, provisional: attempt.provisional === true };
      this.#chunked = 0;
      if (attempt.provisional) this.#shown = attempt.id;
    }
    const shown = this.#shown;
    const isKept = to === "accepted" || to === "screening";
    const isVoid =
      !isKept && (to === "recoverable" || isTerminal(to) || (to === "prepared" && event.reason === "message_received"));
    if (isKept || isVoid) this.#shown = undefined;
    if (isVoid && shown && this.#isLive) yield { type: "withdrawn", attempt: shown, cursor: this.cursor };
  }
}
