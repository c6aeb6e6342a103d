// How listings and requests are written into the index and read back. Both start with the row's position.

import type { RunStatus } from "../../run/states.ts";
import { pack, unpack } from "../exact-text.ts";
import { requestLanes } from "../lanes.ts";
import { listingOf } from "../listing.ts";
import { cursorAt, type Position } from "../paging.ts";
import type { InboxEntry, Listing, Row } from "../ports/store.ts";
import { stamp } from "./stamp.ts";

export function positionText({ atMs, runId, id }: Position): string {
  return id === "" ? `${stamp(atMs)} ${runId}` : `${stamp(atMs)} ${runId} ${JSON.stringify(id)}`;
}

function split(text: string): [atMs: number, runId: string, rest: string] {
  const [atMs = "", runId = ""] = text.split(" ", 2);
  return [Number(atMs), runId, text.slice(atMs.length + runId.length + 2)];
}

export function readRow(text: string): Row {
  const [atMs, runId] = split(text);
  return { runId, cursor: cursorAt({ atMs, runId, id: "" }) };
}

/** The part of a listing that never changes. In the index, a space and the time of its end follow it. */
export function listingText(runId: string, { createdAtMs, workflow, tenant, actor }: Listing): string {
  return `${stamp(createdAtMs)} ${runId} ${JSON.stringify([workflow, tenant, actor])}`;
}

export function readListing(text: string, status: RunStatus): Row & Listing {
  const [createdAtMs, runId, rest] = split(text);
  const space = rest.lastIndexOf(" ");
  const [workflow, tenant, actor] = JSON.parse(rest.slice(0, space)) as [string, string | null, string | null];
  const endedAtMs = space === rest.length - 1 ? undefined : Number(rest.slice(space));
  const cursor = cursorAt({ atMs: createdAtMs, runId, id: "" });
  return { runId, cursor, ...listingOf({ workflow, tenant, actor, status, createdAtMs, endedAtMs }) };
}

export const requestField = (id: string): string => `i:${pack(id)}`;

/** The field, placement and entry of a request. */
export function requestTexts(runId: string, tenant: string | undefined, entry: InboxEntry): string[] {
  const { id, audience, openedAtMs, body } = entry;
  const placement = [positionText({ atMs: openedAtMs, runId, id }), ...requestLanes(runId, tenant, audience)];
  return [requestField(id), placement.join("\n"), `${JSON.stringify([id, audience, tenant ?? ""])}\n${pack(body)}`];
}

export function readRequest(text: string, entry: string): { tenant: string; row: Row & InboxEntry } {
  const [openedAtMs, runId] = split(text);
  const newline = entry.indexOf("\n");
  const [id, audience, tenant] = JSON.parse(entry.slice(0, newline)) as [string, string, string];
  const cursor = cursorAt({ atMs: openedAtMs, runId, id });
  return { tenant, row: { runId, cursor, id, audience, openedAtMs, body: unpack(entry.slice(newline + 1)) } };
}
