import { encode } from "../../run/stored/encoding.ts";
import type { Environment } from "../environment.ts";

export interface TextChunk {
  attempt: string;
  text: string;
}

/** Of one attempt's chunks as they are stored. That is some 150,000 tokens, if each is written by itself. */
const MOST_CHARACTERS = 8 * 2 ** 20;

/**
 * Stores provisional text for readers in any process. What arrives during one write goes out together in the next.
 * What is stored is always the start of the attempt's text, so a reader can take the rest from the reply.
 */
export class TextWriter {
  readonly #env: Environment;
  readonly #runId: string;
  #gathering: TextChunk | undefined;
  #attempt = { id: "", room: 0 };
  /** Settles once all that was written is stored. */
  flushed: Promise<void> | undefined;

  constructor(env: Environment, runId: string) {
    this.#env = env;
    this.#runId = runId;
  }

  write(attempt: string, text: string): void {
    if (this.#gathering?.attempt === attempt) {
      this.#gathering.text += text;
      return;
    }
    const chunk = { attempt, text };
    this.#gathering = chunk;
    this.flushed = Promise.resolve(this.flushed).then(() => this.#store(chunk));
  }

  async #store(chunk: TextChunk): Promise<void> {
    if (this.#gathering === chunk) this.#gathering = undefined;
    if (this.#attempt.id !== chunk.attempt) this.#attempt = { id: chunk.attempt, room: MOST_CHARACTERS };
    const attempt = this.#attempt;
    if (chunk.text.length > attempt.room) attempt.room = 0;
    if (attempt.room <= 0) return;
    try {
      const stored = encode(chunk);
      attempt.room -= stored.length;
      await this.#env.store.appendText(this.#runId, stored);
      this.#env.changes.announce(this.#runId);
    } catch (error) {
      // The text is only a preview, so the run goes on. More of it would leave a hole.
      attempt.room = 0;
      this.#env.report(error);
    }
  }
}
