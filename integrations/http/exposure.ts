import { z } from "zod";
import { unless } from "../../base/errors.ts";
import type { Page } from "../../persistence/ports/store.ts";
import type { RunView } from "../../run/result.ts";
import { LARGEST_PAGE, scan } from "../../runtime/api/scanning.ts";
import type { Workflow } from "../../workflow/definition.ts";
import type { Visit } from "./endpoint.ts";
import { Problem } from "./problems.ts";

// The harness decides whose runs a caller sees. This keeps from everyone the workflows that the host did not expose.

export function exposedWorkflow({ settings }: Visit, id: string): Workflow {
  const workflow = settings.exposed.get(id);
  if (!workflow) throw new Problem("not_found");
  return workflow;
}

export function isExposed({ settings }: Visit, workflowId: string | undefined): boolean {
  return !settings.hidesSome || settings.exposed.has(workflowId ?? "");
}

export function assertExposed(visit: Visit, workflowId: string | undefined): void {
  if (!isExposed(visit, workflowId)) throw new Problem("not_found");
}

/** For a run that is gone or another's, where that is an answer and not a refusal. */
export const unlessMissing = unless("run_not_found");

type Reader = { client: Pick<Visit["client"], "get" | "history"> };

/** A run that was erased or parked has no view, and only its log still names its workflow. */
async function loggedWorkflowId({ client }: Reader, runId: string): Promise<string | undefined> {
  return (await client.history(runId))[0]?.workflow;
}

export function workflowIdOf(visit: Reader, runId: string): Promise<string | undefined> {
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
  limit: z.coerce.number().int().min(1).max(LARGEST_PAGE).default(100),
  after: z.string().max(2_000).optional().describe("The cursor of the last item already seen."),
};

/** Reads on past hidden rows, so that a short page is still the last. */
export async function exposedPage<Row extends { workflow: string; cursor: string }>(
  visit: Visit,
  { limit, after }: Page,
  read: (page: Page) => Promise<Row[]>,
): Promise<Row[]> {
  const shown: Row[] = [];
  for await (const row of scan(read, { limit, after })) {
    if (isExposed(visit, row.workflow) && shown.push(row) === limit) break;
  }
  return shown;
}

/** The `workflow` filter that keeps hidden runs out of a list, where one can. `null`: no run could be shown. */
export function workflowFilter(visit: Visit, asked: string | undefined): string | null | undefined {
  if (asked !== undefined) return isExposed(visit, asked) ? asked : null;
  const { hidesSome, exposed } = visit.settings;
  if (!hidesSome || exposed.size > 1) return undefined;
  return [...exposed.keys()][0] ?? null;
}
