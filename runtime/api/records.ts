import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { MAX_IGNORED_EVENTS } from "../../base/limits.ts";
import type { Listing, Page, Row, RunFilter, RunSearch } from "../../persistence/ports/store.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { RUN_STATUSES, type RunStatus } from "../../run/states.ts";
import { correlationIdIn, correlationOf } from "../../run/stored/correlation.ts";
import { saltIn } from "../../run/stored/format.ts";
import { readEvents } from "../../run/stored/log.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import { isRunId } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { assertAdmin, checked, filterFor, nameSchema, notFound, openFor, pageSchema, type Viewer } from "./access.ts";
import { inOrder, spanShape, type TimeSpan } from "./reports/span.ts";
import { scan } from "./scanning.ts";

/** `since` and `until` go by when a run was created. */
export interface RunQuery extends Pick<RunFilter, "workflow" | "tenant" | "actor" | "status">, TimeSpan {
  /** Only the runs that were started with it. */
  correlationId?: string;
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
  z
    .strictObject({
      workflow: nameSchema().optional(),
      tenant: nameSchema().optional(),
      actor: nameSchema().optional(),
      status: z.enum(RUN_STATUSES).optional(),
      correlationId: nameSchema().optional(),
      ...spanShape(),
      ...pageSchema().shape,
    })
    .check(inOrder),
);

/** The runs that a viewer sees and the filter matches, newest first. A store may have ignored the search. */
export async function* visibleRuns(
  env: Environment,
  viewer: Viewer,
  asked: RunFilter,
  search: RunSearch,
  first: Page,
): AsyncGenerator<Row & Listing, void> {
  const { sinceMs = -Infinity, untilMs = Infinity } = search;
  const filter = filterFor(viewer, asked);
  for await (const row of scan((page) => env.store.list(filter, page, search), first)) {
    if (row.createdAtMs < sinceMs) return;
    if (row.createdAtMs < untilMs) yield row;
  }
}

/** Only the record can say: a store may have ignored the search, and its index holds no more than a hash. */
async function hasCorrelationId(env: Environment, runId: string, correlationId: string): Promise<boolean> {
  const stored = await env.store.load(runId);
  return stored !== undefined && correlationIdIn(stored.record) === correlationId;
}

function summaryOf({ createdAtMs, endedAtMs, ...row }: Row & Listing): RunSummary {
  return {
    ...row,
    createdAt: new Date(createdAtMs).toISOString(),
    endedAt: endedAtMs === undefined ? undefined : new Date(endedAtMs).toISOString(),
  };
}

export async function listRuns(env: Environment, viewer: Viewer, query: RunQuery = {}): Promise<RunSummary[]> {
  const { limit, after, since, until, correlationId, ...names } = checked(querySchema(), query, "The query");
  const correlation = correlationId && correlationOf(correlationId);
  const search = { sinceMs: since, untilMs: until, correlation };
  const listed: RunSummary[] = [];
  for await (const row of visibleRuns(env, viewer, names, search, { limit, after })) {
    if (correlationId !== undefined && !(await hasCorrelationId(env, row.runId, correlationId))) continue;
    if (listed.push(summaryOf(row)) === limit) break;
  }
  return listed;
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
