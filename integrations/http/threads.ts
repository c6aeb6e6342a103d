import { z } from "zod";
import { ADMIN_ROLE } from "../../run/approval.ts";
import { nameSchema } from "../../runtime/api/access.ts";
import { LARGEST_PAGE, scan } from "../../runtime/api/scanning.ts";
import { chatPageQuery, chatPageSchema, pageOf } from "./chat/history.ts";
import { turnsOf } from "./chat/turns.ts";
import { endpoint, type Visit } from "./endpoint.ts";
import { isExposed, isRowExposed, pageQuery } from "./exposure.ts";
import { json } from "./json.ts";
import { Problem } from "./problems.ts";

const owner = nameSchema().optional().describe("For admins: whose thread it is. By default, your own.");

const isAdmin = ({ login }: Visit): boolean => login.roles?.includes(ADMIN_ROLE) === true;

function ownerOf(visit: Visit, actor = visit.login.actor): string {
  if (actor !== visit.login.actor && !isAdmin(visit)) throw new Problem("not_found");
  return actor;
}

const hasHiddenRuns = (): Problem => new Problem("forbidden", "This includes runs of a workflow that is not exposed.");

/** For what can't be done for only some of a thread's turns. */
async function assertAllExposed(visit: Visit, id: string, actor: string): Promise<void> {
  const turns = await visit.client.threads.turns(id, { actor });
  const exposed = turns.filter(({ workflow }) => isExposed(visit, workflow));
  if (exposed.length === 0) throw new Problem("not_found");
  if (exposed.length < turns.length) throw hasHiddenRuns();
}

const summarySchema = z.object({
  id: z.string(),
  tenant: z.string().optional(),
  actor: z.string().optional(),
  createdAt: z.string(),
  updatedAt: z.string(),
  cursor: z.string(),
});

export const listThreads = endpoint({
  id: "listThreads",
  summary: "List your threads, or as an admin your tenant's, the most recently used first",
  path: "/threads",
  query: z.strictObject({ actor: nameSchema().optional().describe("For admins."), ...pageQuery }),
  responses: { 200: ["A page. One shorter than the limit is the last", z.object({ threads: z.array(summarySchema) })] },
  async handle(visit, { query: { actor, limit, after } }) {
    const threads: z.infer<typeof summarySchema>[] = [];
    for await (const row of scan((page) => visit.client.threads.list({ ...page, actor }), { limit, after })) {
      const isShown = !visit.settings.hidesSome || (await turnsOf(visit, row.id, row.actor)).length > 0;
      if (isShown && threads.push(summarySchema.parse(row)) === limit) break;
    }
    return json({ threads });
  },
});

export const getThreadMessages = endpoint({
  id: "getThreadMessages",
  summary: "Read the newest turns of a thread, as a chat shows them",
  path: "/threads/{id}/messages",
  query: z.strictObject({ actor: owner, ...chatPageQuery }),
  responses: { 200: ["A page", chatPageSchema] },
  async handle(visit, { path, query }) {
    const turns = await turnsOf(visit, path.id, ownerOf(visit, query.actor));
    if (turns.length === 0) throw new Problem("not_found");
    return json(await pageOf(visit, turns, query));
  },
});

export const getTranscript = endpoint({
  id: "getThreadTranscript",
  summary: 'With the detail "everything", read the prompts, tool calls and results of a thread',
  path: "/threads/{id}/transcript",
  query: z.strictObject({ actor: owner, ...pageQuery }),
  responses: { 200: ["A page, oldest first", z.object({ messages: z.array(z.looseObject({ cursor: z.string() })) })] },
  async handle(visit, { path, query }) {
    // It has what prompts added, and tools' results unredacted.
    if (visit.detail !== "everything") throw new Problem("forbidden");
    const actor = ownerOf(visit, query.actor);
    await assertAllExposed(visit, path.id, actor);
    return json({ messages: await visit.client.threads.messages(path.id, { ...query, actor }) });
  },
});

const erasedSchema = z.object({
  erased: z.int().describe("How many runs."),
  live: z.array(z.string()).describe("The runs that were left, because they have not ended."),
});

export const eraseThread = endpoint({
  id: "eraseThread",
  summary: "As an admin, erase a thread and its runs",
  path: "/threads/{id}/erase",
  body: z.strictObject({ actor: owner }),
  responses: { 200: ["What was erased", erasedSchema] },
  async handle(visit, { path, body }) {
    if (!isAdmin(visit)) throw new Problem("forbidden");
    const actor = ownerOf(visit, body.actor);
    await assertAllExposed(visit, path.id, actor);
    return json(await visit.client.threads.erase(path.id, { actor }));
  },
});

export const eraseActor = endpoint({
  id: "eraseActor",
  summary: "As an admin, erase all the runs and threads of one of your tenant's users",
  path: "/erase",
  body: z.strictObject({ actor: nameSchema() }),
  responses: { 200: ["What was erased", erasedSchema] },
  async handle(visit, { body: { actor } }) {
    const { client, login, settings } = visit;
    if (!isAdmin(visit)) throw new Problem("forbidden");
    if (settings.hidesSome) {
      for await (const run of scan((page) => client.runs.list({ ...page, actor }), { limit: LARGEST_PAGE }))
        if (!(await isRowExposed(visit, run))) throw hasHiddenRuns();
    }
    return json(await client.erase({ tenant: login.tenant, actor }));
  },
});
