import { PawlError } from "../base/errors.ts";
import type { Page, RunSearch } from "./ports/store.ts";

/** A row's place in a list. A cursor names a place and not a row, so it outlives the row that it came from. */
export interface Position {
  atMs: number;
  runId: string;
  /** The request's, in the inbox. Elsewhere "". */
  id: string;
}

export function cursorAt({ atMs, runId, id }: Position): string {
  return Buffer.from(JSON.stringify([atMs, runId, id])).toString("base64url");
}

export function checkLimit(limit: number): void {
  if (Number.isSafeInteger(limit) && limit >= 0) return;
  throw new PawlError("invalid_argument", `A page's limit must be a whole number, zero or more, but is ${limit}.`);
}

/** Checks a page, and gives the position after which it starts. */
export function startOf(page: Page): Position | undefined {
  checkLimit(page.limit);
  if (page.after === undefined) return undefined;
  const [atMs, runId, id] = fieldsOf(page.after);
  if (typeof atMs === "number" && typeof runId === "string" && typeof id === "string") {
    const position = { atMs, runId, id };
    // Node's base64 decoder skips what it can't read, so only a round trip shows that the cursor is whole.
    if (cursorAt(position) === page.after) return position;
  }
  throw new PawlError(
    "invalid_argument",
    "This cursor is not one that the store gave out. Pass a cursor from the previous page unchanged, or none for the first page.",
  );
}

/** The same for a list of runs, newest first, which starts below `untilMs` at the latest. */
export function newestStartOf(page: Page, { untilMs }: RunSearch): Position | undefined {
  const start = startOf(page);
  if (untilMs === undefined || (start && start.atMs < untilMs)) return start;
  return { atMs: untilMs, runId: "", id: "" };
}

function fieldsOf(cursor: string): unknown[] {
  try {
    const fields: unknown = JSON.parse(Buffer.from(cursor, "base64url").toString());
    return Array.isArray(fields) ? fields : [];
  } catch {
    return [];
  }
}

export function comparePositions(a: Position, b: Position): number {
  return a.atMs - b.atMs || compareText(a.runId, b.runId) || compareText(a.id, b.id);
}

function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
