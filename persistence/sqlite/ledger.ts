import { type Book, ledgerOn } from "../ledger-rules.ts";
import type { LedgerRow, LedgerStore } from "../ports/ledger.ts";
import type { Connection, Value } from "./connection.ts";

export function sqliteLedger(db: Connection, fsyncsAlways: boolean): LedgerStore {
  return ledgerOn((account, durable, work) =>
    db.write(durable || fsyncsAlways, () => {
      const book = openBook(db, account);
      const before = { ...book.totals };
      const result = work(book);
      const { available, held, count } = book.totals;
      if (available !== before.available || held !== before.held || count !== before.count) {
        db.run("INSERT OR REPLACE INTO pawl_accounts VALUES (?, ?, ?, ?)", account, available, held, count);
      }
      return result;
    }),
  );
}

function openBook(db: Connection, account: string): Book {
  const select = (where: string, ...values: Value[]): LedgerRow[] =>
    db
      .all<[number, string, LedgerRow["state"], number, number, string]>(
        `SELECT number, id, state, credits, at_ms, detail FROM pawl_ledger WHERE account = ? AND ${where}`,
        account,
        ...values,
      )
      .map(([number, id, state, credits, atMs, detail]) => ({ number, id, state, credits, atMs, detail }));
  const [available, held, count] = db.get<[number, number, number]>(
    "SELECT available, held, count FROM pawl_accounts WHERE account = ?",
    account,
  ) ?? [0, 0, 0];

  return {
    totals: { available, held, count },
    find: (kind, id) => select("kind = ? AND id = ?", kind, id)[0],
    put(kind, { number, id, state, credits, atMs, detail }, expiresAtMs) {
      const values = [account, number, kind, id, state, credits, atMs, expiresAtMs, detail];
      db.run("INSERT OR REPLACE INTO pawl_ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", ...values);
    },
    holdsExpiredBy: (nowMs) => select("expires_at_ms <= ?", nowMs),
    rows: (limit, before) => select("number < ? ORDER BY number DESC LIMIT ?", before, limit),
  };
}
