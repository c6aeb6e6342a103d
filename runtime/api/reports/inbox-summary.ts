import { z } from "zod";
import { lazy } from "../../../base/lazy.ts";
import type { Page } from "../../../persistence/ports/store.ts";
import type { RequestFacts } from "../../../run/approval-request.ts";
import type { Environment } from "../../environment.ts";
import { checked, nameSchema, type Viewer } from "../access.ts";
import { type ApprovalQuery, listApprovals } from "../approvals.ts";
import { LARGEST_PAGE, scan } from "../scanning.ts";

export type InboxQuery = Pick<ApprovalQuery, "tenant" | "role">;

/** One workflow's part of the inbox. */
export interface InboxSummary {
  workflow: string;
  /** How many requests are open. */
  open: number;
  oldest: Pick<RequestFacts, "id" | "runId" | "openedAt" | "expiresAt">;
}

const querySchema = lazy(() => z.strictObject({ tenant: nameSchema().optional(), role: nameSchema().optional() }));

/** It counts what `listApprovals` gives, so that the two can't disagree on what a viewer sees or what has expired. */
export async function summariseInbox(
  env: Environment,
  viewer: Viewer,
  given: InboxQuery = {},
): Promise<InboxSummary[]> {
  const query = checked(querySchema(), given, "The query");
  const read = (page: Page) => listApprovals(env, viewer, { ...query, ...page });
  return summariesOf(scan(read, { limit: LARGEST_PAGE }));
}

/** `requests` come oldest first. */
export async function summariesOf(requests: AsyncIterable<RequestFacts>): Promise<InboxSummary[]> {
  const byWorkflow = new Map<string, InboxSummary>();
  for await (const { workflow, id, runId, openedAt, expiresAt } of requests) {
    const summary = byWorkflow.get(workflow);
    if (summary) summary.open += 1;
    else byWorkflow.set(workflow, { workflow, open: 1, oldest: { id, runId, openedAt, expiresAt } });
  }
  return [...byWorkflow.values()];
}
