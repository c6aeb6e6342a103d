// The page's place is in the fragment, so Back works and the server is told nothing.

export interface Address {
  view: "runs" | "overview" | "inbox";
  /** A run's or a request's. */
  id?: string;
  /** Filters, and the cursor of the page. */
  query: Record<string, string>;
}

export function addressOf(hash: string): Address {
  const [, view, id, search] = /^#\/(\w+)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  return { view: view === "overview" || view === "inbox" ? view : "runs", id: id || undefined, query };
}

export function searchOf(query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
}

export function linkTo(view: Address["view"], id?: string, query: Record<string, string | undefined> = {}): string {
  return `#/${view}${id ? `/${id}` : ""}${searchOf(query)}`;
}
