import { z } from "zod";
import { PawlError } from "../contract/errors.ts";
import type { RunView } from "../contract/result.ts";
import type { Workflow } from "../workflow/definition.ts";
import type { Visit } from "./endpoint.ts";
import { Problem } from "./problems.ts";

// The harness decides whose runs a caller sees. This keeps from everyone the workflows that the host did not expose.

export function exposedWorkflow({ settings }: Visit, id: string): Workflow {
  const workflow = settings.exposed.get(id);
  if (!workflow) throw new Problem("not_found");
  return workflow;
}

function isExposed({ settings }: Visit, workflowId: string | undefined): boolean {
  return !settings.hidesSome || settings.exposed.has(workflowId ?? "");
}

export function assertExposed(visit: Visit, workflowId: string | undefined): void {
  if (!isExposed(visit, workflowId)) throw new Problem("not_found");
}

/** For a run that is gone or another's, where that is an answer and not a refusal. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof PawlError && error.code === "run_not_found") return undefined;
  throw error;
}

/** A run that was erased or parked has no view, and only its log still names its workflow. */
async function loggedWorkflowId({ client }: Visit, runId: string): Promise<string | undefined> {
  return (await client.history(runId))[0]?.workflow;
}

export function workflowIdOf(visit: Visit, runId: string): Promise<string | undefined> {
  return visit.client.get(runId).then(
    ({ workflow }) => workflow,
    () => loggedWorkflowId(visit, runId),
  );
}

export async function exposedRunId(visit: Visit, runId: string): Promise<string> {
  if (visit.settings.hidesSome) assertExposed(visit, await workflowIdOf(visit, runId));
  return runId;
}

export async function exposedRun(visit: Visit, runId: string): Promise<RunView> {
  const run = await visit.client.get(runId).catch(async (error: unknown) => {
    // Why a hidden run can't be read would tell that it exists.
    if (visit.settings.hidesSome) assertExposed(visit, await loggedWorkflowId(visit, runId));
    throw error;
  });
  assertExposed(visit, run.workflow);
  return run;
}

export const pageQuery = {
  limit: z.coerce.number().int().min(1).max(1_000).default(100),
  after: z.string().max(2_000).optional().describe("The cursor of the last item already seen."),
};

/** Reads on past hidden rows, so that a short page is still the last. */
export async function exposedPage<Row extends { workflow: string; cursor: string }>(
  visit: Visit,
  { limit, after }: { limit: number; after?: string },
  read: (after: string | undefined) => Promise<Row[]>,
): Promise<Row[]> {
  const shown: Row[] = [];
  for (let cursor = after; ; ) {
    const rows = await read(cursor);
    shown.push(...rows.filter(({ workflow }) => isExposed(visit, workflow)));
    if (rows.length < limit || shown.length >= limit) return shown.slice(0, limit);
    cursor = rows.at(-1)?.cursor;
  }
}
