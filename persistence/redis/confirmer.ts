import type { Redis } from "ioredis";
import { evaluate, within } from "./client.ts";
import { WITNESS } from "./scripts/writes.ts";
import type { Proof } from "./survey.ts";

/** What a write left behind: a field of a hash whose value contains some text. */
export interface Trace {
  key: string;
  field: string;
  text: string;
}

interface Settings {
  keyPrefix: string | undefined;
  timeoutMs: number;
  survey(connection: Redis): Promise<Proof>;
}

/**
 * Confirms that writes to one master are durable. WAIT and WAITAOF block their connection, so they get one of their
 * own, and writes that arrive during one wait share the next.
 */
export class Confirmer {
  readonly #master: Redis;
  readonly #settings: Settings;
  #connection: Redis | undefined;
  #previous: Promise<unknown> = Promise.resolve();
  #next: { traces: Trace[]; seen: Promise<boolean[]> } | undefined;

  constructor(master: Redis, settings: Settings) {
    this.#master = master;
    this.#settings = settings;
  }

  async confirm(trace: Trace): Promise<void> {
    if (!this.#next) {
      const traces: Trace[] = [];
      const seen = this.#previous.then(() => {
        this.#next = undefined;
        return this.#confirmAll(traces);
      });
      this.#next = { traces, seen };
      this.#previous = seen.catch(() => {});
    }
    const at = this.#next.traces.push(trace) - 1;
    if (!(await this.#next.seen)[at]) throw new Error("the master no longer shows the write, perhaps after a failover");
  }

  close(): void {
    this.#connection?.disconnect();
    this.#connection = undefined;
  }

  async #confirmAll(traces: Trace[]): Promise<boolean[]> {
    for (let isRetry = false; ; isRetry = true) {
      const connection = (this.#connection ??= this.#connect());
      try {
        return await within(2 * this.#settings.timeoutMs, this.#confirmOn(connection, traces));
      } catch (error) {
        // A connection that was cut, or dropped while idle, is worth replacing. Any other failure would recur.
        const wasCut = connection.status === "end" && this.#connection === connection;
        this.close();
        if (isRetry || !wasCut) throw error;
      }
    }
  }

  async #confirmOn(connection: Redis, traces: Trace[]): Promise<boolean[]> {
    const { timeoutMs } = this.#settings;
    // Asked each time, since replicas come and go and settings change while a server runs.
    const proof = await this.#settings.survey(connection);
    const answers = await Promise.all(
      traces.map(({ key, field, text }) => evaluate(connection, WITNESS, [key], [field, text])),
    );
    if (proof === "replica" && (await connection.wait(1, timeoutMs)) < 1) {
      throw new Error(`no replica confirmed the write in ${timeoutMs} ms`);
    }
    if (proof === "waitaof") {
      const [onDisk] = (await connection.call("WAITAOF", 1, 0, timeoutMs)) as [number, number];
      if (onDisk < 1) throw new Error(`the write didn't reach the disk in ${timeoutMs} ms`);
    }
    return answers.map((answer) => answer === "seen");
  }

  #connect(): Redis {
    // It never reconnects: a WAIT that is resent on a new connection has no write to wait for, and succeeds at once.
    const connection = this.#master.duplicate({
      retryStrategy: null,
      sentinelRetryStrategy: () => null,
      maintNotifications: "disabled",
      keyPrefix: this.#settings.keyPrefix,
      lazyConnect: true,
      enableOfflineQueue: true,
      enableAutoPipelining: false,
      commandTimeout: undefined,
      socketTimeout: undefined,
      disconnectTimeout: 100,
    });
    // Its commands fail with the same error.
    return connection.on("error", () => {});
  }
}
