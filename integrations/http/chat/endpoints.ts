import { z } from "zod";
import { nameSchema } from "../../../runtime/api/access.ts";
import { endpoint, type Visit } from "../endpoint.ts";
import { assertExposed, exposedWorkflow, rootWorkflowOf } from "../exposure.ts";
import { json } from "../json.ts";
import { Problem } from "../problems.ts";
import { exchangesOf } from "./exchanges.ts";
import { changesOf, chatPageQuery, chatPageSchema, pageOf, shownMessages, titleOf } from "./history.ts";
import { type MessagePosition, parseMessageId } from "./ids.ts";
import { approvalResponse, saidIn, toolOutput, uiMessage } from "./input.ts";
import { completeLateOutputs, completeOutputs, outputsIn } from "./outputs.ts";
import { decideLateResponses, decideResponses, responsesIn } from "./responses.ts";
import { send } from "./sending.ts";
import { messageStream } from "./stream.ts";
import { turnsOf, unlessGone, unlessUnsupported } from "./turns.ts";

// Loose, since the other fields are for the workflow.
const chatSchema = z
  .looseObject({
    id: nameSchema()
      .refine((id) => id !== "." && id !== "..", "A URL can't hold this id, so the chat could never be loaded")
      .describe("The chat's id, which names a thread of the caller's."),
    message: uiMessage
      .optional()
      .describe("The new message, or the one whose approvals have responses or whose calls have outputs."),
    messages: z.array(uiMessage).min(1).optional().describe("In place of `message`: the whole chat."),
    previousIds: z.array(nameSchema()).max(100).optional().describe("With `message`: the ids of the last before it."),
    responses: z.array(approvalResponse).optional().describe("To approvals in other messages."),
    toolOutputs: z.array(toolOutput).optional().describe("Of the page's calls in other messages."),
    trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
    messageId: nameSchema().optional(),
    redoId: nameSchema().optional().describe("Names one edit or regeneration, so that it is safe to send again."),
  })
  .refine(({ message, messages }) => !message !== !messages, "Give either `message` or `messages`");

async function assertOwn(visit: Visit, position: MessagePosition | undefined): Promise<MessagePosition> {
  if (!position) throw new Problem("not_found");
  assertExposed(visit, await rootWorkflowOf(visit, position.runId));
  return position;
}

export const sendChat = endpoint({
  id: "sendChat",
  summary: "Send a message from the AI SDK's useChat",
  path: "/chat/{workflow}",
  body: chatSchema,
  takesFiles: true,
  responses: { 200: ["A UI message stream", "text/event-stream"] },
  async handle(visit, { path, body }) {
    const workflow = exposedWorkflow(visit, path.workflow);
    const {
      id,
      message,
      messages: whole,
      previousIds,
      responses = [],
      toolOutputs = [],
      trigger,
      messageId,
      redoId,
      ...fields
    } = body;
    const messages = whole ?? (message ? [message] : []);
    const last = messages.at(-1);
    const named = messages.find((each) => each.id === messageId) ?? last;
    const others = messages.filter((each) => each !== named);
    const late = [...others.flatMap(responsesIn), ...responses];
    const lateOutputs = [...others.flatMap(outputsIn), ...toolOutputs];

    if (trigger === "submit-message" && named?.role === "assistant") {
      const position = await assertOwn(visit, parseMessageId(named.id));
      const own = responsesIn(named);
      await decideResponses(visit, position.runId, own);
      const ownIds = new Set(own.map((response) => response.id));
      await decideLateResponses(
        visit,
        late.filter((response) => !ownIds.has(response.id)),
      );
      await completeLateOutputs(visit, lateOutputs);
      await completeOutputs(visit, outputsIn(named));
      return messageStream(visit, position, named.parts);
    }

    if (last?.role !== "user") throw new Problem("invalid_request", "The last message must be the user's.");
    await decideLateResponses(visit, late);
    await completeLateOutputs(visit, lateOutputs);
    const earlier = messages.slice(0, -1);
    const position = await send(visit, {
      workflow,
      chatId: id,
      said: saidIn(last),
      earlier,
      previousIds: whole ? earlier.map((each) => each.id) : previousIds,
      isRegenerated: trigger === "regenerate-message",
      namedId: messageId,
      redoId,
      fields,
    });
    return messageStream(visit, position);
  },
});

export const loadChat = endpoint({
  id: "loadChat",
  summary: "Read the newest turns of one of your chats, with its open approvals",
  path: "/chat/{workflow}/{id}",
  query: z.strictObject({
    ...chatPageQuery,
    limit: z.coerce.number().int().min(0).max(200).default(50).describe("How many turns."),
    title: z.enum(["true", "false"]).default("false").describe("Whether to give the chat's title too."),
  }),
  responses: {
    200: [
      "A page. A chat that does not exist has no messages",
      chatPageSchema.extend({ title: z.string().optional().describe("The start of the user's first message.") }),
    ],
  },
  async handle(visit, { path, query }) {
    exposedWorkflow(visit, path.workflow);
    const turns = await turnsOf(visit, path.id);
    const title = query.title === "true" ? await titleOf(visit, turns) : undefined;
    return json({ ...(await pageOf(visit, turns, query)), title });
  },
});

export const chatChanges = endpoint({
  id: "getChatChanges",
  summary: "Read what has changed in a chat that a page has loaded",
  path: "/chat/{workflow}/{id}/changes",
  query: z.strictObject({
    last: nameSchema().describe("The id of the page's last assistant message."),
    open: z
      .string()
      .max(8_000)
      .default("")
      .describe("The ids of assistant messages that may change, with commas between."),
    since: nameSchema().optional().describe("The `last` of the page's previous request."),
    turns: z.coerce
      .number()
      .int()
      .min(0)
      .optional()
      .describe("How many turns the page has after `since`, or in all without it. If it lacks one, the answer is 409."),
  }),
  responses: {
    200: [
      "The `open` messages as they stand, and those after `last`",
      z.object({ updated: shownMessages, added: shownMessages }),
    ],
  },
  async handle(visit, { path, query }) {
    exposedWorkflow(visit, path.workflow);
    return json(await changesOf(visit, await turnsOf(visit, path.id), { ...query, open: query.open.split(",") }));
  },
});

async function lastPositionIn(visit: Visit, chatId: string): Promise<MessagePosition | undefined> {
  const { runId } = (await turnsOf(visit, chatId).catch(unlessUnsupported))?.at(-1) ?? {};
  const exchanges = runId === undefined ? undefined : await exchangesOf(visit, runId).catch(unlessGone);
  return runId === undefined || !exchanges ? undefined : { runId, answers: exchanges.length };
}

export const resumeChat = endpoint({
  id: "resumeChat",
  summary: "Replay a chat's last assistant message, or the one with this id, as it now stands",
  path: "/chat/{workflow}/{id}/stream",
  responses: { 200: ["A UI message stream", "text/event-stream"], 204: ["The caller has no turn in this chat"] },
  async handle(visit, { path }) {
    exposedWorkflow(visit, path.workflow);
    const named = parseMessageId(path.id);
    // A chat's own id may look like a message's.
    const position = (await lastPositionIn(visit, path.id)) ?? (named && (await assertOwn(visit, named)));
    return position ? messageStream(visit, position) : new Response(null, { status: 204 });
  },
});
