import assert from "node:assert/strict";
import type { Commit, InboxEntry, Listing, Page, Row, Store } from "../../../persistence/ports/store.ts";
import type { ThreadChange, ThreadListing } from "../../../persistence/ports/threads.ts";
import { threadKeyOf } from "../../../run/thread/ids.ts";

/** Behaviours by name. Each gets an empty store. */
export type Cases = Record<string, (store: Store) => Promise<void>>;

export const T0 = 1_800_000_000_000;

/** Names that a careless key, separator or encoding would confuse with one another. */
// biome-ignore format: a line for each would bury the rest
export const AWKWARD_NAMES = [
  "a", "A", "a ", "a:b", "a:", ":b", "{a}", "{}", "}{", "*", "%", "_", '"', '""', "\\", "'; --", "a\nb",
  "a\0", "a\0b", "\u0001", "null", "undefined", "__proto__", "1", "1.0", "\u00e9", "e\u0301", "🦊",
  "\ud83e", "\ud83d", "\ufffd",
];

// biome-ignore format: as above
export const AWKWARD_TEXTS = [
  "", "[]", "{}", '{"n":12345678901234567890,"list":[]}', "007", "1e3", " a\r\nb ", "a\0b",
  '\u0001"a"', "\ufeffžluť 🦊", "half \ud83e",
];

export type Changes = Partial<Omit<Commit, "listing">> & { listing?: Partial<Listing> };

/** The commit that takes a run to `version`. */
export function commitOf(runId: string, version: number, changes: Changes = {}): Commit {
  return {
    runId,
    id: `${runId}-${version}`,
    expectedVersion: version - 1,
    record: `record ${version}`,
    events: `events ${version}`,
    payloads: [],
    lease: null,
    opened: [],
    closed: [],
    durable: false,
    ...changes,
    listing: { workflow: "w", status: "running", createdAtMs: T0, ...changes.listing },
  };
}

export async function write(store: Store, runId: string, version: number, changes?: Changes): Promise<void> {
  assert.equal(await store.commit(commitOf(runId, version, changes)), "committed");
}

export const keyOf = (thread: string): string => threadKeyOf(thread, {});

/** The id of a run in that thread. */
export const turnOf = (thread: string, number: number): string => keyOf(thread) + number;

export type ThreadChanges = Partial<Omit<ThreadChange, "listing">> & { listing?: Partial<ThreadListing> };

/** The change that takes a thread to `version`. */
export function changeOf(thread: string, version: number, changes: ThreadChanges = {}): ThreadChange {
  return {
    key: keyOf(thread),
    ...(version > 1 && { expectedVersion: `v${version - 1}` }),
    version: `v${version}`,
    head: `head ${version}`,
    entries: [`entry ${version}`],
    ...changes,
    listing: { updatedAtMs: T0, state: "idle", ...changes.listing },
  };
}

export function requestOf(id: string, audience = "approver", openedAtMs = T0): InboxEntry {
  return { id, audience, openedAtMs, body: `body of ${id}` };
}

export const ALL: Page = { limit: 1_000 };

export const runIds = (rows: Row[]): string[] => rows.map((row) => row.runId);

export async function everyPage<R extends Pick<Row, "cursor">>(
  limit: number,
  read: (page: Page) => Promise<R[]>,
): Promise<R[]> {
  const rows: R[] = [];
  for (;;) {
    const page = await read({ limit, after: rows.at(-1)?.cursor });
    assert.ok(page.length <= limit, "a page is longer than its limit");
    assert.ok(rows.length < ALL.limit, "the pages never end");
    rows.push(...page);
    if (page.length < limit) return rows;
  }
}

export const times = <T>(count: number, make: (at: number) => T): T[] =>
  Array.from({ length: count }, (_, at) => make(at));

export const withoutCursors = (rows: Row[]): object[] =>
  rows.map((row) => Object.fromEntries(Object.entries(row).filter(([key]) => key !== "cursor")));
