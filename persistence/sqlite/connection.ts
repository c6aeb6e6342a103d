import type Database from "libsql";
import { messageOf, PawlError } from "../../contract/errors.ts";
import { pack, unpack } from "../exact-text.ts";
import { codeOf, openDatabase } from "./open.ts";

export type Value = string | number | null | undefined;

interface Write {
  fsync: boolean;
  work(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const bind = (value: Value) => (typeof value === "string" ? pack(value) : (value ?? null));
const restore = (row: unknown) => (row as Value[]).map((value) => (typeof value === "string" ? unpack(value) : value));

/** One open file. Statements are prepared once, rows are tuples, and the writes of one tick share a transaction. */
export class Connection {
  readonly #file: string;
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement<unknown[]>>();
  #writes: Write[] = [];
  #fsyncs: boolean | undefined;

  constructor(file: string, busyTimeoutMs: number) {
    this.#file = file;
    this.#database = openDatabase(file, busyTimeoutMs);
  }

  /** Runs a statement that returns no rows, and gives the rowid of the latest insert. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.#prepare(sql, false).run(values.map(bind)).lastInsertRowid);
  }

  get<Row extends Value[]>(sql: string, ...values: Value[]): Row | undefined {
    const row = this.#prepare(sql, true).get(values.map(bind));
    return row === undefined ? undefined : (restore(row) as Row);
  }

  all<Row extends Value[]>(sql: string, ...values: Value[]): Row[] {
    return this.#prepare(sql, true).all(values.map(bind)).map(restore) as Row[];
  }

  async read<T>(work: () => T): Promise<T> {
    this.#assertOpen();
    try {
      return work();
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** `work` may run twice, the first time in a transaction that is rolled back. */
  write<T>(fsync: boolean, work: () => T): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#assertOpen();
      if (this.#writes.push({ fsync, work, resolve, reject }) === 1) setImmediate(() => this.#flush());
    });
  }

  close(): void {
    if (!this.#database.open) return;
    this.#flush();
    try {
      // libsql keeps the file open until its statements are collected, so SQLite's own last checkpoint may never come.
      // With no busy timeout this one gives way to other processes.
      this.#database.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (error) {
      throw this.#explain(error);
    } finally {
      this.#statements.clear();
      this.#database.close();
    }
  }

  #flush(): void {
    const writes = this.#writes;
    this.#writes = [];
    if (writes.length > 0) this.#transact(writes);
  }

  #transact(writes: Write[]): void {
    try {
      const fsync = writes.some((write) => write.fsync);
      if (fsync !== this.#fsyncs) this.#database.exec(`PRAGMA synchronous = ${fsync ? "FULL" : "NORMAL"}`);
      this.#fsyncs = fsync;
      this.#database.exec("BEGIN IMMEDIATE");
      const results = writes.map((write) => write.work());
      this.#database.exec("COMMIT");
      writes.forEach((write, at) => write.resolve(results[at]));
    } catch (error) {
      // After some errors, such as a full disk, SQLite has rolled back already.
      if (this.#database.inTransaction) this.#database.exec("ROLLBACK");
      // One bad write must not fail those that only shared its tick. A lock would fail each of them in turn, slowly.
      const isShared = writes.length > 1 && !codeOf(error).startsWith("SQLITE_BUSY");
      for (const write of writes) {
        if (isShared) this.#transact([write]);
        else write.reject(this.#explain(error));
      }
    }
  }

  #prepare(sql: string, hasRows: boolean): Database.Statement<unknown[]> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare<unknown[]>(sql);
      if (hasRows) statement.raw();
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #assertOpen(): void {
    if (this.#database.open) return;
    throw new PawlError("store_unavailable", `The SQLite store at ${this.#file} is closed. Open a new one.`);
  }

  #explain(error: unknown): PawlError {
    if (error instanceof PawlError) return error;
    const advice = codeOf(error).startsWith("SQLITE_BUSY")
      ? "Another process holds its write lock. Try again, or raise busyTimeoutMs"
      : "Check the file and its disk, and try again";
    const message = `The SQLite store at ${this.#file} failed: ${messageOf(error)}. ${advice}; a write is stored whole or not at all.`;
    return new PawlError("store_unavailable", message, { cause: error });
  }
}
