import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { MAX_NOTE_CHARACTERS } from "../../base/limits.ts";
import { RUN_STATUSES } from "../../run/states.ts";
import { nameSchema } from "../../runtime/api/access.ts";
import { timeTextSchema } from "../../runtime/api/reports/span.ts";
import { endpoint } from "./endpoint.ts";
import {
  exposedPage,
  exposedRun,
  exposedRunId,
  exposedWorkflow,
  isRowExposed,
  pageQuery,
  workflowFilter,
} from "./exposure.ts";
import { assertInput } from "./input.ts";
import { json } from "./json.ts";
import { problemSchema, recorded, recordedSchema } from "./problems.ts";
import { eventSchema, runSchema, showEvent, showRun, showRunWithInput, showTree, treeSchema } from "./views.ts";

/** The run is stored and will be carried on. A client that is told to try again would start a second one. */
function unlessItGoesOn(error: unknown): undefined {
  const isPassing = error instanceof PawlError && ["harness_closed", "store_unavailable"].includes(error.code);
  if (!isPassing) throw error;
}

/** Whatever a person writes to a run has the limit of a reviewer's note. */
const note = z.string().max(MAX_NOTE_CHARACTERS);

export const startRun = endpoint({
  id: "startRun",
  summary: "Start a run",
  path: "/workflows/{workflow}/runs",
  headers: z.object({
    "idempotency-key": nameSchema().optional().describe("The same key, caller and workflow give the same run."),
  }),
  body: z.strictObject({
    input: z.unknown(),
    wait: z.boolean().optional().describe("Answer once the run ends or waits."),
    supersedes: nameSchema().optional().describe("A run that this one replaces."),
  }),
  responses: {
    200: ["With `wait`: the run has ended, or waits", runSchema],
    202: ["The run is stored", z.object({ runId: z.string() })],
  },
  async handle(visit, { path, headers, body: { input, wait, supersedes } }) {
    const { client, detail, signal, settings } = visit;
    const workflow = exposedWorkflow(visit, path.workflow);
    await assertInput(workflow, input);
    const key = headers["idempotency-key"];
    const { runId } = await client.start(workflow.id, input, {
      // Prefixed, so that a caller can't take a key that the host's own code will use on their behalf.
      key: key && `http:${key}`,
      supersedes: supersedes && (await exposedRunId(visit, supersedes)),
    });
    const location = `${settings.basePath}/runs/${runId}`;
    const result = wait && (await client.wait(runId, { signal }).catch(unlessItGoesOn));
    return result ? json(showRun(result, detail), 200, { location }) : json({ runId }, 202, { location });
  },
});

const summarySchema = z.object({
  runId: z.string(),
  workflow: z.string(),
  tenant: z.string().optional(),
  actor: z.string().optional(),
  status: z.enum(RUN_STATUSES),
  createdAt: z.string(),
  endedAt: z.string().optional(),
  cursor: z.string(),
});

export const listRuns = endpoint({
  id: "listRuns",
  summary: "List your runs, or as an admin your tenant's, newest first",
  path: "/runs",
  query: z.strictObject({
    workflow: nameSchema().optional(),
    status: z.enum(RUN_STATUSES).optional(),
    actor: nameSchema().optional().describe("For admins."),
    correlationId: nameSchema().optional(),
    since: timeTextSchema().optional().describe("Created at this time or later."),
    until: timeTextSchema().optional().describe("Created before this time."),
    ...pageQuery,
  }),
  responses: { 200: ["A page. One shorter than the limit is the last", z.object({ runs: z.array(summarySchema) })] },
  async handle(visit, { query }) {
    const workflow = workflowFilter(visit, query.workflow);
    if (workflow === null) return json({ runs: [] });
    const runs = await exposedPage(
      query,
      (page) => visit.client.runs.list({ ...query, ...page, workflow }),
      (run) => isRowExposed(visit, run),
    );
    return json({ runs });
  },
});

export const getRun = endpoint({
  id: "getRun",
  summary: "Read a run",
  path: "/runs/{runId}",
  responses: {
    200: [
      "The run as it stands",
      runSchema.extend({ input: z.unknown().optional().describe("From the detail audit on.") }),
    ],
  },
  handle: async (visit, { path }) => json(showRunWithInput(await exposedRun(visit, path.runId), visit.detail)),
});

export const getHistory = endpoint({
  id: "getHistory",
  summary: "Read a run's control events",
  path: "/runs/{runId}/history",
  responses: { 200: ["The events, oldest first", z.object({ events: z.array(eventSchema) })] },
  async handle(visit, { path }) {
    const events = await visit.client.history(await exposedRunId(visit, path.runId));
    return json({ events: events.map((event) => showEvent(event, visit.detail)) });
  },
});

export const getTree = endpoint({
  id: "getTree",
  summary: "Read how a run and all the runs below it stand",
  path: "/runs/{runId}/tree",
  responses: { 200: ["The run, with its children in the order in which it started them", treeSchema] },
  handle: async (visit, { path }) =>
    json(showTree(await visit.client.tree(await exposedRunId(visit, path.runId)), visit.detail)),
});

export const cancelRun = endpoint({
  id: "cancelRun",
  summary: "Cancel a run",
  path: "/runs/{runId}/cancel",
  body: z.strictObject({ note: note.optional() }),
  responses: { 200: ["The run as that leaves it", runSchema] },
  handle: async (visit, { path, body }) =>
    json(showRun(await visit.client.cancel(await exposedRunId(visit, path.runId), body), visit.detail)),
});

export const answerRun = endpoint({
  id: "answerRun",
  summary: "Answer a run's question",
  path: "/runs/{runId}/answer",
  body: z.strictObject({ answer: note.trim().min(1), questionNumber: z.int().optional() }),
  responses: { 200: ["The run goes on", recordedSchema] },
  handle: async (visit, { path, body: { answer, questionNumber } }) =>
    recorded(await visit.client.answer(await exposedRunId(visit, path.runId), answer, { questionNumber })),
});

export const steerRun = endpoint({
  id: "steerRun",
  summary: "Give a live run's model a message",
  path: "/runs/{runId}/steer",
  body: z.strictObject({ message: note.trim().min(1) }),
  responses: {
    200: ["The model will see it before the run can be accepted", recordedSchema],
    409: ["No model call can follow", problemSchema],
  },
  handle: async (visit, { path, body }) =>
    recorded(await visit.client.steer(await exposedRunId(visit, path.runId), body.message)),
});

export const reconcileRun = endpoint({
  id: "reconcileRun",
  summary: "As an admin, say whether a write with an unknown outcome happened",
  path: "/runs/{runId}/reconcile",
  body: z.strictObject({ callId: nameSchema(), happened: z.boolean(), output: z.unknown().optional() }),
  responses: { 200: ["The run goes on", recordedSchema] },
  handle: async (visit, { path, body }) =>
    recorded(await visit.client.reconcile(await exposedRunId(visit, path.runId), body)),
});

export const getConfig = endpoint({
  id: "getConfig",
  summary: "As an admin, read the model, tools and prompt hash that your tenant's next turn would get",
  path: "/workflows/{workflow}/config",
  query: z.strictObject({ stage: nameSchema().optional(), route: nameSchema().optional() }),
  responses: {
    200: [
      "The resolved configuration",
      z.object({
        model: z.object({ provider: z.string(), modelId: z.string() }),
        tools: z.array(
          z.object({
            name: z.string(),
            risk: z.string(),
            needsApproval: z.boolean(),
            once: z.boolean(),
            approval: z
              .object({
                role: z.string().optional(),
                by: z.literal("requester").optional(),
                quorum: z.union([z.int(), z.string()]),
                auto: z.boolean(),
                cap: z.object({ max: z.number(), windowMs: z.number() }).optional(),
              })
              .optional(),
          }),
        ),
        promptHash: z.string(),
        caveats: z.array(z.object({ code: z.string(), message: z.string() })),
      }),
    ],
  },
  handle: async (visit, { path, query }) =>
    json(await visit.client.resolvedConfig(exposedWorkflow(visit, path.workflow).id, query)),
});
