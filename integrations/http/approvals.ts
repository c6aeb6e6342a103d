import { z } from "zod";
import { rulingSchema } from "../../execution/decision.ts";
import { parseRequestId } from "../../run/approval.ts";
import type { RequestFacts } from "../../run/approval-request.ts";
import { nameSchema } from "../../runtime/api/access.ts";
import { summariesOf } from "../../runtime/api/reports/inbox-summary.ts";
import { LARGEST_PAGE, scan } from "../../runtime/api/scanning.ts";
import { submitDecision } from "../deciding.ts";
import { endpoint, type Visit } from "./endpoint.ts";
import { assertExposed, exposedPage, isExposed, pageQuery, rootWorkflowIn, rootWorkflowOf } from "./exposure.ts";
import { json } from "./json.ts";
import { Problem, problemSchema, recorded, recordedSchema } from "./problems.ts";
import { ancestorsSchema } from "./views.ts";

const requestSchema = z.object({
  id: z.string(),
  digest: z.string(),
  runId: z.string(),
  workflow: z.string(),
  ancestors: ancestorsSchema,
  requester: z.string().optional(),
  kind: z.string(),
  role: z.string().optional(),
  by: z.literal("requester").optional(),
  quorum: z.int().optional().describe("How many different reviewers have to approve, where that is more than one."),
  approvedBy: z.array(z.string()).optional().describe("Those who have so far."),
  referrals: z
    .array(z.object({ code: z.enum(["over_cap", "cap_unavailable", "rule_failed"]), message: z.string() }))
    .optional()
    .describe("Why a person is asked, where the gate's rules should have settled it."),
  tool: z.string().optional(),
  args: z.unknown().optional(),
  candidate: z.unknown().optional(),
  evidence: z.unknown().optional(),
  openedAt: z.string(),
  expiresAt: z.string(),
  cursor: z.string(),
});

const isShown = (visit: Visit, request: RequestFacts): boolean => isExposed(visit, rootWorkflowIn(request));

export const listApprovals = endpoint({
  id: "listApprovals",
  summary: "List the open requests that you can decide, or as an admin your tenant's, oldest first",
  path: "/approvals",
  query: z.strictObject({
    runId: nameSchema().optional().describe("Those of this run and its descendants."),
    role: nameSchema().optional(),
    ...pageQuery,
  }),
  responses: {
    200: ["A page. One shorter than the limit is the last", z.object({ approvals: z.array(requestSchema) })],
  },
  handle: async (visit, { query }) =>
    json({
      approvals: await exposedPage(
        query,
        (page) => visit.client.approvals.list({ ...query, ...page }),
        (request) => isShown(visit, request),
      ),
    }),
});

const summarySchema = z.object({
  workflow: z.string(),
  open: z.int(),
  oldest: requestSchema.pick({ id: true, runId: true, openedAt: true, expiresAt: true }),
});

export const summariseApprovals = endpoint({
  id: "summariseApprovals",
  summary: "Count the open requests that you can decide, or as an admin your tenant's, by workflow",
  path: "/approvals/summary",
  query: z.strictObject({ role: nameSchema().optional() }),
  responses: { 200: ["The workflow with the oldest request first", z.object({ workflows: z.array(summarySchema) })] },
  async handle(visit, { query }) {
    async function* shown(): AsyncGenerator<RequestFacts> {
      const open = scan((page) => visit.client.approvals.list({ ...query, ...page }), { limit: LARGEST_PAGE });
      for await (const request of open) if (isShown(visit, request)) yield request;
    }
    return json({ workflows: await summariesOf(shown()) });
  },
});

/**
 * The caller may be unable to read the run, and the harness's refusal would tell them that it exists. An open request
 * in their inbox names its workflow, even where the run can't be read.
 */
async function assertRequestExposed(visit: Visit, runId: string): Promise<void> {
  const [open] = await visit.client.approvals.list({ runId, limit: 1 });
  assertExposed(visit, open ? rootWorkflowIn(open) : await rootWorkflowOf({ client: visit.tenantView() }, runId));
}

export const decide = endpoint({
  id: "decide",
  summary: "Decide a request",
  path: "/approvals/{requestId}/decision",
  body: z.strictObject({
    digest: z.string().max(200).describe("The request's own, as it was listed."),
    ...rulingSchema().omit({ reviewer: true }).shape,
    args: z.unknown().optional().describe('With "revise", for a tool call: the arguments to use instead.'),
    value: z.unknown().optional().describe('With "approve", for a candidate: the whole value to accept instead.'),
  }),
  responses: {
    200: ["The decision counts, and the run goes on", recordedSchema],
    202: [
      "The approval counts, but another is needed: for this request, or for a new one that holds the correction",
      recordedSchema.extend({ stillOpen: requestSchema.pick({ id: true, quorum: true, approvedBy: true }) }),
    ],
    422: ["The correction does not fit, and `detail` says why. The request is still open", problemSchema],
  },
  async handle(visit, { path: { requestId }, body }) {
    const { runId } = parseRequestId(requestId) ?? {};
    if (runId === undefined) throw new Problem("not_found");
    if (visit.settings.hidesSome) await assertRequestExposed(visit, runId);
    const outcome = await submitDecision(visit.client, visit.tenantView(), requestId, body);
    if (outcome.answer === "invalid") throw new Problem("invalid_correction", outcome.defect);
    if (outcome.answer === "recorded" && outcome.stillOpen)
      return json({ outcome: outcome.answer, stillOpen: outcome.stillOpen }, 202);
    return recorded(outcome.answer);
  },
});
