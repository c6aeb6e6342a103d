import { z } from "zod";
import type { Awaitable } from "../../base/awaitable.ts";
import { unless } from "../../base/errors.ts";
import type { Page } from "../../persistence/ports/store.ts";
import type { RunView } from "../../run/result.ts";
import { isChildId } from "../../run/thread/ids.ts";
import { LARGEST_PAGE, scan } from "../../runtime/api/scanning.ts";
import type { Workflow } from "../../workflow/definition.ts";
import type { Visit } from "./endpoint.ts";
import { Problem } from "./problems.ts";

// The harness decides whose runs a caller sees. This keeps from everyone the workflows that the host did not expose.
// A child run goes by the workflow of its root, whatever its own is.

export function exposedWorkflow({ settings }: Visit, id: string): Workflow {
  const workflow = settings.exposed.get(id);
  if (!workflow) throw new Problem("not_found");
  return workflow;
}

export function isExposed({ settings }: Pick<Visit, "settings">, workflowId: string | undefined): boolean {
  return !settings.hidesSome || settings.exposed.has(workflowId ?? "");
}

export function assertExposed(visit: Visit, workflowId: string | undefined): void {
  if (!isExposed(visit, workflowId)) throw new Problem("not_found");
}

/** For a run that is gone or another's, where that is an answer and not a refusal. */
export const unlessMissing = unless("run_not_found");

type Reader = { client: Pick<Visit["client"], "get" | "history" | "tree"> };

/** Of a run, or of an approval request. */
export function rootWorkflowIn({ workflow, ancestors }: Pick<RunView, "workflow" | "ancestors">): string {
  return ancestors?.[0]?.workflow ?? workflow;
}

/** A run that was erased or parked has no view. Its log still names its workflow, and a child's record its root's. */
async function storedRootWorkflow({ client }: Reader, runId: string): Promise<string | undefined> {
  if (isChildId(runId)) return (await client.tree(runId)).ancestors?.[0]?.workflow;
  return (await client.history(runId))[0]?.workflow;
}

export function rootWorkflowOf(visit: Reader, runId: string): Promise<string | undefined> {
  return visit.client.get(runId).then(rootWorkflowIn, () => storedRootWorkflow(visit, runId));
}

export async function isRunExposed(visit: Reader & Pick<Visit, "settings">, runId: string): Promise<boolean> {
  return !visit.settings.hidesSome || isExposed(visit, await rootWorkflowOf(visit, runId).catch(unlessMissing));
}

/** A row of a list of runs does not name its root. */
export async function isRowExposed(
  visit: Visit,
  { runId, workflow }: Pick<RunView, "runId" | "workflow">,
): Promise<boolean> {
  if (!visit.settings.hidesSome || !isChildId(runId)) return isExposed(visit, workflow);
  const unlessUnreadable = unless("run_not_found", "record_corrupt", "format_too_new");
  return isExposed(visit, await storedRootWorkflow(visit, runId).catch(unlessUnreadable));
}

export async function exposedRunId(visit: Visit, runId: string): Promise<string> {
  if (!(await isRunExposed(visit, runId))) throw new Problem("not_found");
  return runId;
}

export async function exposedRun(visit: Visit, runId: string): Promise<RunView> {
  const run = await visit.client.get(runId).catch(async (error: unknown) => {
    // Why a hidden run can't be read would tell that it exists.
    if (visit.settings.hidesSome) assertExposed(visit, await storedRootWorkflow(visit, runId));
    throw error;
  });
  assertExposed(visit, rootWorkflowIn(run));
  return run;
}

export const pageQuery = {
  limit: z.coerce.number().int().min(1).max(LARGEST_PAGE).default(100),
  after: z.string().max(2_000).optional().describe("The cursor of the last item already seen."),
};

/** Reads on past hidden rows, so that a short page is still the last. */
export async function exposedPage<Row extends { cursor: string }>(
  { limit, after }: Page,
  read: (page: Page) => Promise<Row[]>,
  isShown: (row: Row) => Awaitable<boolean>,
): Promise<Row[]> {
  const shown: Row[] = [];
  for await (const row of scan(read, { limit, after })) {
    if ((await isShown(row)) && shown.push(row) === limit) break;
  }
  return shown;
}

/** The `workflow` filter that keeps hidden runs out of a list, where one can. `null`: no run could be shown. */
export function workflowFilter({ settings }: Visit, asked: string | undefined): string | null | undefined {
  if (!settings.hidesSome) return asked;
  const ids = new Set(settings.reachable.map(({ id }) => id));
  if (asked !== undefined) return ids.has(asked) ? asked : null;
  return ids.size > 1 ? undefined : ([...ids][0] ?? null);
}
