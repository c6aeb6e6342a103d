import { setMaxListeners } from "node:events";
import { PawlError } from "../../base/errors.ts";
import { batched } from "../batches.ts";
import { explainFailure, hasState } from "./failures.ts";
import type { OpenPool } from "./pool.ts";
import { inSchema, SCHEMA_VERSION, setupSql } from "./schema.ts";
import { send } from "./statement.ts";
import { checkServer, type ServerRow, SURVEY } from "./survey.ts";
import { type Encoded, encode, type Value } from "./values.ts";

export interface DatabaseOptions {
  schema: string;
  allowDataLoss: boolean;
  timeoutMs: number;
}

export type Cells = (string | null)[];

/** A write gets a further millisecond for each of these. */
const BYTES_PER_MS = 2_000;

/** Larger batches save little more, and the process would sit idle while the server works through one. */
const MOST_SHARING = 16;

/** A larger call goes by itself, so that it holds up no other. */
const MOST_SHARED_BYTES = 64 * 1024;

/** A call of one of the schema's functions, whose placeholders follow the first `skip`. */
function callOf(name: string, argumentNames: string[], skip = 0): string {
  const named = argumentNames.map((key, at) => `_${key} => $${skip + at + 1}`);
  return `pawl.${name}(${named.join(", ")})`;
}

/**
 * A store's way to its schema. Each statement stands alone: it is in no transaction with another, has no name, and
 * leaves nothing behind in its session. So it may go through a pooler that gives each one another connection.
 */
export class Database {
  readonly #open: OpenPool;
  readonly #options: DatabaseOptions;
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  #ready: Promise<unknown> | undefined;
  #closed: Promise<void> | undefined;

  constructor(open: OpenPool, options: DatabaseOptions) {
    this.#open = open;
    this.#options = options;
    setMaxListeners(0, this.#closing.signal);
  }

  rows<Row extends Cells = string[]>(sql: string, ...values: Value[]): Promise<Row[]> {
    return this.whenReady(() => this.#send<Row>(this.inSchema(sql), values));
  }

  /** Does `work` once the schema is set up, and explains its failure. Closing waits for it. */
  whenReady<T>(work: () => Promise<T>): Promise<T> {
    return this.#attempt(async () => {
      await (this.#ready ??= this.#prepare());
      return work();
    });
  }

  inSchema(sql: string): string {
    return inSchema(this.#options.schema, sql);
  }

  /** Calls one of the schema's functions, and gives the rows of its answer. */
  call<Row extends Cells = string[]>(name: string, args: Record<string, Value>): Promise<Row[]> {
    return this.rows<Row>(`SELECT * FROM ${callOf(name, Object.keys(args))}`, ...Object.values(args));
  }

  /** The same for a function that answers with one value. */
  async ask<Answer extends string>(name: string, args: Record<string, Value>): Promise<Answer> {
    return (await this.rows<[Answer]>(`SELECT ${callOf(name, Object.keys(args))}`, ...Object.values(args)))[0]![0];
  }

  /**
   * Gives a way to `ask` in which small calls that are made together share a statement, and so a transaction. They must
   * all name the same arguments. The function is also told `has_company`, and must then not wait long for a lock.
   */
  sharing<Answer extends string>(name: string): (args: Record<string, Value>) => Promise<Answer> {
    const sendAll = async (calls: (Encoded & { names: string[] })[]): Promise<Answer[]> => {
      const names = [...calls[0]!.names, "has_company"];
      const columns = calls.map((_, at) => callOf(name, names, at * names.length));
      const rows = await this.#sendEncoded<Answer[]>(inSchema(this.#options.schema, `SELECT ${columns.join(", ")}`), {
        encoded: calls.flatMap(({ encoded }) => [...encoded, calls.length > 1]),
        bytes: calls.reduce((sum, { bytes }) => sum + bytes, 0),
      });
      return rows[0]!;
    };
    const share = batched(sendAll, MOST_SHARING, (error) => hasState(error, "refused"));
    return (args) =>
      this.whenReady(async () => {
        const call = { names: Object.keys(args), ...encode(Object.values(args)) };
        return call.bytes <= MOST_SHARED_BYTES ? share(call) : (await sendAll([call]))[0]!;
      });
  }

  /** Checks the server and the schema anew, tries a durable write, and describes what it found. */
  async verify(): Promise<string> {
    const description = await this.#attempt(() => (this.#ready = this.#prepare()));
    await this.call("try_writing", {});
    return description;
  }

  /** Lets the statements that are under way finish. A pool that has ended would leave those in its queue unanswered. */
  close(): Promise<void> {
    return (this.#closed ??= Promise.allSettled(this.#underWay).then(() => {
      this.#closing.abort();
      return this.#open.close();
    }));
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T> {
    if (this.#closed) throw new PawlError("store_closed", "This Postgres store is closed. Open a new one.");
    const working = work();
    this.#underWay.add(working);
    try {
      return await working;
    } catch (error) {
      throw explainFailure(this.#options.schema, error);
    } finally {
      this.#underWay.delete(working);
    }
  }

  async #prepare(): Promise<string> {
    try {
      const [server] = await this.#send<ServerRow>(SURVEY);
      const description = checkServer(server!, this.#options);
      if ((await this.#version()) < SCHEMA_VERSION) await this.#setUp();
      return description;
    } catch (error) {
      this.#ready = undefined;
      throw error;
    }
  }

  async #version(): Promise<number> {
    const { schema } = this.#options;
    const rows = await this.#send(inSchema(schema, "SELECT max(version) FROM pawl.versions")).catch((error) => {
      if (hasState(error, "notSetUp")) return [];
      throw error;
    });
    const version = Number(rows[0]?.[0] ?? 0);
    if (version <= SCHEMA_VERSION) return version;
    throw new PawlError(
      "format_too_new",
      `A newer version of Pawl set up the schema "${schema}": it is at version ${version}, and this one reads up to ${SCHEMA_VERSION}. Upgrade Pawl. Nothing was changed.`,
    );
  }

  async #setUp(): Promise<void> {
    const { schema } = this.#options;
    await this.#send(setupSql({ schema })).catch((cause: unknown) => {
      if (!hasState(cause, "notAllowed")) throw cause;
      throw new PawlError(
        "store_unavailable",
        `The schema "${schema}" has to be set up, and the store's role may not do that. Run the SQL that \`pawl sql --schema ${schema}\` prints, as a role that may.`,
        { cause },
      );
    });
  }

  async #send<Row extends Cells>(text: string, values: Value[] = []): Promise<Row[]> {
    return this.#sendEncoded(text, encode(values));
  }

  async #sendEncoded<Row extends Cells>(text: string, { encoded, bytes }: Encoded): Promise<Row[]> {
    const timeoutMs = this.#options.timeoutMs + Math.floor(bytes / BYTES_PER_MS);
    for (;;) {
      try {
        return (await send(this.#open.pool, {
          text,
          values: encoded,
          timeoutMs,
          closing: this.#closing.signal,
        })) as Row[];
      } catch (error) {
        // Nothing was written, and another write was, so going round again is safe and comes to an end.
        if (!hasState(error, "lostRace")) throw error;
      }
    }
  }
}
