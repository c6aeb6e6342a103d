import { z } from "zod";
import { rulingSchema } from "../../execution/decision.ts";
import { parseRequestId } from "../../run/approval.ts";
import { nameSchema } from "../../runtime/api/access.ts";
import { endpoint, type Visit } from "./endpoint.ts";
import { assertExposed, exposedPage, pageQuery, workflowIdOf } from "./exposure.ts";
import { json } from "./json.ts";
import { Problem, recorded, recordedSchema } from "./problems.ts";

const requestSchema = z.object({
  id: z.string(),
  digest: z.string(),
  runId: z.string(),
  workflow: z.string(),
  requester: z.string().optional(),
  kind: z.string(),
  role: z.string().optional(),
  by: z.literal("requester").optional(),
  tool: z.string().optional(),
  args: z.unknown().optional(),
  candidate: z.unknown().optional(),
  evidence: z.unknown().optional(),
  openedAt: z.string(),
  expiresAt: z.string(),
  cursor: z.string(),
});

export const listApprovals = endpoint({
  id: "listApprovals",
  summary: "List the open requests that you can decide, or as an admin your tenant's, oldest first",
  path: "/approvals",
  query: z.strictObject({ runId: nameSchema().optional(), role: nameSchema().optional(), ...pageQuery }),
  responses: {
    200: ["A page. One shorter than the limit is the last", z.object({ approvals: z.array(requestSchema) })],
  },
  handle: async (visit, { query }) =>
    json({ approvals: await exposedPage(visit, query, (page) => visit.client.approvals.list({ ...query, ...page })) }),
});

/**
 * The caller may be unable to read the run, and the harness's refusal would tell them that it exists. An open request
 * in their inbox names its workflow, even where the run can't be read.
 */
async function assertRequestExposed(visit: Visit, runId: string): Promise<void> {
  const [open] = await visit.client.approvals.list({ runId, limit: 1 });
  assertExposed(visit, open?.workflow ?? (await workflowIdOf({ client: visit.tenantView() }, runId)));
}

export const decide = endpoint({
  id: "decide",
  summary: "Decide a request",
  path: "/approvals/{requestId}/decision",
  body: z.strictObject({
    digest: z.string().max(200).describe("The request's own, as it was listed."),
    ...rulingSchema().omit({ reviewer: true }).shape,
  }),
  responses: { 200: ["The decision counts, and the run goes on", recordedSchema] },
  async handle(visit, { path: { requestId }, body }) {
    const { runId } = parseRequestId(requestId) ?? {};
    if (runId === undefined) throw new Problem("not_found");
    if (visit.settings.hidesSome) await assertRequestExposed(visit, runId);
    return recorded(await visit.client.approvals.decide(requestId, body));
  },
});
