import type { Core } from "./core.ts";

export interface TextChunk {
  attempt: string;
  text: string;
}

/** Stores provisional text for readers in any process. What arrives during one write goes out together in the next. */
export class TextWriter {
  readonly #core: Core;
  readonly #runId: string;
  #gathering: TextChunk | undefined;
  /** Settles once all that was written is stored. */
  flushed: Promise<void> | undefined;

  constructor(core: Core, runId: string) {
    this.#core = core;
    this.#runId = runId;
  }

  write(attempt: string, text: string): void {
    if (this.#gathering?.attempt === attempt) {
      this.#gathering.text += text;
      return;
    }
    const chunk = { attempt, text };
    this.#gathering = chunk;
    this.flushed = Promise.resolve(this.flushed).then(async () => {
      if (this.#gathering === chunk) this.#gathering = undefined;
      // The text is only a preview, so losing some costs the run nothing.
      await this.#core.store
        .appendText(this.#runId, JSON.stringify(chunk))
        .catch((error: unknown) => this.#core.report(error));
      this.#core.changes.announce(this.#runId);
    });
  }
}
