import { PawlError } from "../../base/errors.ts";
import type { LedgerStore, StoreWithLedger } from "../../persistence/ports/ledger.ts";
import type { Commit, Store } from "../../persistence/ports/store.ts";
import type { ThreadChange, ThreadStore } from "../../persistence/ports/threads.ts";
import type { TransactionStore } from "../../run/transactions.ts";

/**
 * `nth` counts commits from the moment of the call, and defaults to the next. A commit that is sent again counts once.
 * A change to a thread alone is a commit too.
 */
export interface Faults {
  /** How many commits the process has begun. */
  readonly commits: number;
  /** Resolves once the process is dead, whatever killed it. */
  readonly killed: Promise<void>;
  /** From now on nothing that the process does reaches the store, and it hears no answer. */
  kill(): void;
  /** Kills the process just before that commit is stored. Resolves once it is dead. */
  killBeforeCommit(nth?: number): Promise<void>;
  /** Kills the process once that commit is stored, before it can act on it. Resolves once it is dead. */
  killAfterCommit(nth?: number): Promise<void>;
  /** That commit throws and stores nothing: the first `times` that it is sent, or else every time. */
  failCommit(nth?: number, options?: { times?: number }): void;
  /** That commit is stored and then throws: the first `times` that it is sent, or else every time. */
  loseReply(nth?: number, options?: { times?: number }): void;
}

export type FaultyStore<S extends Store = Store> = (S extends StoreWithLedger ? StoreWithLedger : Store) & Faults;

interface Fault {
  kind: "killBefore" | "killAfter" | "fail" | "lose";
  timesLeft: number;
}

type Method = (...args: unknown[]) => Promise<unknown>;

// Records, so that a new method of any port can't be left out.
// biome-ignore format: a list of names.
const STORE_METHODS = Object.keys({
  load: true, payloads: true, events: true, note: true, swapLease: true, appendText: true, text: true, due: true,
  list: true, inbox: true, ended: true, erase: true, rewriteLog: true, verify: true, confirm: true,
  dropPayloads: true,
} satisfies Record<Exclude<keyof Store, "commit" | "close" | "threads" | "transactions" | "watch">, true>);
// biome-ignore format: as above.
const THREAD_METHODS = Object.keys({
  load: true, list: true, ended: true, erase: true,
} satisfies Record<Exclude<keyof ThreadStore, "commit">, true>);
// biome-ignore format: as above.
const LEDGER_METHODS = Object.keys({
  grant: true, hold: true, charge: true, release: true, reserve: true, settle: true, balance: true, rows: true,
} satisfies Record<keyof LedgerStore, true>);

/** A dead process gets no error that it could handle. It just never hears back. */
const silence = (): Promise<never> => new Promise(() => {});

/** One process's connection to `store`, with faults on demand. Closing it leaves `store` open for the other processes. */
export function faultyStore<S extends Store>(store: S): FaultyStore<S> {
  const numbers = new Map<string, number>();
  const faults = new Map<number, Fault>();
  let isDead = false;
  let announceDeath = (): void => {};
  const death = new Promise<void>((resolve) => (announceDeath = resolve));

  function kill(): void {
    isDead = true;
    announceDeath();
  }

  function plan(kind: Fault["kind"], nth = 1, times = Infinity): void {
    if (!Number.isInteger(nth) || nth < 1 || !(times >= 1)) {
      const given = nth >= 1 && Number.isInteger(nth) ? `times is ${times}` : `The commit's number is ${nth}`;
      throw new PawlError("invalid_argument", `${given}. Give a whole number, from 1; no fault was planned.`);
    }
    faults.set(numbers.size + nth, { kind, timesLeft: times });
  }

  async function whileAlive<T>(call: () => Promise<T>): Promise<T> {
    return isDead ? silence() : call().finally(() => (isDead ? silence() : undefined));
  }

  function connect(target: object, names: string[]): Record<string, Method> {
    const methods = target as Record<string, Method>;
    const present = names.filter((name) => name in methods);
    return Object.fromEntries(present.map((name) => [name, (...args) => whileAlive(() => methods[name]!(...args))]));
  }

  async function commit<Answer>(id: string, send: () => Promise<Answer>): Promise<Answer> {
    const number = numbers.get(id) ?? numbers.size + 1;
    numbers.set(id, number);
    const fault = faults.get(number);
    const kind = fault && fault.timesLeft-- > 0 ? fault.kind : undefined;
    if (kind === "killBefore") kill();
    if (isDead) return silence();
    if (kind === "fail") throw new PawlError("store_unavailable", `Commit ${number} was made to fail.`);
    const answer = await send();
    if (kind === "killAfter") kill();
    if (kind === "lose")
      throw new PawlError("store_unavailable", `The reply to commit ${number} was made to get lost.`);
    return answer;
  }

  const connectThreads = (threads: ThreadStore) => ({
    ...connect(threads, THREAD_METHODS),
    commit: (change: ThreadChange) =>
      whileAlive(() => commit(`thread ${change.key} ${change.version}`, () => threads.commit(change))),
  });

  // A process that dies inside a transaction leaves it open, until the database gives up on it.
  const connectTransactions = (transactions: TransactionStore): TransactionStore => ({
    run: (call, work) => whileAlive(() => transactions.run(call, (tx) => whileAlive(() => work(tx)))),
  });

  const { ledger, threads, transactions } = store as Partial<StoreWithLedger>;
  const controls: Faults = {
    get commits() {
      return numbers.size;
    },
    killed: death,
    kill,
    killBeforeCommit(nth) {
      plan("killBefore", nth);
      return death;
    },
    killAfterCommit(nth) {
      plan("killAfter", nth);
      return death;
    },
    failCommit: (nth, options) => plan("fail", nth, options?.times),
    loseReply: (nth, options) => plan("lose", nth, options?.times),
  };
  return Object.assign(controls, connect(store, STORE_METHODS), {
    ...(ledger && { ledger: connect(ledger, LEDGER_METHODS) }),
    ...(threads && { threads: connectThreads(threads) }),
    ...(transactions && { transactions: connectTransactions(transactions) }),
    commit: (given: Commit) => whileAlive(() => commit(given.id, () => store.commit(given))),
    close: async () => {},
  }) as unknown as FaultyStore<S>;
}
