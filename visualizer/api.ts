import { Hono } from "hono";
import { messageOf } from "../base/errors.ts";
import { submitDecision } from "../integrations/deciding.ts";
import { json, readJson } from "../integrations/http/json.ts";
import { chartEdges, chartStates } from "../machines/graph.ts";
import { parseRequestId } from "../run/approval.ts";
import type { ApprovalRequest } from "../run/approval-request.ts";
import type { ControlEvent } from "../run/control-event.ts";
import type { Reviewer } from "../run/events.ts";
import type { RunView } from "../run/result.ts";
import { isChildId } from "../run/thread/ids.ts";
import type { Decision, ListedRequest } from "../runtime/api/approvals.ts";
import type { RunSummary } from "../runtime/api/records.ts";
import type { RunTree } from "../runtime/family/tree.ts";
import type { Harness } from "../runtime/harness.ts";
import { withDescendants } from "../workflow/children.ts";
import type { Chart } from "./chart/bundles.ts";
import { overviewOf } from "./overview.ts";
import { treeAround } from "./root.ts";

export const MAX_BODY_BYTES = 1024 * 1024;

export interface Setup {
  chart: Chart;
  workflows: string[];
  reviewer: Partial<Reviewer>;
}

export type RunRow = RunSummary & { isChild: boolean };

export interface RunReport {
  /** The run's events, less the first `skip`. */
  events: ControlEvent[];
  view?: RunView;
  /** From the root, if the run has a parent or children. */
  tree?: RunTree;
  /** Why there is no view. The events outlive erased payloads and a damaged record. */
  unreadable?: string;
}

export type InboxRow = Pick<
  ListedRequest,
  | "id"
  | "kind"
  | "tool"
  | "workflow"
  | "tenant"
  | "requester"
  | "openedAt"
  | "cursor"
  | "quorum"
  | "approvedBy"
  | "ancestors"
>;

export interface OpenedRequest {
  /** Left out: it is no longer open. */
  request?: ApprovalRequest;
}

/** The harness checks the rest, and names what is wrong. */
function queryOf({ limit, ...rest }: Record<string, string>): object {
  return { ...rest, limit: limit === undefined ? undefined : Number(limit) };
}

const runRowOf = (run: RunSummary): RunRow => ({ ...run, isChild: isChildId(run.runId) });

function rowOf(request: ListedRequest): InboxRow {
  const { id, kind, tool, workflow, tenant, requester, openedAt, cursor, quorum, approvedBy, ancestors } = request;
  return { id, kind, tool, workflow, tenant, requester, openedAt, cursor, quorum, approvedBy, ancestors };
}

/** What the page asks of the harness, in the operator's view. */
export function apiFor(harness: Harness, reviewer: Partial<Reviewer>, carryOn: (runId: string) => void): Hono {
  const workflows = [...new Set(withDescendants(harness.workflows).map(({ id }) => id))];
  const setup: Setup = { chart: { states: chartStates, edges: chartEdges }, workflows, reviewer };

  async function reportOf(runId: string, skip: number): Promise<RunReport> {
    // In this order, the events reach at least as far as the view.
    const standing: Pick<RunReport, "view" | "unreadable"> = await harness.get(runId).then(
      (view) => ({ view: { ...view, input: undefined, messages: [] } }),
      (error: unknown) => ({ unreadable: messageOf(error) }),
    );
    const tree = await treeAround(harness, runId, standing.view);
    return { ...standing, tree, events: (await harness.history(runId)).slice(skip) };
  }

  async function opened(id: string): Promise<OpenedRequest> {
    const open = await harness.approvals.list({ runId: parseRequestId(id)?.runId ?? "", limit: 1_000 });
    return { request: open.find((request) => request.id === id) };
  }

  return new Hono()
    .get("/setup", () => json(setup))
    .get("/runs", async ({ req }) => json((await harness.runs.list(queryOf(req.query()))).map(runRowOf)))
    .get("/runs/:id", async ({ req }) => json(await reportOf(req.param("id"), Number(req.query("skip") ?? 0))))
    .get("/runs/:id/payloads", async ({ req }) =>
      json(await harness.payloads(req.param("id"), req.queries("ref") ?? [])),
    )
    .get("/overview", async ({ req }) => json(await overviewOf(harness, queryOf(req.query()))))
    .get("/approvals", async ({ req }) => json((await harness.approvals.list(queryOf(req.query()))).map(rowOf)))
    .get("/approvals/:id", async ({ req }) => json(await opened(req.param("id"))))
    .post("/approvals/:id", async ({ req }) => {
      const id = req.param("id");
      const outcome = await submitDecision(harness, harness, id, (await readJson(req.raw, MAX_BODY_BYTES)) as Decision);
      // A vote that leaves its request open gives the run nothing to do.
      if (outcome.answer === "recorded" && outcome.stillOpen?.id !== id) carryOn(parseRequestId(id)?.runId ?? "");
      return json(outcome);
    });
}
