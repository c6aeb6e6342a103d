import type { ControlEvent } from "../contract/control-event.ts";
import { PawlError } from "../contract/errors.ts";
import type { Result } from "../contract/result.ts";
import { isTerminal } from "../contract/states.ts";
import { statusOf } from "../machines/step.ts";
import { openFor, type Viewer } from "./access.ts";
import type { Core } from "./core.ts";
import { viewOf } from "./results.ts";
import { unpackEvents } from "./stored-log.ts";
import type { TextChunk } from "./text-writer.ts";
import { lookAgainInMs } from "./waiting.ts";

export type StreamItem = { cursor: string } & (
  | { type: "event"; event: ControlEvent }
  | { type: "text"; attempt: string; text: string; provisional: true }
  /** All the text of this attempt is void. It may be said again after a reconnection. */
  | { type: "withdrawn"; attempt: string }
  | { type: "result"; result: Result }
);

export interface StreamOptions {
  /** The `cursor` of the last item already seen, from any process. */
  after?: string;
  /** Go on through waits, until the run ends. By default the stream ends when the run waits. */
  follow?: boolean;
  signal?: AbortSignal;
}

/** Puts events and text, which are stored apart, into the order in which they happened. */
class Interleaver {
  readonly #seen: { events: number; chunks: number };
  readonly #attempts = new Set<string>();
  readonly #chunks: TextChunk[] = [];
  #eventCount = 0;
  #chunkCount = 0;
  #open: string | undefined;
  /** The attempt whose text has been shown, and neither kept nor withdrawn. */
  #shown: string | undefined;

  constructor(after = "0-0") {
    const [, events, chunks] = /^(\d{1,9})-(\d{1,9})$/.exec(after) ?? [];
    if (events === undefined)
      throw new PawlError(
        "invalid_argument",
        "`after` is not the cursor of a stream's item. Leave it out to start from the beginning.",
      );
    this.#seen = { events: Number(events), chunks: Number(chunks) };
  }

  get cursor(): string {
    return `${Math.max(this.#eventCount, this.#seen.events)}-${Math.max(this.#chunkCount, this.#seen.chunks)}`;
  }

  get chunksRead(): number {
    return this.#chunks.length;
  }

  *merge(events: ControlEvent[], chunks: string[]): Generator<StreamItem> {
    for (const chunk of chunks) this.#chunks.push(JSON.parse(chunk));
    for (const event of events) {
      yield* this.#text();
      const isNew = this.#eventCount >= this.#seen.events;
      const withdrawn = event.kind === "transition" ? this.#follow(event) : undefined;
      if (withdrawn && isNew) yield { type: "withdrawn", attempt: withdrawn, cursor: this.cursor };
      this.#eventCount += 1;
      if (isNew) yield { type: "event", event, cursor: this.cursor };
    }
    yield* this.#text();
  }

  /** Text of an attempt that is over is dropped. Text of one whose start is not read yet waits for it. */
  *#text(): Generator<StreamItem> {
    for (let chunk; (chunk = this.#chunks[this.#chunkCount]) && this.#attempts.has(chunk.attempt); ) {
      const isNew = this.#chunkCount++ >= this.#seen.chunks;
      if (chunk.attempt !== this.#open) continue;
      this.#shown = chunk.attempt;
      if (isNew) yield { type: "text", ...chunk, provisional: true, cursor: this.cursor };
    }
  }

  /** Gives the attempt that this transition withdraws, if any. */
  #follow({ to, attempt }: ControlEvent): string | undefined {
    const shown = this.#shown;
    this.#open = to === "invoking" ? (attempt?.id ?? this.#open) : undefined;
    if (this.#open) this.#attempts.add(this.#open);
    const isKept = to === "accepted" || to === "screening";
    const isVoid = !isKept && (to === "recoverable" || isTerminal(to));
    if (isKept || isVoid) this.#shown = undefined;
    return isVoid ? shown : undefined;
  }
}

/** Only reads: leaving the stream never touches the run. */
export async function* streamOf(
  core: Core,
  viewer: Viewer,
  runId: string,
  options: StreamOptions = {},
): AsyncGenerator<StreamItem, void> {
  const { follow, signal } = options;
  const interleaver = new Interleaver(options.after);
  const watch = core.changes.watch(runId);
  let position = 0;
  let reportedVersion = 0;
  try {
    for (let idleLooks = 0; !signal?.aborted; idleLooks++) {
      core.assertOpen();
      // In this order, the events reach at least as far as the record, and the text as far as the events.
      const journal = await openFor(core, viewer, runId);
      const entries = await core.store.events(runId, position);
      const chunks = journal.record.context.run.stream ? await core.store.text(runId, interleaver.chunksRead) : [];
      const events = entries.flatMap((entry) => unpackEvents(runId, entry));
      position += entries.length;
      yield* interleaver.merge(events, chunks);
      if (entries.length + chunks.length > 0) idleLooks = 0;

      const isCurrent = !events.some(({ kind, version }) => kind !== "ignored" && version > journal.version);
      if (statusOf(journal.record) !== "running" && isCurrent && journal.version > reportedVersion) {
        reportedVersion = journal.version;
        yield { type: "result", result: (await viewOf(journal)) as Result, cursor: interleaver.cursor };
        if (!follow || isTerminal(journal.record.state)) return;
      }
      await watch.next(lookAgainInMs(idleLooks), [signal, core.closing]);
    }
  } finally {
    watch.stop();
  }
}
