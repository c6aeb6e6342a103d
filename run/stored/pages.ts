import { isObject } from "../../base/json.ts";
import type { Ref } from "../record.ts";
import type { Payloads } from "./payloads.ts";

// Each call of a turn takes a few commits, and each commit replaces the record. With all the calls in it, a turn would
// cost the square of their number. So a long list is stored as pages, which are payloads: one that has not changed has
// the same ref, and is not written again.

/** A list up to this length stays in the record, which can then be read in one round trip. */
const LONGEST_INLINE = 16;
const PAGE = 4;

interface Paged {
  pages: Ref[];
}

/** `numberOf` must rise along the list, and stay the same for an item when others are removed. */
export function toPages<T>(payloads: Payloads, list: T[], numberOf: (item: T, at: number) => number): T[] | Paged {
  if (list.length <= LONGEST_INLINE) return list;
  const pages = new Map<number, T[]>();
  for (const [at, item] of list.entries()) {
    const page = Math.floor(numberOf(item, at) / PAGE);
    pages.set(page, [...(pages.get(page) ?? []), item]);
  }
  return { pages: [...pages.values()].map((page) => payloads.put(page)) };
}

function isPaged(stored: unknown): stored is Paged {
  return isObject(stored) && Array.isArray(stored.pages);
}

/** Reads the pages of several lists in one round trip. What is not paged comes back as it is. */
export async function fromPages(payloads: Payloads, stored: unknown[]): Promise<unknown[]> {
  await payloads.load(stored.flatMap((list) => (isPaged(list) ? list.pages : [])));
  const read = async ({ pages }: Paged): Promise<unknown[]> =>
    (await Promise.all(pages.map(async (ref) => payloads.get(ref)))).flat();
  return Promise.all(stored.map(async (list) => (isPaged(list) ? read(list) : list)));
}
