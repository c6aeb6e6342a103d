import type { Balance, LedgerRow, LedgerStore, Posting } from "./ports/ledger.ts";

export type RowKind = "grant" | "attempt";

/** One account, inside a transaction. */
export interface Book {
  /** Changed in place, and saved when the transaction ends. `count` is the number of the latest row. */
  totals: Balance & { count: number };
  find(kind: RowKind, id: string): LedgerRow | undefined;
  /** Adds or replaces a row. Only an open hold has an expiry. */
  put(kind: RowKind, row: LedgerRow, expiresAtMs?: number): void;
  holdsExpiredBy(nowMs: number): LedgerRow[];
  rows(limit: number, before: number): LedgerRow[];
}

export type Transact = <T>(account: string, durable: boolean, work: (book: Book) => T) => Promise<T>;

/** The ledger, for a store whose transactions can run JavaScript. */
export function ledgerOn(transact: Transact): LedgerStore {
  const asOf = <T>(account: string, nowMs: number, work: (book: Book) => T, durable = false): Promise<T> =>
    transact(account, durable, (book) => {
      for (const row of book.holdsExpiredBy(nowMs)) letGo(book, row, "expired");
      return work(book);
    });
  return {
    grant: (account, posting) => asOf(account, posting.atMs, (book) => grant(book, posting), true),
    hold: (account, posting, expiresAtMs) =>
      asOf(account, posting.atMs, (book) => hold(book, posting, book.totals.available, expiresAtMs)),
    charge: (account, posting) => asOf(account, posting.atMs, (book) => charge(book, posting)),
    release: (account, id, nowMs) =>
      asOf(account, nowMs, (book) => {
        const row = book.find("attempt", id);
        if (row?.state === "held") letGo(book, row, "released");
      }),
    reserve: (account, posting, most) =>
      asOf(account, posting.atMs, (book) => hold(book, posting, most - book.totals.held), true),
    settle: (account, posting, expiresAtMs) =>
      asOf(account, posting.atMs, (book) => settle(book, posting, expiresAtMs), posting.credits > 0),
    balance: (account, nowMs) => asOf(account, nowMs, ({ totals: { available, held } }) => ({ available, held })),
    rows: (account, nowMs, limit, before) => asOf(account, nowMs, (book) => book.rows(limit, before)),
  };
}

function grant(book: Book, posting: Posting): "posted" | "mismatch" | "overflow" {
  const earlier = book.find("grant", posting.id);
  if (earlier) return earlier.credits === posting.credits ? "posted" : "mismatch";
  if (!Number.isSafeInteger(book.totals.available + book.totals.held + posting.credits)) return "overflow";
  book.totals.available += posting.credits;
  book.put("grant", { ...posting, number: ++book.totals.count, state: "granted" });
  return "posted";
}

function hold(book: Book, posting: Posting, room: number, expiresAtMs?: number): boolean {
  const earlier = book.find("attempt", posting.id);
  if (earlier) return earlier.state === "held";
  if (room < posting.credits) return false;
  book.totals.available -= posting.credits;
  book.totals.held += posting.credits;
  book.put("attempt", { ...posting, number: ++book.totals.count, state: "held" }, expiresAtMs);
  return true;
}

function charge(book: Book, posting: Posting): "posted" | "overflow" {
  const earlier = book.find("attempt", posting.id);
  if (earlier?.state === "charged") return "posted";
  const held = earlier?.credits ?? 0;
  const available = book.totals.available + held - posting.credits;
  if (!Number.isSafeInteger(available)) return "overflow";
  book.totals.available = available;
  book.totals.held -= held;
  book.put("attempt", { ...posting, number: earlier?.number ?? ++book.totals.count, state: "charged" });
  return "posted";
}

function settle(book: Book, posting: Posting, expiresAtMs: number | undefined): void {
  const earlier = book.find("attempt", posting.id);
  const more = posting.credits - (earlier?.credits ?? 0);
  book.totals.available -= more;
  book.totals.held += more;
  const row = { ...posting, number: earlier?.number ?? ++book.totals.count };
  if (posting.credits === 0) book.put("attempt", { ...row, state: "released" });
  else book.put("attempt", { ...row, state: "held" }, expiresAtMs);
}

function letGo(book: Book, row: LedgerRow, state: "released" | "expired"): void {
  book.totals.available += row.credits;
  book.totals.held -= row.credits;
  book.put("attempt", { ...row, credits: 0, state });
}
