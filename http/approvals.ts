import { z } from "zod";
import { rulingSchema } from "../actors/decision.ts";
import { parseRequestId } from "../contract/approval.ts";
import { nameSchema } from "../runtime/access.ts";
import { endpoint } from "./endpoint.ts";
import { exposedPage, isExposed, pageQuery } from "./exposure.ts";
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
  query: z.strictObject({ runId: nameSchema.optional(), role: nameSchema.optional(), ...pageQuery }),
  responses: {
    200: ["A page. One shorter than the limit is the last", z.object({ approvals: z.array(requestSchema) })],
  },
  handle: async (visit, { query }) =>
    json({ approvals: await exposedPage(visit, query, (after) => visit.client.approvals.list({ ...query, after })) }),
});

export const decide = endpoint({
  id: "decide",
  summary: "Decide a request",
  path: "/approvals/{requestId}/decision",
  body: z.strictObject({
    digest: z.string().max(200).describe("The request's own, as it was listed."),
    ...rulingSchema.omit({ reviewer: true }).shape,
  }),
  responses: { 200: ["The decision counts, and the run goes on", recordedSchema] },
  async handle(visit, { path: { requestId }, body }) {
    const { approvals } = visit.client;
    const { runId } = parseRequestId(requestId) ?? {};
    if (runId === undefined) throw new Problem("not_found");
    // A reviewer may not read the run, but whatever they can decide is in their inbox.
    const [open] = visit.settings.hidesSome ? await approvals.list({ runId, limit: 1 }) : [];
    if (open && !isExposed(visit, open.workflow)) throw new Problem("not_found");
    return recorded(await approvals.decide(requestId, body));
  },
});
