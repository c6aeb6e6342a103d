import { randomUUID } from "node:crypto";
import type { EventEmitter } from "node:events";
import type { Redis } from "ioredis";
import { PawlError } from "../../base/errors.ts";
import { Tasks } from "../../base/tasks.ts";
import { Checks } from "./checks.ts";
import { addressOf, type Client, describeFailure, evaluate, isCluster, masterOf, within } from "./client.ts";
import { Confirmer, marking } from "./confirmer.ts";
import { besideKey } from "./keys.ts";
import type { Script } from "./scripts/script.ts";
import { EXISTS } from "./scripts/writes.ts";
import { ALWAYS_FITS, assertFits, lengthOf } from "./sizes.ts";
import { Subscriber } from "./subscriber.ts";
import { describeSurvey, type Expectations, type Survey, survey } from "./survey.ts";

interface Settings {
  ownsClient: boolean;
  allowDataLoss: boolean;
  timeoutMs: number;
  countKey: string;
}

/**
 * What must have happened to a write before it is acknowledged.
 *
 * - "fleeting": the master has it. For what is harmless to lose, such as a lease's renewal.
 * - "ordinary": every replica has it too, unless the user allows data loss.
 * - "durable": every replica has it, and it is on disk.
 */
export type Keeping = "fleeting" | "ordinary" | "durable";

/** The slowest link on which a large write still has time to arrive. */
const CHARACTERS_PER_MS = 2_000;
/** A mark that nobody deleted goes after this many timeouts, which is longer than a write can wait for its turn. */
const MARK_TIMEOUTS = 20;

const UNTOUCHED = "Nothing was written.";
const UNKNOWN = "The write may or may not be stored.";

export const mayHaveWritten = (error: unknown): boolean =>
  error instanceof PawlError && error.message.endsWith(UNKNOWN);

/** A Redis deployment: checked before it is written to, never waited for without end, and failing as `PawlError`. */
export class Server {
  readonly subscriber: Subscriber;
  readonly #client: Client;
  readonly #settings: Settings;
  readonly #expectations: Expectations;
  readonly #checks: Checks;
  readonly #listeners: [string, (...args: never[]) => void][];
  /** Apart, so that ordinary writes don't queue behind a wait for the disk. */
  readonly #confirmers = { ordinary: new Map<Redis, Confirmer>(), durable: new Map<Redis, Confirmer>() };
  readonly #inFlight = new Tasks();
  #hasCheckedAll = false;
  #connectionError: unknown;
  #closing: Promise<void> | undefined;

  constructor(client: Client, settings: Settings) {
    const { allowDataLoss, countKey } = settings;
    this.#client = client;
    this.#settings = settings;
    this.#expectations = { allowDataLoss, countKey, inCluster: isCluster(client), keyPrefix: client.options.keyPrefix };
    this.#checks = new Checks(client, settings, this.#expectations);
    this.subscriber = new Subscriber(client, settings.timeoutMs);
    this.#listeners = [
      ["error", (error: unknown) => (this.#connectionError = error)],
      ["ready", () => (this.#connectionError = undefined)],
      // The next connection may reach another server, or the same one with other settings.
      ["close", () => this.#checks.forget()],
      ["-node", (node: Redis) => this.#drop(node)],
    ];
    this.#listen("on");
  }

  read<Reply>(script: Script, keys: string[], args: string[], timeouts = 1): Promise<Reply> {
    const timeoutMs = this.#settings.timeoutMs * (this.#client.status === "ready" ? timeouts : 1);
    return this.#attempt(() => within(timeoutMs, evaluate(this.#client, script, keys, args)) as Promise<Reply>);
  }

  write<Reply>(script: Script, keys: string[], args: string[], keeping: Keeping = "ordinary"): Promise<Reply> {
    return this.#attempt(async () => {
      const key = keys[0]!;
      const found = await this.#surveyFor(key);
      const length = lengthOf(args);
      if (length > ALWAYS_FITS) assertFits(found.room, addressOf(this.#client), args, "oneRequest");
      const confirmAs = this.#confirmationFor(keeping, found);
      if (confirmAs && found.shortage) throw new PawlError("store_unavailable", found.shortage);

      const timeoutMs = this.#settings.timeoutMs + length / CHARACTERS_PER_MS;
      const send = (...call: [Script, string[], string[]]) =>
        within(timeoutMs, evaluate(this.#client, ...call)) as Promise<Reply>;
      try {
        if (!confirmAs) return await send(script, keys, args);
        const mark = besideKey(key, `mark:${randomUUID()}`);
        const reply = await send(
          marking(script),
          [...keys, mark],
          [...args, String(MARK_TIMEOUTS * Math.ceil(timeoutMs))],
        );
        await this.#confirm(mark, confirmAs);
        return reply;
      } catch (error) {
        throw this.#explain(error, UNKNOWN);
      }
    });
  }

  /** Throws unless the master of `key` can take all of these, sent in pieces. */
  assertRoom(key: string, texts: string[]): Promise<void> {
    return this.#attempt(async () => {
      assertFits((await this.#surveyFor(key)).room, addressOf(this.#client), texts, "pieces");
    });
  }

  /** Throws `store_unsafe` if a master's settings have become so. It asks each at most once a second. */
  async assertSafe(): Promise<void> {
    await this.#attempt(() => this.#checks.ofAll());
  }

  /** `keys` has one on each master. They are left as they are. */
  verify(keys: string[]): Promise<string> {
    return this.#attempt(async () => {
      const surveys = await this.#checks.afresh();
      const shortage = surveys.find((each) => each.shortage)?.shortage;
      if (shortage) throw new PawlError("store_unavailable", shortage);
      // Only trying shows a replica that has no AOF, or an `appendfsync no` that the server hides.
      if (surveys.some(({ onDisk, replicas }) => onDisk === "durable" || replicas.expected > 0)) {
        await Promise.all(keys.map((key) => this.write(EXISTS, [key], [], "durable")));
      }
      const where = isCluster(this.#client) ? `Cluster of ${surveys.length} masters` : `at ${addressOf(this.#client)}`;
      const descriptions = new Set(surveys.map((each) => describeSurvey(each, this.#settings.allowDataLoss)));
      return `Redis ${where}: ${[...descriptions].join("; elsewhere ")}.`;
    });
  }

  close(): Promise<void> {
    this.subscriber.close();
    return (this.#closing ??= this.#inFlight.drain().then(() => {
      for (const confirmers of Object.values(this.#confirmers)) for (const each of confirmers.values()) each.close();
      if (this.#settings.ownsClient) this.#client.disconnect();
      else this.#listen("off");
    }));
  }

  /** Every master has to pass before the first write. After that, one that is down holds up only its own keys. */
  async #surveyFor(key: string): Promise<Survey> {
    const client = this.#client;
    if (!isCluster(client)) return this.#checks.of(client);
    if (!this.#hasCheckedAll) await this.#checks.ofAll();
    this.#hasCheckedAll = true;
    return this.#checks.of(await masterOf(client, key, this.#settings.timeoutMs));
  }

  #confirmationFor(keeping: Keeping, { onDisk, replicas }: Survey): "ordinary" | "durable" | undefined {
    const isReplicated = replicas.expected > 0;
    if (keeping === "durable") return isReplicated || onDisk !== "none" ? keeping : undefined;
    return keeping === "ordinary" && isReplicated && !this.#settings.allowDataLoss ? keeping : undefined;
  }

  async #confirm(mark: string, keeping: "ordinary" | "durable"): Promise<void> {
    const { timeoutMs, allowDataLoss } = this.#settings;
    const master = await masterOf(this.#client, mark, timeoutMs);
    let confirmer = this.#confirmers[keeping].get(master);
    if (!confirmer) {
      const durableOn = allowDataLoss ? "master" : "all";
      confirmer = new Confirmer(master, {
        keyPrefix: this.#client.options.keyPrefix,
        timeoutMs,
        disks: keeping === "durable" ? durableOn : "none",
        // Replicas come and go and settings change, and for a durable write even a second's delay is too long.
        survey: (connection) =>
          keeping === "durable" ? survey(connection, this.#expectations, true) : this.#checks.of(master),
      });
      this.#confirmers[keeping].set(master, confirmer);
    }
    await confirmer.confirm(mark).catch((error: unknown) => {
      // So that the next write is refused before it is made, if the cause lasts.
      this.#checks.forget(master);
      throw error;
    });
  }

  #drop(master: Redis): void {
    this.#checks.forget(master);
    for (const confirmers of Object.values(this.#confirmers)) {
      confirmers.get(master)?.close();
      confirmers.delete(master);
    }
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T> {
    if (this.#closing) throw new PawlError("store_closed", "This Redis store is closed. Open a new one.");
    try {
      return await this.#inFlight.track(work());
    } catch (error) {
      throw mayHaveWritten(error) ? error : this.#explain(error, UNTOUCHED);
    }
  }

  #explain(error: unknown, outcome: string): PawlError {
    if (error instanceof PawlError) return new PawlError(error.code, `${error.message} ${outcome}`);
    const causes = [error, this.#connectionError].filter(Boolean).map((each) => describeFailure(this.#client, each));
    return new PawlError(
      "store_unavailable",
      `Redis at ${addressOf(this.#client)} is unavailable: ${[...new Set(causes)].join("; ")}. Check the server and how to reach it, then try again. ${outcome}`,
    );
  }

  #listen(change: "on" | "off"): void {
    const emitter: EventEmitter = this.#client;
    for (const [event, listener] of this.#listeners) emitter[change](event, listener as () => void);
  }
}
