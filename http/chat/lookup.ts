import type { ControlEvent } from "../../contract/control-event.ts";
import type { RunStatus } from "../../contract/store.ts";
import type { Workflow } from "../../workflow/definition.ts";
import type { Visit } from "../endpoint.ts";
import { unlessMissing, workflowIdOf } from "../exposure.ts";
import { Problem } from "../problems.ts";
import { answersIn, type Place } from "./ids.ts";

// Finds a chat's runs. No store has an index of correlation ids, so a search reads the log of each run that it tries.

const SEARCHED_RUNS = 25;

type Found = Place & { correlationId: string };

/** Nothing, if the run is gone, another's, or of another workflow. */
export async function eventsOf({ client }: Visit, { id }: Workflow, runId: string): Promise<ControlEvent[]> {
  const events = await client.history(runId).catch(unlessMissing);
  return events?.[0]?.workflow === id ? events : [];
}

export async function assertOwn(visit: Visit, { id }: Workflow, place: Place | undefined): Promise<Place> {
  if (!place || (await workflowIdOf(visit, place.runId)) !== id) throw new Problem("not_found");
  return place;
}

async function find(visit: Visit, workflow: Workflow, runId: string): Promise<Found | undefined> {
  const events = await eventsOf(visit, workflow, runId);
  return events[0] && { runId, answers: answersIn(events), correlationId: events[0].correlationId };
}

/** The first among the caller's newest runs whose correlation id begins with `prefix`. */
export async function newestRun(
  visit: Visit,
  workflow: Workflow,
  prefix: string,
  status?: RunStatus,
): Promise<Found | undefined> {
  const query = { workflow: workflow.id, actor: visit.login.actor, status, limit: SEARCHED_RUNS };
  for (const { runId } of await visit.client.runs.list(query)) {
    const found = await find(visit, workflow, runId);
    if (found?.correlationId.startsWith(prefix)) return found;
  }
  return undefined;
}

/** The run that a user's message last set going: one that it started, or the one whose question, `asked`, it answered. */
export async function replacedRun(
  visit: Visit,
  workflow: Workflow,
  prefix: string,
  asked: Place | undefined,
): Promise<Found | undefined> {
  // A run can wait for days, behind many that have ended. If it were missed, its request could still be approved.
  for (const status of [undefined, "running", "waiting"] as const) {
    const started = await newestRun(visit, workflow, prefix, status);
    if (started) return started;
  }
  if (!asked) return undefined;
  const asker = await find(visit, workflow, asked.runId);
  return asker && asker.answers > asked.answers ? asker : undefined;
}
