import { z } from "zod";
import type { OnceHolder, OnceName } from "../../runtime/api/once.ts";
import { endpoint, type Visit } from "./endpoint.ts";
import { isExposed, rootWorkflowOf, unlessMissing } from "./exposure.ts";
import { json } from "./json.ts";
import { Problem } from "./problems.ts";

const thingSchema = z.strictObject({
  tool: z.string().min(1),
  name: z.string().min(1).describe("What the tool's `once` gives for it. A number is written as text."),
});

/** A name outlives its run. Once that is erased, only the tool can tell whether the name is of an exposed workflow. */
async function isShown(visit: Visit, { tool }: OnceName, { runId }: OnceHolder): Promise<boolean> {
  if (!visit.settings.hidesSome) return true;
  const workflow = await rootWorkflowOf(visit, runId).catch(unlessMissing);
  if (workflow !== undefined) return isExposed(visit, workflow);
  return visit.settings.reachable.some(({ definition }) => Object.hasOwn(definition.options.tools ?? {}, tool));
}

async function exposedHolder(visit: Visit, thing: OnceName): Promise<OnceHolder> {
  const holder = await visit.client.once.get(thing);
  if (!holder || !(await isShown(visit, thing, holder))) throw new Problem("not_found");
  return holder;
}

export const getOnce = endpoint({
  id: "getOnce",
  summary: "As an admin, find the run that did a thing which may be done only once",
  path: "/once",
  query: thingSchema,
  responses: {
    200: [
      "The call that holds the name",
      z.object({ runId: z.string(), status: z.enum(["started", "succeeded", "unknown"]), at: z.string() }),
    ],
  },
  handle: async (visit, { query }) => json(await exposedHolder(visit, query)),
});

export const freeOnce = endpoint({
  id: "freeOnce",
  summary: "As an admin, let a thing that may be done only once be done once more",
  path: "/once/free",
  body: thingSchema,
  responses: { 200: ["The name is free", z.object({ outcome: z.literal("freed") })] },
  async handle(visit, { body }) {
    await exposedHolder(visit, body);
    const outcome = await visit.client.once.free(body);
    if (outcome !== "freed") throw new Problem(outcome);
    return json({ outcome });
  },
});
