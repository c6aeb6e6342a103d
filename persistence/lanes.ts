// A lane is an ordered part of an index that holds exactly the rows for one filter. A row is written to every lane that
// it belongs in, so a page is read from the heads of a few lanes and never steps over a row that doesn't match.
//
// Names enter a lane as JSON strings. So no two lanes are alike, none is the start of another, and none has a newline.

import { RUN_STATUSES } from "../run/states.ts";
import type { Erasable, InboxFilter, Listing, Page, Row, RunFilter } from "./ports/store.ts";
import type { ThreadListing } from "./ports/threads.ts";

const ANY = "*";
const NO_TENANT = '""';

const quote = (name: string | undefined): string => (name === undefined ? ANY : JSON.stringify(name));

// A run without a tenant stays out of the "any tenant" lanes, which halves its writes. Readers merge the two.
const tenantsWritten = (tenant: string | undefined): string[] => (tenant ? [quote(tenant), ANY] : [NO_TENANT]);
const tenantsRead = (tenant: string | undefined): string[] =>
  tenant === undefined ? [NO_TENANT, ANY] : [quote(tenant)];

export const DUE_LANE = "due";

export const ENDED_LANES: Record<Erasable, string> = { payloads: "ended:payloads", run: "ended:run" };

/**
 * Few runs share a correlation id, so it gets one scope and not one for each combination with the other names. These
 * are the only lanes whose readers step over rows, which `pageWithNames` does.
 */
export const correlationScope = (correlation: string): string => `correlation:${quote(correlation)}:`;

/** How many rows to read at a time, once some have turned out not to match. */
const SKIPPING_PAGE = 1_000;

/** One page of those rows of `read` that have the filter's names. */
export async function pageWithNames(
  { tenant, workflow, actor }: RunFilter,
  first: Page,
  read: (page: Page) => Promise<(Row & Listing)[]>,
): Promise<(Row & Listing)[]> {
  const hasNames = (listing: Listing): boolean =>
    (tenant === undefined || tenant === (listing.tenant ?? "")) &&
    (workflow === undefined || workflow === listing.workflow) &&
    (actor === undefined || actor === listing.actor);
  const found: (Row & Listing)[] = [];
  for (let page = first; ; ) {
    const rows = await read(page);
    found.push(...rows.filter(hasNames));
    if (rows.length < page.limit || found.length >= first.limit) return found.slice(0, first.limit);
    page = { limit: SKIPPING_PAGE, after: rows.at(-1)?.cursor };
  }
}

/** Each of these, followed by the run's status, is a lane that lists the run. */
export function listScopes({ tenant, workflow, actor }: Listing, correlation?: string): string[] {
  const scopes = correlation === undefined ? [] : [correlationScope(correlation)];
  for (const owner of tenantsWritten(tenant)) {
    for (const kind of [quote(workflow), ANY]) {
      scopes.push(`list:${owner}:${kind}:${ANY}:`);
      if (actor !== undefined) scopes.push(`list:${owner}:${kind}:${quote(actor)}:`);
    }
  }
  return scopes;
}

export function listLanes({ tenant, workflow, actor, status }: RunFilter, correlation?: string): string[] {
  const statuses = RUN_STATUSES.filter((each) => status === undefined || each === status);
  if (correlation !== undefined) return statuses.map((each) => correlationScope(correlation) + each);
  return tenantsRead(tenant).flatMap((owner) =>
    statuses.map((each) => `list:${owner}:${quote(workflow)}:${quote(actor)}:${each}`),
  );
}

export function requestLanes(runId: string, tenant: string | undefined, audience: string): string[] {
  return [...tenantsWritten(tenant), `run${quote(runId)}`].flatMap((owner) => [
    `inbox:${owner}:${quote(audience)}`,
    `inbox:${owner}:${ANY}`,
  ]);
}

/** A run's own lanes ignore `tenant`: its requests all match or none does, which is for the caller to check. */
export function inboxLanes({ runId, tenant, audiences }: InboxFilter): string[] {
  const owners = runId === undefined ? tenantsRead(tenant) : [`run${quote(runId)}`];
  const readers = audiences === undefined ? [ANY] : [...new Set(audiences)].map(quote);
  return owners.flatMap((owner) => readers.map((reader) => `inbox:${owner}:${reader}`));
}

export const ENDED_THREAD_LANES: Record<Erasable, string> = {
  payloads: "threads-ended:payloads",
  run: "threads-ended:run",
};

/** The lanes that list a thread, each at the time of its last update. */
export function threadLanes({ tenant, actor, state }: ThreadListing): string[] {
  const actors = actor === undefined ? [ANY] : [ANY, quote(actor)];
  const lanes = tenantsWritten(tenant).flatMap((owner) => actors.map((each) => `threads:${owner}:${each}`));
  if (state === "idle") lanes.push(ENDED_THREAD_LANES.payloads);
  if (state !== "live") lanes.push(ENDED_THREAD_LANES.run);
  return lanes;
}

export function threadListLanes({ tenant, actor }: Pick<ThreadListing, "tenant" | "actor">): string[] {
  return tenantsRead(tenant).map((owner) => `threads:${owner}:${quote(actor)}`);
}
