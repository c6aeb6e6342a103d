import { type Book, ledgerOn } from "../ledger-rules.ts";
import type { LedgerRow, LedgerStore } from "../ports/ledger.ts";

export function memoryLedger(): LedgerStore {
  const books = new Map<string, Book>();
  return ledgerOn(async (account, _durable, work) => {
    const book = books.get(account) ?? emptyBook();
    const result = work(book);
    if (book.totals.count > 0) books.set(account, book);
    return result;
  });
}

function emptyBook(): Book {
  const rows: LedgerRow[] = [];
  const byId = new Map<string, LedgerRow>();
  const holds = new Map<number, { row: LedgerRow; expiresAtMs: number }>();
  return {
    totals: { available: 0, held: 0, count: 0 },
    find: (kind, id) => byId.get(`${kind}:${id}`),
    put(kind, row, expiresAtMs) {
      rows[row.number - 1] = row;
      byId.set(`${kind}:${row.id}`, row);
      if (expiresAtMs === undefined) holds.delete(row.number);
      else holds.set(row.number, { row, expiresAtMs });
    },
    holdsExpiredBy: (nowMs) => [...holds.values()].filter((hold) => hold.expiresAtMs <= nowMs).map(({ row }) => row),
    rows(limit, before) {
      const end = Math.min(before - 1, rows.length);
      return structuredClone(rows.slice(Math.max(0, end - limit), end).reverse());
    },
  };
}
