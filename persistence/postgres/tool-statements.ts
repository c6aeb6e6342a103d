import type { QueryResult, Transaction } from "../../run/transactions.ts";
import { hasState } from "./failures.ts";
import type { PostgresClient } from "./pool.ts";
import { AS_TEXT } from "./statement.ts";

type Statement = Parameters<PostgresClient["query"]>[0];

/** What an ORM sends for a transaction of its own, and what that comes to inside the tool's. */
const NESTED = new Map([
  ["begin", { text: "SAVEPOINT nested", depth: 1 }],
  ["commit", { text: "RELEASE nested", depth: -1 }],
  ["rollback", { text: "ROLLBACK TO nested; RELEASE nested", depth: -1 }],
]);

const RETURNED = "The tool has returned, and its transaction is over. Await each statement before returning.";
const ENDED = "A transactional tool must not end its transaction. Return to commit it, and throw to roll it back.";

/**
 * Sends a tool's statements, and sees to it that none runs outside its transaction, where it would commit by itself.
 * For that they go one at a time, and whenever one may have ended the transaction, that is checked before the next.
 */
export class ToolStatements {
  /** A deadlock or a lost race. The tool is not to blame, whatever error it makes of this one. */
  passingFault: unknown;
  readonly #client: PostgresClient;
  readonly #transactionId: string;
  #last: Promise<unknown> = Promise.resolve();
  #depth = 0;
  #hasReturned = false;
  /** Why the transaction can't be committed. "aborted" may yet be undone by rolling back to a savepoint. */
  #damage: { state: "aborted" | "ended"; error: unknown } | undefined;

  constructor(client: PostgresClient, transactionId: string) {
    this.#client = client;
    this.#transactionId = transactionId;
  }

  /** Resolves if `work` does, and has left the transaction fit to be committed. */
  async lend<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    let result: T;
    try {
      result = await work({ query: (statement, values) => this.#query(statement, values) as never });
    } finally {
      this.#hasReturned = true;
      await this.#last;
    }
    if (this.#damage) throw this.#damage.error;
    return result;
  }

  #query(given: string | Statement, values?: unknown[]): Promise<QueryResult<unknown>> {
    const statement = typeof given === "string" ? { text: given } : given;
    const answer = this.#hasReturned
      ? Promise.reject(new Error(RETURNED))
      : this.#last.then(() => this.#send({ ...statement, values: values ?? statement.values }));
    this.#last = answer.catch(() => {});
    return answer;
  }

  async #send(statement: Statement): Promise<QueryResult<unknown>> {
    if (this.#damage?.state === "ended") throw this.#damage.error;
    const nested = NESTED.get(statement.text.trim().toLowerCase());
    const isNested = nested !== undefined && this.#depth + nested.depth >= 0;
    try {
      // The extended protocol takes one statement only.
      const answer = await this.#client.query(
        isNested ? { text: nested.text } : { ...statement, queryMode: "extended" },
      );
      if (isNested) this.#depth += nested.depth;
      if (this.#damage || answer.command === "ROLLBACK") await this.#inspect(new Error(ENDED));
      return isNested ? { rows: [], rowCount: null } : answer;
    } catch (error) {
      if (hasState(error, "rolledBack")) this.passingFault = error;
      await this.#inspect(error);
      throw error;
    }
  }

  async #inspect(error: unknown): Promise<void> {
    const probe = { text: "SELECT pg_current_xact_id_if_assigned()", rowMode: "array", types: AS_TEXT } as const;
    const state = await this.#client.query(probe).then(
      ({ rows }) => (rows[0]?.[0] === this.#transactionId ? "open" : "ended"),
      (cause: unknown) => (hasState(cause, "aborted") ? "aborted" : "ended"),
    );
    if (state === "open") this.#damage = undefined;
    else if (state !== this.#damage?.state) this.#damage = { state, error };
  }
}
