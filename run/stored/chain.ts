import type { Ref } from "../record.ts";
import type { Payloads } from "./payloads.ts";

/** Each is a round trip. A process that is further behind than this reads all of the run's payloads in one. */
const MOST_SINGLE_READS = 32;

export interface Unread<Link> {
  /** Oldest first. */
  links: [Ref, Link][];
  /** The known link that they follow. Left out: they are the whole chain. */
  after?: Ref;
}

/** Follows payloads that each name the one before, from `last` back to one that is known or to the first. */
export async function unreadLinks<Link extends { previous?: Ref }>(
  payloads: Payloads,
  last: Ref,
  known: { has(ref: Ref): boolean } | undefined,
): Promise<Unread<Link>> {
  const links: [Ref, Link][] = [];
  let singleReadsLeft = known ? MOST_SINGLE_READS : 0;
  let ref: Ref | undefined = last;
  while (ref !== undefined && !known?.has(ref)) {
    if (!payloads.has(ref) && singleReadsLeft-- <= 0) await payloads.load();
    const link: Link = await payloads.get<Link>(ref);
    links.push([ref, link]);
    ref = link.previous;
  }
  return { links: links.reverse(), after: ref };
}
