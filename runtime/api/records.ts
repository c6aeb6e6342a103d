import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { MAX_IGNORED_EVENTS } from "../../base/limits.ts";
import type { RunFilter } from "../../persistence/ports/store.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { RUN_STATUSES, type RunStatus } from "../../run/states.ts";
import { saltIn } from "../../run/stored/format.ts";
import { readEvents } from "../../run/stored/log.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import { isRunId } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import {
  assertAdmin,
  checked,
  nameSchema,
  notFound,
  openFor,
  pageSchema,
  seesWholeTenant,
  type Viewer,
} from "./access.ts";

export interface RunQuery extends RunFilter {
  /** Default 100, at most 1,000. A shorter page is the last. */
  limit?: number;
  /** The `cursor` of the last run already seen. */
  after?: string;
}

export interface RunSummary {
  runId: string;
  workflow: string;
  tenant?: string;
  actor?: string;
  status: RunStatus;
  createdAt: string;
  endedAt?: string;
  cursor: string;
}

const querySchema = lazy(() =>
  z.strictObject({
    workflow: nameSchema().optional(),
    tenant: nameSchema().optional(),
    actor: nameSchema().optional(),
    status: z.enum(RUN_STATUSES).optional(),
    ...pageSchema().shape,
  }),
);

export async function listRuns(env: Environment, viewer: Viewer, query: RunQuery = {}): Promise<RunSummary[]> {
  const { limit, after, ...asked } = checked(querySchema(), query, "The query");
  const filter = viewer
    ? { ...asked, tenant: viewer.tenant ?? "", actor: seesWholeTenant(viewer) ? asked.actor : viewer.actor }
    : asked;
  const rows = await env.store.list(filter, { limit, after });
  return rows.map(({ createdAtMs, endedAtMs, ...row }) => ({
    ...row,
    createdAt: new Date(createdAtMs).toISOString(),
    endedAt: endedAtMs === undefined ? undefined : new Date(endedAtMs).toISOString(),
  }));
}

/** The log stands on its own, so an operator can read the history of a run whose record is damaged. */
export async function historyOf(env: Environment, viewer: Viewer, runId: string): Promise<ControlEvent[]> {
  if (viewer) await openFor(env, viewer, runId);
  const stored = isRunId(runId) ? await env.store.load(runId) : undefined;
  if (!stored) throw notFound(runId);
  const payloads = new Payloads(env.store, { id: runId, salt: saltIn(stored.record) ?? "" });
  const events = await readEvents(
    runId,
    await env.store.events(runId, 0),
    stored.payloadsErased ? undefined : payloads,
  );
  const last = events.findLast(({ kind }) => kind === "ignored");
  if (!last || stored.ignored <= MAX_IGNORED_EVENTS) return events;
  const count = stored.ignored - events.filter(({ kind }) => kind === "ignored").length;
  return count > 0 ? [...events, { ...last, id: `${runId}:dropped`, reason: "events_dropped", count }] : events;
}

/** What events refer to: prompts, replies and messages, unredacted, and those that were not accepted too. */
export async function payloadsOf(
  env: Environment,
  viewer: Viewer,
  runId: string,
  refs: readonly string[],
): Promise<Record<string, unknown>> {
  assertAdmin(viewer, "read a run's payloads");
  const wanted = checked(z.array(z.string()), refs, "The list of refs").filter((ref) => /^[\w-]{1,64}$/.test(ref));
  const { payloads } = await openFor(env, viewer, runId);
  await payloads.load(wanted);
  const found = wanted.filter((ref) => payloads.has(ref));
  return Object.fromEntries(await Promise.all(found.map(async (ref) => [ref, await payloads.get(ref)])));
}
