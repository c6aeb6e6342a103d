// WAIT and WAITAOF block their connection and cover only its own writes. So a write that is to be confirmed also sets
// a key of its own, its mark, and a second connection deletes the mark and then waits. Finding the mark shows that this
// server has the write. The AOF and replication keep order, so whatever has the deletion has the write too.

import type { Redis } from "ioredis";
import { PawlError } from "../../base/errors.ts";
import { within } from "./client.ts";
import { onlineIn } from "./replicas.ts";
import { withPrelude } from "./scripts/script.ts";
import type { Survey } from "./survey.ts";

/** Makes a script set a mark: the last of its KEYS, for as many ms as the last of its ARGV says. */
export const marking = withPrelude(`redis.call("SET", table.remove(KEYS), "", "PX", (table.remove(ARGV)))`);

interface Settings {
  keyPrefix: string | undefined;
  timeoutMs: number;
  /** Whose disks must have a write. Every replica's memory must, in any case. */
  disks: "none" | "master" | "all";
  survey(connection: Redis): Promise<Survey>;
}

/** Confirms writes to one master. Writes that arrive during one wait share the next. */
export class Confirmer {
  readonly #master: Redis;
  readonly #settings: Settings;
  #connection: Redis | undefined;
  #previous: Promise<unknown> = Promise.resolve();
  #next: { marks: string[]; seen: Promise<boolean[]> } | undefined;

  constructor(master: Redis, settings: Settings) {
    this.#master = master;
    this.#settings = settings;
  }

  async confirm(mark: string): Promise<void> {
    if (!this.#next) {
      const marks: string[] = [];
      const seen = this.#previous.then(() => {
        this.#next = undefined;
        return this.#confirmAll(marks);
      });
      this.#next = { marks, seen };
      this.#previous = seen.catch(() => {});
    }
    const at = this.#next.marks.push(mark) - 1;
    if (!(await this.#next.seen)[at]) throw new Error("the master no longer shows the write, perhaps after a failover");
  }

  close(): void {
    this.#connection?.disconnect();
    this.#connection = undefined;
  }

  async #confirmAll(marks: string[]): Promise<boolean[]> {
    for (let isRetry = false; ; isRetry = true) {
      const connection = (this.#connection ??= this.#connect());
      try {
        return await within(3 * this.#settings.timeoutMs, this.#confirmOn(connection, marks));
      } catch (error) {
        // A connection that was dropped while idle is worth replacing. Any other failure would recur.
        const wasCut = connection.status === "end" && this.#connection === connection;
        this.close();
        if (isRetry || !wasCut) throw error;
      }
    }
  }

  async #confirmOn(connection: Redis, marks: string[]): Promise<boolean[]> {
    const survey = await this.#settings.survey(connection);
    if (survey.shortage) throw new PawlError("store_unavailable", survey.shortage);
    const [deleted, copies] = await Promise.all([
      Promise.all(marks.map((mark) => connection.del(mark))),
      // Replicas first. One that is asked about its disk too early answers again only a second later.
      survey.replicas.expected > 0 ? this.#waitForReplicas(connection, survey) : 0,
    ]);
    await this.#waitForDisks(connection, survey, copies);
    return deleted.map((count) => Number(count) === 1);
  }

  async #waitForReplicas(connection: Redis, { replicas }: Survey): Promise<number> {
    const { timeoutMs } = this.#settings;
    const [copies, report] = await Promise.all([
      connection.wait(replicas.expected, timeoutMs).then(Number),
      connection.info("replication"),
    ]);
    // WAIT only counts, so a replica that joined meanwhile could have answered for one that is behind.
    const needed = Math.max(replicas.expected, onlineIn(report));
    if (copies < needed) throw new Error(`${copies} of ${needed} replicas confirmed the write in ${timeoutMs} ms`);
    return needed;
  }

  async #waitForDisks(connection: Redis, { onDisk, hasWaitAof }: Survey, copies: number): Promise<void> {
    const { timeoutMs, disks } = this.#settings;
    // Even with `appendfsync always`: an AOF that has just been switched on holds nothing until its first rewrite ends.
    if (disks === "none" || onDisk === "none" || !hasWaitAof) return;
    const needed = disks === "all" ? copies : 0;
    const [own, others] = (await connection.call("WAITAOF", 1, needed, timeoutMs)) as [number, number];
    if (own < 1) throw new Error(`the write didn't reach the disk in ${timeoutMs} ms`);
    if (others >= needed) return;
    throw new Error(
      `the write reached the disks of ${others} of ${needed} replicas in ${timeoutMs} ms (each needs "appendonly yes")`,
    );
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
