import { type Awaitable, whenReady } from "../../base/awaitable.ts";
import { shortHash } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import type { Parser } from "../../base/schemas/schema.ts";
import type { Ref, RunIdentity } from "../record.ts";
import { encode } from "./encoding.ts";
import { decodeParsed, display } from "./parsed-value.ts";

export type Payload = readonly [id: string, text: string];

/** The part of a store that payloads are read from. */
export interface PayloadSource {
  payloads(runId: string, ids?: string[]): Promise<Record<string, string>>;
}

export function refOf(salt: string, text: string): Ref {
  return shortHash(salt + text);
}

/**
 * Stands for what a process has worked out from one run's payloads: its rendered conversation and its earlier calls.
 * Their modules keep them under this key, so they last as long as it does.
 */
export class RunCache {
  /** The length of the texts that went into it, for a bound on memory. */
  size = 0;
  readonly #weighed = new Set<Ref>();

  weigh(ref: Ref, text: string): void {
    if (!this.#weighed.has(ref)) this.size += text.length;
    this.#weighed.add(ref);
  }
}

/** One run's inputs, prompts, replies and results. New ones are held here until a commit takes them along. */
export class Payloads {
  readonly cache: RunCache;
  source: PayloadSource;
  readonly #run: Pick<RunIdentity, "id" | "salt">;
  readonly #texts = new Map<Ref, string>();

  #unsaved: Payload[] = [];

  constructor(source: PayloadSource, run: Pick<RunIdentity, "id" | "salt">, cache = new RunCache()) {
    this.cache = cache;
    this.source = source;
    this.#run = run;
  }

  put(value: unknown): Ref {
    return this.putText(encode(value));
  }

  putText(text: string): Ref {
    const ref = this.refOf(text);
    if (!this.#texts.has(ref)) {
      this.#hold(ref, text);
      this.#unsaved.push([ref, text]);
    }
    return ref;
  }

  refOf(text: string): Ref {
    return refOf(this.#run.salt, text);
  }

  #hold(ref: Ref, text: string): void {
    this.#texts.set(ref, text);
    this.cache.weigh(ref, text);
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
    return missing?.length === 0 ? undefined : this.#fetch(missing && [...new Set(missing)]);
  }

  async #fetch(missing: Ref[] | undefined): Promise<void> {
    const found = await this.source.payloads(this.#run.id, missing).catch((cause: unknown) => {
      if (cause instanceof PawlError) throw cause;
      // Any other error would pass for a fault of the workflow, and end the run.
      throw new PawlError(
        "store_unavailable",
        `The payloads of run ${this.#run.id} could not be read. Try again; the run is unchanged.`,
        { cause },
      );
    });
    for (const [ref, text] of Object.entries(found)) {
      if (this.refOf(text) === ref) this.#hold(ref, text);
    }
  }

  /** Keeps a payload out of the next commit. */
  withhold(ref: Ref): void {
    this.#unsaved = this.#unsaved.filter(([id]) => id !== ref);
  }

  unsaved(): Payload[] {
    return [...this.#unsaved];
  }

  /** `saved` is what `unsaved` gave. More may have been put since, and another commit may have saved it first. */
  markSaved(saved: Payload[]): void {
    this.#unsaved = this.#unsaved.slice(this.#unsaved.findIndex((payload) => payload === saved.at(-1)) + 1);
  }
}
