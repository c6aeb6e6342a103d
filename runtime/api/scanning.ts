import type { Page } from "../../persistence/ports/store.ts";

/** The most rows that a caller can ask for, and so the most that one read holds in memory. */
export const LARGEST_PAGE = 1_000;

/**
 * The rows of a list from `first.after` on, for a reader who may skip any number of them. The first read is just the
 * page that was asked for, which is usually enough. If it isn't, many rows are being skipped, so later reads are large.
 */
export async function* scan<Row extends { cursor: string }>(
  read: (page: Page) => Promise<Row[]>,
  first: Page,
): AsyncGenerator<Row, void> {
  for (let page = first; ; ) {
    const rows = await read(page);
    yield* rows;
    if (rows.length < page.limit) return;
    page = { limit: LARGEST_PAGE, after: rows.at(-1)?.cursor };
    await giveWay();
  }
}

/** Lets timers and I/O run. A long read of a store that answers at once would otherwise hold up lease renewals. */
export function giveWay(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
