import { z } from "zod";
import { describeDefects, parse } from "../contract/schema.ts";
import type { Workflow } from "../workflow/definition.ts";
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

export async function exposedRun(visit: Visit, runId: string): Promise<string> {
  if (visit.settings.hidesSome && !isExposed(visit, (await visit.client.history(runId))[0]?.workflow))
    throw new Problem("not_found");
  return runId;
}

/** The harness would keep a bad input as a rejected run, and use up its key. A bad request should leave nothing. */
export async function assertInput({ definition }: Workflow, input: unknown): Promise<void> {
  const parsed = await parse(definition.options.input, input);
  if (!parsed.ok) throw new Problem("invalid_input", describeDefects(parsed.defects, "input"));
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
