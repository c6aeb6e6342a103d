// The page's place is in the fragment, so Back works and the server is told nothing.

const VIEWS = ["runs", "threads", "overview", "inbox"] as const;

export interface Address {
  view: (typeof VIEWS)[number];
  /** A run's, a request's, or that of what an overview counted. */
  id?: string;
  /** Filters and the cursor of the page, or the place within a run. */
  query: Record<string, string>;
}

type Query = Record<string, string | number | undefined>;

export function addressOf(hash: string): Address {
  const [, view, id, search] = /^#\/(\w+)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  return { view: VIEWS.find((known) => known === view) ?? "runs", id: id || undefined, query };
}

export function searchOf(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
}

export function linkTo(view: Address["view"], id?: string, query: Query = {}): string {
  return `#/${view}${id ? `/${id}` : ""}${searchOf(query)}`;
}

/** The same address, with some of its query changed. */
export const linkWith = ({ view, id, query }: Address, change: Query): string =>
  linkTo(view, id, { ...query, ...change });

/** `at` is the event's index, and the address counts from 1 as the timeline does. */
export const linkToEvent = (runId: string, at: number): string =>
  linkTo("runs", runId, { tab: "chart", event: at + 1 });

export const linkToThread = (thread: string, { tenant, actor }: { tenant?: string; actor?: string }): string =>
  linkTo("threads", undefined, { id: thread, tenant, actor });
