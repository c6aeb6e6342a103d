import type { RunStatus } from "../run/states.ts";
import type { Listing } from "./ports/store.ts";

type Absent = null | undefined;

/** A listing in the one form that every store gives back: what is absent has no key, and a tenant of "" is absent. */
export function listingOf(fields: {
  workflow: string;
  tenant?: string | Absent;
  actor?: string | Absent;
  status: RunStatus;
  createdAtMs: number;
  endedAtMs?: number | Absent;
}): Listing {
  const { workflow, tenant, actor, status, createdAtMs, endedAtMs } = fields;
  const listing: Listing = { workflow, status, createdAtMs };
  if (tenant) listing.tenant = tenant;
  if (typeof actor === "string") listing.actor = actor;
  if (typeof endedAtMs === "number") listing.endedAtMs = endedAtMs;
  return listing;
}
