import type { Position } from "../paging.ts";
import type { Cells, Database } from "./database.ts";
import { type Value, Values } from "./values.ts";

export interface PageQuery {
  table: string;
  /** What the table's indexes end in: a time, a run's id or a thread's key, and in the inbox a request's id. */
  order: string[];
  newestFirst?: boolean;
  /** Each row has these after the columns of `order`. */
  columns?: string[];
  /** Columns that must be equal to these, where they are given. */
  names?: Record<string, string | undefined>;
  /** A column that must be one of several values. */
  anyOf?: [column: string, values: string[]];
  /** The times that the page is to keep within, both included. */
  fromMs?: number;
  toMs?: number;
  /** Further tests, each followed by AND. */
  tests?: string;
  after?: Position;
  limit: number;
}

/**
 * One page of an index. For `anyOf` it reads a page for each value and merges them, since an index is in order only
 * within one value. So the work depends on the limit, and not on the size of the table.
 */
export function readPage<Row extends Cells = string[]>(db: Database, query: PageQuery): Promise<Row[]> {
  const {
    table,
    order,
    newestFirst,
    columns = [],
    names = {},
    anyOf,
    fromMs = -Infinity,
    toMs = Infinity,
    after,
  } = query;
  const values = new Values();
  const listOf = (parts: Value[]): string => parts.map((part) => values.add(part)).join(", ");

  let tests = `${query.tests ?? ""}${values.matching(names)}${order[0]} BETWEEN ${values.add(fromMs)} AND ${values.add(toMs)}`;
  if (after) {
    const position = [after.atMs, after.runId, after.id].slice(0, order.length);
    tests += ` AND (${order.join(", ")}) ${newestFirst ? "<" : ">"} (${listOf(position)})`;
  }
  const sorted = order.map((_, at) => `${at + 1}${newestFirst ? " DESC" : ""}`);
  const top = `ORDER BY ${sorted.join(", ")} LIMIT ${values.add(query.limit)}`;
  const select = `SELECT ${[...order, ...columns].join(", ")} FROM pawl.${table} WHERE ${tests}`;
  if (!anyOf) return db.rows<Row>(`${select} ${top}`, ...values.all);

  const [column, choices] = anyOf;
  if (choices.length === 0) return Promise.resolve([]);
  const pages = [...new Set(choices)].map((choice) => `(${select} AND ${column} = ${values.add(choice)} ${top})`);
  return db.rows<Row>(`SELECT * FROM (${pages.join(" UNION ALL ")}) AS pages ${top}`, ...values.all);
}
