import type { InboxEntry, InboxFilter, Page, Row, Store } from "../../persistence/ports/store.ts";
import { parseRequestId } from "../../run/approval.ts";
import { scan } from "./scanning.ts";

// A store orders the requests that a run opened together by their ids as text, which puts ".10" before ".2". They are
// put in order here. The store's cursors then fit only the end of such a group, so a request inside it gets a cursor
// of its own: the store's cursor before the group, and the request up to which to skip.

type InboxRow = Row & InboxEntry;

const INSIDE_GROUP = /^within~([\w-]+\.\d+)~([\d.]+)~(.*)$/s;

const numberOf = ({ id }: Pick<InboxRow, "id">): number => parseRequestId(id)?.number ?? 0;

const areTogether = (a: InboxRow, b: InboxRow): boolean => a.runId === b.runId && a.openedAtMs === b.openedAtMs;

function inOrder(group: InboxRow[], before = ""): InboxRow[] {
  const end = group.at(-1)?.cursor ?? "";
  return group
    .toSorted((a, b) => numberOf(a) - numberOf(b))
    .map((row, at) => ({
      ...row,
      cursor: at === group.length - 1 ? end : `within~${row.id}~${row.openedAtMs}~${before}`,
    }));
}

async function* groupsIn(rows: AsyncIterable<InboxRow>): AsyncGenerator<InboxRow[], void> {
  let group: InboxRow[] = [];
  for await (const row of rows) {
    if (group[0] && !areTogether(group[0], row)) {
      yield group;
      group = [];
    }
    group.push(row);
  }
  if (group.length > 0) yield group;
}

/** The inbox from `after` on, oldest first. `limit` is how many rows the reader expects to need. */
export async function* readInbox(
  store: Store,
  filter: InboxFilter,
  { limit, after }: Page,
): AsyncGenerator<InboxRow, void> {
  const [, lastId = "", lastAtMs = -Infinity, start = after] = INSIDE_GROUP.exec(after ?? "") ?? [];
  const last = parseRequestId(lastId);
  const wasSeen = (row: InboxRow): boolean =>
    row.openedAtMs < Number(lastAtMs) || (row.runId === last?.runId && numberOf(row) <= last.number);
  let before = last && start === "" ? undefined : start;
  // One more row shows whether the last group is whole.
  const rows = scan((page) => store.inbox(filter, page), { limit: limit + 1, after: before });
  for await (const group of groupsIn(rows)) {
    yield* inOrder(group, before).filter((row) => !wasSeen(row));
    before = group.at(-1)?.cursor;
  }
}
