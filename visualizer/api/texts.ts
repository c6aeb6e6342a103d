import { PawlError } from "../../base/errors.ts";
import type { Message, ToolOutput } from "../../base/model.ts";
import type { PromptAroundInput } from "../../run/conversation/entries.ts";
import { readArguments, type StoredReply } from "../../run/conversation/replies.ts";
import type { Ref } from "../../run/record.ts";
import { messagesInInput } from "../../run/thread/words.ts";
import type { Client } from "../../runtime/api/client.ts";
import { unlessUnreadable } from "../unreadable.ts";
import { abridged, outputBlocks, type Passage, passageOf, valueBlocks } from "./passages.ts";

/** How a payload is to be read. "messages" is an entry of the conversation that Pawl itself wrote. */
export const FORMS = ["value", "output", "system", "prompt", "messages", "reply"] as const;
export type Form = (typeof FORMS)[number];

/** A stored run, or a replay of one. */
export interface Source {
  runs: Pick<Client, "history" | "payloads" | "modelCall">;
  runId: string;
  /** Where the API serves it. */
  path: string;
}

export const storedRun = (runs: Source["runs"], runId: string): Source => ({ runs, runId, path: `runs/${runId}` });

/** Arguments that are no JSON object stay the text that the model wrote, where the next request would have `{}`. */
function replyPassage({ content, refusal }: StoredReply): Passage {
  const parts = content.map((part) =>
    part.type === "tool-call" && typeof part.input === "string"
      ? { ...part, input: readArguments(part.input).value }
      : part,
  );
  return passageOf({ role: "assistant", content: refusal ? `(Refused) ${refusal}` : parts });
}

/** One run's payloads, each read once. Those that are asked for in the same tick share a round trip. */
export class Texts {
  readonly #source: Source;
  readonly #asked = new Map<Ref, Promise<unknown>>();
  #batch: { refs: Ref[]; found: Promise<Record<Ref, unknown> | undefined> } | undefined;

  constructor(source: Source) {
    this.#source = source;
  }

  async #readBatch(refs: Ref[]): Promise<Record<Ref, unknown> | undefined> {
    await new Promise(setImmediate);
    this.#batch = undefined;
    return this.#source.runs.payloads(this.#source.runId, refs).catch(unlessUnreadable);
  }

  /** Undefined for what is no longer stored. */
  get<T = unknown>(ref: Ref | undefined): Promise<T | undefined> {
    if (ref === undefined) return Promise.resolve(undefined);
    if (!this.#asked.has(ref)) {
      const refs = this.#batch?.refs ?? [];
      const { found } = (this.#batch ??= { refs, found: this.#readBatch(refs) });
      refs.push(ref);
      this.#asked.set(
        ref,
        found.then((values) => values?.[ref]),
      );
    }
    return this.#asked.get(ref) as Promise<T | undefined>;
  }

  async #read(ref: Ref, form: Form): Promise<Passage[]> {
    const value = await this.get(ref);
    if (value === undefined) return [];
    if (form === "value") return [{ blocks: valueBlocks(value) }];
    if (form === "output") return [{ blocks: outputBlocks(value as ToolOutput) }];
    if (form === "system") return [{ role: "system", blocks: valueBlocks(value) }];
    if (form === "reply") return [replyPassage(value as StoredReply)];
    if (typeof value === "string") return [{ role: "user", blocks: valueBlocks(value) }];
    const messages: Message[] | undefined = messagesInInput(value);
    if (messages) return messages.map(passageOf);
    const { ahead, input } = value as PromptAroundInput;
    return [...ahead.map(passageOf), ...(await this.#read(input, "prompt"))];
  }

  /** Abridged. There are none for what is no longer stored. */
  async passages(ref: Ref | undefined, form: Form): Promise<Passage[]> {
    const passages = ref === undefined ? [] : await this.#read(ref, form);
    return passages.map((passage, at) => abridged(passage, `${this.#source.path}/passages/${ref}/${form}/${at}`));
  }

  async whole(ref: Ref, form: Form, at: number): Promise<Passage> {
    const passage = (await this.#read(ref, form))[at];
    if (!passage) throw new PawlError("payload_erased", "This text is no longer stored.");
    return passage;
  }
}
