// A lane is an ordered part of an index that holds exactly the rows for one filter. A row is written to every lane that
// it belongs in, so a page is read from the heads of a few lanes and never steps over a row that doesn't match.
//
// Names enter a lane as JSON strings. So no two lanes are alike, none is the start of another, and none has a newline.

import { RUN_STATUSES } from "../run/states.ts";
import type { Erasable, InboxFilter, Listing, RunFilter } from "./ports/store.ts";

const ANY = "*";
const NO_TENANT = '""';

const quote = (name: string | undefined): string => (name === undefined ? ANY : JSON.stringify(name));

// A run without a tenant stays out of the "any tenant" lanes, which halves its writes. Readers merge the two.
const tenantsWritten = (tenant: string | undefined): string[] => (tenant ? [quote(tenant), ANY] : [NO_TENANT]);
const tenantsRead = (tenant: string | undefined): string[] =>
  tenant === undefined ? [NO_TENANT, ANY] : [quote(tenant)];

export const DUE_LANE = "due";

export const ENDED_LANES: Record<Erasable, string> = { payloads: "ended:payloads", run: "ended:run" };

/** Each of these, followed by the run's status, is a lane that lists the run. */
export function listScopes({ tenant, workflow, actor }: Listing): string[] {
  const scopes: string[] = [];
  for (const owner of tenantsWritten(tenant)) {
    for (const kind of [quote(workflow), ANY]) {
      scopes.push(`list:${owner}:${kind}:${ANY}:`);
      if (actor !== undefined) scopes.push(`list:${owner}:${kind}:${quote(actor)}:`);
    }
  }
  return scopes;
}

export function listLanes({ tenant, workflow, actor, status }: RunFilter): string[] {
  const statuses = RUN_STATUSES.filter((each) => status === undefined || each === status);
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
