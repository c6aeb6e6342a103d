import { Hono } from "hono";
import { json } from "../../integrations/http/json.ts";
import { chartEdges, chartStates } from "../../machines/graph.ts";
import type { Reviewer } from "../../run/events.ts";
import type { Harness } from "../../runtime/harness.ts";
import { withDescendants } from "../../workflow/children.ts";
import type { Chart } from "../chart/bundles.ts";
import type { CostUnit } from "../figures.ts";
import { actionsApi } from "./actions.ts";
import { inboxApi } from "./inbox.ts";
import { overviewApi } from "./overview.ts";
import { replaysApi } from "./replays.ts";
import { runsApi } from "./runs.ts";
import { threadsApi } from "./threads.ts";

export interface Setup {
  chart: Chart;
  workflows: string[];
  reviewer: Partial<Reviewer>;
  costUnit: CostUnit;
}

/** What the page asks of the harness, in the operator's view. */
export function apiFor(harness: Harness, reviewer: Partial<Reviewer>, carryOn: (runId: string) => void): Hono {
  const workflows = [...new Set(withDescendants(harness.workflows).map(({ id }) => id))];
  const chart = { states: chartStates, edges: chartEdges };
  const setup: Setup = { chart, workflows, reviewer, costUnit: harness.pricing?.unit };
  return new Hono()
    .get("/setup", () => json(setup))
    .route("/runs", runsApi(harness))
    .route("/runs", actionsApi(harness, carryOn))
    .route("/replays", replaysApi(harness))
    .route("/threads", threadsApi(harness))
    .route("/overview", overviewApi(harness))
    .route("/approvals", inboxApi(harness, carryOn));
}
