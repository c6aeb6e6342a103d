import type { Json } from "../../base/json.ts";
import type { Execution, Progress } from "../../execution/execution.ts";
import { keepOutput } from "../../execution/user-code.ts";
import { encode } from "../../run/stored/encoding.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import type { Environment } from "../environment.ts";
import { auditCall } from "./audit.ts";

export interface TextChunk {
  attempt: string;
  text: string;
}

// These two have no `attempt`, so a reader from 0.1.0 on the same store passes over them.

interface ReasoningChunk {
  reasoningOf: string;
  text: string;
}

export interface ProgressChunk {
  progressOf: string;
  value: Json;
}

export type StoredChunk = TextChunk | ReasoningChunk | ProgressChunk;

/** Of one attempt's chunks as they are stored. That is some 150,000 tokens, if each is written by itself. */
const MOST_CHARACTERS = 8 * 2 ** 20;
/** Of one call's. That is some thousands of short reports. */
const MOST_PROGRESS_CHARACTERS = 256 * 2 ** 10;

/** How many more characters an attempt or a call may store. */
interface Allowance {
  room: number;
}

interface Words {
  attempt: string;
  kind: "text" | "reasoning";
  text: string;
}

/**
 * Stores provisional text, reasoning and progress for readers in any process. Words that arrive during one write go out
 * together in the next, and of a call's progress only the latest does. What is stored is always the start of the
 * attempt's words, so a reader can take the rest from the reply.
 */
export class TextWriter {
  readonly #env: Environment;
  readonly #runId: string;
  #gathering: Words | undefined;
  #attempt = { id: "", room: 0 };
  readonly #calls = new Map<string, Allowance & { latest?: Progress }>();
  /** Settles once all that was written is stored. */
  flushed: Promise<void> | undefined;

  constructor(env: Environment, runId: string) {
    this.#env = env;
    this.#runId = runId;
  }

  write(attempt: string, text: string, kind: Words["kind"] = "text"): void {
    if (this.#gathering?.attempt === attempt && this.#gathering.kind === kind) {
      this.#gathering.text += text;
      return;
    }
    const words = { attempt, kind, text };
    this.#gathering = words;
    this.#enqueue(() => this.#storeWords(words));
  }

  report(execution: Pick<Execution, "context" | "definition">, progress: Progress): void {
    const call = this.#calls.get(progress.call.id) ?? { room: MOST_PROGRESS_CHARACTERS };
    this.#calls.set(progress.call.id, call);
    if (call.room <= 0) return;
    const isInLine = call.latest !== undefined;
    call.latest = progress;
    if (isInLine) return;
    this.#enqueue(() => {
      const { latest = progress } = call;
      call.latest = undefined;
      return this.#store(call, () => this.#redacted(execution, latest));
    });
  }

  /** One at a time, since a store may drop a chunk that comes out of order. */
  #enqueue(store: () => Promise<void>): void {
    this.flushed = Promise.resolve(this.flushed).then(store);
  }

  #storeWords(words: Words): Promise<void> {
    const { attempt, kind, text } = words;
    if (this.#gathering === words) this.#gathering = undefined;
    if (this.#attempt.id !== attempt) this.#attempt = { id: attempt, room: MOST_CHARACTERS };
    if (text.length > this.#attempt.room) this.#attempt.room = 0;
    return this.#store(this.#attempt, () => (kind === "text" ? { attempt, text } : { reasoningOf: attempt, text }));
  }

  /** Progress is treated as the call's output would be, by the same detectors and `after` guardrails. */
  async #redacted(
    { context, definition }: Pick<Execution, "context" | "definition">,
    { call: { id, toolCallId, tool }, args, value }: Progress,
  ): Promise<ProgressChunk> {
    const { services, store } = this.#env;
    // Not the run's own payloads, which its next commit would keep.
    const auditor = { services, definition, payloads: new Payloads(store, context.run) };
    const refs = { args: keepOutput(auditor, args), result: keepOutput(auditor, value) };
    const { output = null } = await auditCall(auditor, { id, toolCallId, tool, status: "running", refs });
    return { progressOf: id, value: output };
  }

  async #store(allowance: Allowance, chunk: () => StoredChunk | Promise<StoredChunk>): Promise<void> {
    if (allowance.room <= 0) return;
    try {
      const stored = encode(await chunk());
      allowance.room -= stored.length;
      await this.#env.store.appendText(this.#runId, stored);
      this.#env.changes.announce(this.#runId);
    } catch (error) {
      // It is only a preview, so the run goes on. More of a text would leave a hole.
      allowance.room = 0;
      this.#env.report(error);
    }
  }
}
