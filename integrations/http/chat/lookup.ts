import type { ControlEvent } from "../../../run/control-event.ts";
import type { RunQuery, RunSummary } from "../../../runtime/api/records.ts";
import { LARGEST_PAGE, scan } from "../../../runtime/api/scanning.ts";
import type { Workflow } from "../../../workflow/definition.ts";
import type { Visit } from "../endpoint.ts";
import { unlessMissing, workflowIdOf } from "../exposure.ts";
import { Problem } from "../problems.ts";
import { answersIn, type MessagePosition } from "./ids.ts";

// Finds a chat's runs. No store has an index of correlation ids, so a search reads the log of each run that it tries.

const SEARCHED_RUNS = 25;

type Found = MessagePosition & { correlationId: string };

/** Nothing, if the run is gone, another's, or of another workflow. */
export async function eventsOf({ client }: Visit, { id }: Workflow, runId: string): Promise<ControlEvent[]> {
  const events = await client.history(runId).catch(unlessMissing);
  return events?.[0]?.workflow === id ? events : [];
}

export async function assertOwn(
  visit: Visit,
  { id }: Workflow,
  position: MessagePosition | undefined,
): Promise<MessagePosition> {
  if (!position || (await workflowIdOf(visit, position.runId)) !== id) throw new Problem("not_found");
  return position;
}

async function find(visit: Visit, workflow: Workflow, runId: string): Promise<Found | undefined> {
  const events = await eventsOf(visit, workflow, runId);
  return events[0] && { runId, answers: answersIn(events), correlationId: events[0].correlationId };
}

/** The first of these runs whose correlation id begins with `prefix`. */
async function firstOf(
  visit: Visit,
  workflow: Workflow,
  prefix: string,
  runs: AsyncIterable<RunSummary> | RunSummary[],
): Promise<Found | undefined> {
  const tried = new Set<string>();
  for await (const { runId } of runs) {
    if (tried.has(runId)) continue;
    tried.add(runId);
    const found = await find(visit, workflow, runId);
    if (found?.correlationId.startsWith(prefix)) return found;
  }
  return undefined;
}

function ownRuns({ client, login }: Visit, { id }: Workflow, query: RunQuery): Promise<RunSummary[]> {
  return client.runs.list({ ...query, workflow: id, actor: login.actor });
}

/** A run can wait for days, behind any number of others. If it were missed, its request could still be approved. */
async function* newestThenLive(visit: Visit, workflow: Workflow): AsyncGenerator<RunSummary, void> {
  yield* await ownRuns(visit, workflow, { limit: SEARCHED_RUNS });
  // "running" comes twice, for a run that stopped waiting between the two lists.
  for (const status of ["running", "waiting", "running"] as const)
    yield* scan((page) => ownRuns(visit, workflow, { ...page, status }), { limit: LARGEST_PAGE });
}

/** The first among the caller's newest runs whose correlation id begins with `prefix`. */
export async function newestRun(visit: Visit, workflow: Workflow, prefix: string): Promise<Found | undefined> {
  return firstOf(visit, workflow, prefix, await ownRuns(visit, workflow, { limit: SEARCHED_RUNS }));
}

/** The run that a user's message last set going: one that it started, or the one whose question, `asked`, it answered. */
export async function replacedRun(
  visit: Visit,
  workflow: Workflow,
  prefix: string,
  asked: MessagePosition | undefined,
): Promise<Found | undefined> {
  const started = await firstOf(visit, workflow, prefix, newestThenLive(visit, workflow));
  if (started || !asked) return started;
  const asker = await find(visit, workflow, asked.runId);
  return asker && asker.answers > asked.answers ? asker : undefined;
}
