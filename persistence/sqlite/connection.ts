import { setTimeout as pause } from "node:timers/promises";
import { PawlError } from "../../base/errors.ts";
import { Tasks } from "../../base/tasks.ts";
import { pack, unpack } from "../exact-text.ts";
import type { StatementSyncInstance } from "./driver.ts";
import { explainFailure, hasResult } from "./failures.ts";
import { type Database, inTransaction, openDatabase, setUp } from "./open.ts";

export type Value = string | number | null | undefined;

interface Write {
  fsync: boolean;
  givesUpAtMs: number;
  work(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const LONGEST_PAUSE_MS = 20;
const SCRUB_AGAIN_MS = 1_000;

/** Pawl's own transactions are short, so the first tries come soon. Chance keeps processes out of step. */
const pauseAfter = (tries: number): Promise<void> => pause(1 + Math.random() * Math.min(tries, LONGEST_PAUSE_MS));

const bind = (value: Value) => (typeof value === "string" ? pack(value) : (value ?? null));
const restore = (row: unknown) => (row as Value[]).map((value) => (typeof value === "string" ? unpack(value) : value));

/**
 * One open file. Statements are prepared once, rows are tuples, and the writes of one tick share a transaction.
 * Whatever meets another connection's lock is tried again from a timer, so the event loop never waits for a lock.
 */
export class Connection {
  readonly #file: string;
  readonly #busyTimeoutMs: number;
  readonly #database: Database;
  readonly #statements = new Map<string, StatementSyncInstance>();
  readonly #inFlight = new Tasks();
  /** In order of arrival. While there are any, a flush is under way or about to be. */
  #writes: Write[] = [];
  #isSetUp = false;
  #fsyncs: boolean | undefined;
  #nextScrub: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  constructor(file: string, busyTimeoutMs: number) {
    this.#file = file;
    this.#busyTimeoutMs = busyTimeoutMs;
    this.#database = openDatabase(file);
    try {
      this.#setUp();
    } catch (error) {
      // The first read or write finishes the job.
      if (hasResult(error, "busy")) return;
      this.#database.close();
      throw error;
    }
  }

  /** Runs a statement that returns no rows, and gives the rowid of the latest insert. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.#prepare(sql).run(...values.map(bind)).lastInsertRowid);
  }

  get<Row extends Value[]>(sql: string, ...values: Value[]): Row | undefined {
    const row: unknown = this.#prepare(sql).get(...values.map(bind));
    return row === undefined ? undefined : (restore(row) as Row);
  }

  all<Row extends Value[]>(sql: string, ...values: Value[]): Row[] {
    const rows: unknown[] = this.#prepare(sql).all(...values.map(bind));
    return rows.map(restore) as Row[];
  }

  /** A writer doesn't hold up a read. Recovery after a crash does, and so does a file that isn't set up yet. */
  async read<T>(work: () => T): Promise<T> {
    const givesUpAtMs = performance.now() + this.#busyTimeoutMs;
    for (let tries = 1; ; tries++) {
      this.#assertOpen();
      try {
        this.#setUp();
        return work();
      } catch (error) {
        if (!hasResult(error, "busy") || performance.now() >= givesUpAtMs) throw explainFailure(this.#file, error);
      }
      await pauseAfter(tries);
    }
  }

  /** `work` may run more than once, all but the last time in a transaction that is rolled back. */
  write<T>(fsync: boolean, work: () => T): Promise<T> {
    const written = new Promise<T>((resolve, reject) => {
      this.#assertOpen();
      const givesUpAtMs = performance.now() + this.#busyTimeoutMs;
      if (this.#writes.push({ fsync, givesUpAtMs, work, resolve, reject }) === 1)
        setImmediate(() => void this.#flush());
    });
    return this.#inFlight.track(written);
  }

  /** Empties the write-ahead log, where erased text outlives its row. If the log is in use, that is done later. */
  scrub(): void {
    clearTimeout(this.#nextScrub);
    if (this.#closing || this.#emptyLog()) return;
    this.#nextScrub = setTimeout(() => this.scrub(), SCRUB_AGAIN_MS).unref();
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#inFlight.drain().then(() => {
      clearTimeout(this.#nextScrub);
      // The driver keeps the file open until its statements are collected, so SQLite's last checkpoint may never come.
      if (this.#isSetUp) this.#emptyLog();
      this.#statements.clear();
      this.#database.close();
    }));
  }

  async #flush(): Promise<void> {
    for (let tries = 1; ; tries++) {
      this.#writes = this.#transact(this.#writes);
      if (this.#writes.length === 0) return;
      await pauseAfter(tries);
    }
  }

  /** Settles the writes, and gives back those that met a lock and can still wait for it. */
  #transact(writes: Write[]): Write[] {
    try {
      this.#setUp();
      const fsync = writes.some((write) => write.fsync);
      if (fsync !== this.#fsyncs) this.#database.exec(`PRAGMA synchronous = ${fsync ? "FULL" : "NORMAL"}`);
      this.#fsyncs = fsync;
      const results = inTransaction(this.#database, () => writes.map((write) => write.work()));
      writes.forEach((write, at) => write.resolve(results[at]));
      return [];
    } catch (error) {
      const isLocked = hasResult(error, "busy");
      if (!isLocked && writes.length > 1) return this.#transactEach(writes);
      const nowMs = performance.now();
      const canWait = (write: Write): boolean => isLocked && nowMs < write.givesUpAtMs;
      for (const write of writes) if (!canWait(write)) write.reject(explainFailure(this.#file, error));
      return writes.filter(canWait);
    }
  }

  /** One bad write must not fail those that only shared its tick. None overtakes one that has to wait. */
  #transactEach(writes: Write[]): Write[] {
    const waiting = writes.findIndex((write) => this.#transact([write]).length > 0);
    return waiting < 0 ? [] : writes.slice(waiting);
  }

  /** Says whether it did. The log's commits are safe either way. */
  #emptyLog(): boolean {
    try {
      return this.get<[busy: number]>("PRAGMA wal_checkpoint(TRUNCATE)")?.[0] === 0;
    } catch {
      return false;
    }
  }

  #setUp(): void {
    if (!this.#isSetUp) setUp(this.#database, this.#file);
    this.#isSetUp = true;
  }

  #prepare(sql: string): StatementSyncInstance {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare(sql);
      statement.setReturnArrays(true);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #assertOpen(): void {
    if (!this.#closing) return;
    throw new PawlError("store_closed", `The SQLite store at ${this.#file} is closed. Open a new one.`);
  }
}
