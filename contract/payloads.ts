import { type Awaitable, whenReady } from "./awaitable.ts";
import { shortHash } from "./digest.ts";
import { encode } from "./encoding.ts";
import { PawlError } from "./errors.ts";
import { decodeParsed, display } from "./parsed-value.ts";
import type { Ref, RunIdentity } from "./record.ts";
import type { Parser } from "./schema.ts";
import type { Payload, Store } from "./store.ts";

export function refOf(salt: string, text: string): Ref {
  return shortHash(salt + text);
}

/** One run's inputs, prompts, replies and results. New ones are held here until a commit takes them along. */
export class Payloads {
  readonly #store: Store;
  readonly #run: Pick<RunIdentity, "id" | "salt">;
  readonly #texts = new Map<Ref, string>();

  #unsaved: Payload[] = [];

  constructor(store: Store, run: Pick<RunIdentity, "id" | "salt">) {
    this.#store = store;
    this.#run = run;
  }

  put(value: unknown): Ref {
    return this.putText(encode(value));
  }

  putText(text: string): Ref {
    const ref = refOf(this.#run.salt, text);
    if (!this.#texts.has(ref)) {
      this.#texts.set(ref, text);
      this.#unsaved.push([ref, text]);
    }
    return ref;
  }

  /** A fresh copy, which user code may change freely. */
  get<T = unknown>(ref: Ref): Awaitable<T> {
    return whenReady(this.text(ref), display) as Awaitable<T>;
  }

  getParsed(ref: Ref, parse: Parser): Awaitable<unknown> {
    return whenReady(this.text(ref), (text) => this.parseText(text, parse));
  }

  parseText(text: string, parse: Parser): Awaitable<unknown> {
    return decodeParsed(text, async (source) => {
      const parsed = await parse(source);
      if (parsed.ok) return parsed.value;
      const advice = "Register the version of the workflow that wrote it; the run is unchanged.";
      throw new PawlError("unknown_workflow", `A value of run ${this.#run.id} no longer fits its schema. ${advice}`);
    });
  }

  has(ref: Ref): boolean {
    return this.#texts.has(ref);
  }

  text(ref: Ref): Awaitable<string> {
    return this.#texts.get(ref) ?? this.#fetchText(ref);
  }

  async #fetchText(ref: Ref): Promise<string> {
    await this.load([ref]);
    const text = this.#texts.get(ref);
    if (text !== undefined) return text;
    throw new PawlError(
      "record_corrupt",
      `Payload ${ref} of run ${this.#run.id} is missing or was altered. Restore it from a backup, or cancel the run; it is unchanged.`,
    );
  }

  /** Fetches `refs`, or everything, in one round trip. Text that no longer matches its ref is left out. */
  load(refs?: (Ref | undefined)[]): Awaitable<void> {
    const missing = refs?.filter((ref): ref is Ref => ref !== undefined && !this.#texts.has(ref));
    return missing?.length === 0 ? undefined : this.#fetch(missing);
  }

  async #fetch(missing: Ref[] | undefined): Promise<void> {
    const found = await this.#store.payloads(this.#run.id, missing).catch((cause: unknown) => {
      if (cause instanceof PawlError) throw cause;
      // Any other error would pass for a fault of the workflow, and end the run.
      throw new PawlError(
        "store_unavailable",
        `The payloads of run ${this.#run.id} could not be read. Try again; the run is unchanged.`,
        { cause },
      );
    });
    for (const [ref, text] of Object.entries(found)) {
      if (refOf(this.#run.salt, text) === ref) this.#texts.set(ref, text);
    }
  }

  unsaved(): Payload[] {
    return [...this.#unsaved];
  }

  /** `saved` is what `unsaved` gave. More may have been put since, and another commit may have saved it first. */
  markSaved(saved: Payload[]): void {
    this.#unsaved = this.#unsaved.slice(this.#unsaved.findIndex((payload) => payload === saved.at(-1)) + 1);
  }
}
