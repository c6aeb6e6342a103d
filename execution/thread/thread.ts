import { PawlError } from "../../base/errors.ts";
import { FORMAT, type RunContext } from "../../run/record.ts";
import { Payloads, type PayloadSource } from "../../run/stored/payloads.ts";
import type { ThreadEntry } from "../../run/thread/entries.ts";
import { digestAfter, type ThreadHead } from "../../run/thread/head.ts";
import { ThreadLog, type ThreadTurn } from "../../run/thread/log.ts";

/** The part of a store that a thread is read from. */
export interface ThreadSource extends PayloadSource {
  load(key: string, skip: number): Promise<{ version: string; head: string; entries: string[] } | undefined>;
}

function parse<T>(key: string, text: string): T {
  try {
    return JSON.parse(text);
  } catch {
    const advice = "Restore it from a backup; it is unchanged, and other threads are not affected.";
    throw new PawlError("record_corrupt", `Thread ${key} can't be read. ${advice}`);
  }
}

export function readHead(key: string, text: string): ThreadHead {
  const head = parse<ThreadHead>(key, text);
  if (head.format <= FORMAT) return head;
  throw new PawlError(
    "format_too_new",
    `Thread ${key} was stored in format ${head.format}, and this Pawl reads up to ${FORMAT}. Upgrade Pawl; the thread is unchanged.`,
  );
}

/** A thread as far as this process has read it. Bringing it up to date costs what has been added since. */
export class Thread {
  readonly key: string;
  /** Both are left out while the thread is not stored. */
  version: string | undefined;
  head: ThreadHead | undefined;
  log = new ThreadLog();
  /** Of the entries in `log`. */
  digest = "";
  /** The length of the texts that went into it, for a bound on memory. */
  size = 0;
  readonly #source: ThreadSource;
  readonly #onGrown: () => void;
  #worked = new WeakMap<object, unknown>();

  constructor(source: ThreadSource, key: string, onGrown: () => void) {
    this.#source = source;
    this.key = key;
    this.#onGrown = onGrown;
  }

  /** One call at a time. */
  async refresh(): Promise<void> {
    const { key, log } = this;
    const stored = await this.#source.load(key, log.length);
    const head = stored && readHead(key, stored.head);
    const digest = digestAfter(this.digest, stored?.entries ?? []);
    // It was erased, and may have been begun again. Or a failover has lost entries that were read here.
    if (this.head && (head?.salt !== this.head.salt || head.digest !== digest)) {
      Object.assign(this, { version: undefined, head: undefined, log: new ThreadLog(), digest: "", size: 0 });
      return this.refresh();
    }
    if (!stored) return;
    const entries = stored.entries.map((text) => parse<ThreadEntry>(key, text));
    for (const entry of entries) log.add(entry);
    // What was erased must not stay in memory.
    if (entries.some(({ kind }) => kind === "erased")) [this.#worked, this.size] = [new WeakMap(), 0];
    Object.assign(this, { version: stored.version, head, digest });
    this.#grow(stored.entries.reduce((sum, text) => sum + text.length, 0));
  }

  /** How much of the log a run's requests begin with. */
  baseOf({ run, conversation }: RunContext): number {
    return this.head?.latest === run.id ? this.head.base : (conversation?.base ?? this.log.length);
  }

  /**
   * What `work` makes of a turn's payloads, kept under `subject`. It is undefined if they are damaged, or are being
   * erased: one turn that can't be read must not stop all later ones.
   */
  async read<T>(
    subject: object,
    turn: Pick<ThreadTurn, "runId" | "salt">,
    work: (payloads: Payloads) => Promise<T>,
  ): Promise<T | undefined> {
    const worked = this.#worked;
    if (worked.has(subject)) return worked.get(subject) as T;
    const payloads = new Payloads(this.#source, { id: turn.runId, salt: turn.salt });
    try {
      const result = await work(payloads);
      worked.set(subject, result);
      this.#grow(payloads.cache.size);
      return result;
    } catch (error) {
      if (error instanceof PawlError && error.code === "record_corrupt") return undefined;
      throw error;
    }
  }

  #grow(size: number): void {
    this.size += size;
    this.#onGrown();
  }
}
