import { z } from "zod";
import { MAX_CALLS_PER_REPLY } from "../../../base/limits.ts";
import { nameSchema } from "../../../runtime/api/access.ts";
import type { Workflow } from "../../../workflow/definition.ts";
import { endpoint, type Visit } from "../endpoint.ts";
import { exposedWorkflow } from "../exposure.ts";
import { assertInput } from "../input.ts";
import { Problem } from "../problems.ts";
import { answersIn, correlationOf, type MessagePosition, parseApprovalId, parseMessageId } from "./ids.ts";
import { inputFrom, type UiMessage, uiMessage, wordsIn } from "./input.ts";
import { assertOwn, eventsOf, newestRun, replacedRun } from "./lookup.ts";
import { messageStream } from "./stream.ts";

// Not strict: hosts add fields of their own to what useChat sends.
const chatSchema = z.object({
  id: nameSchema(),
  messages: z.array(uiMessage).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
  messageId: nameSchema().optional(),
});

type Chat = z.infer<typeof chatSchema>;

/** A response is a decision on a stored request, by the caller, and nothing more. The run's stream tells the rest. */
async function decideResponses({ client }: Visit, { runId }: MessagePosition, { parts }: UiMessage): Promise<void> {
  const responses = parts.flatMap(({ state, approval }) =>
    state === "approval-responded" && approval ? [{ ...approval, ...parseApprovalId(approval.id) }] : [],
  );
  if (responses.length > MAX_CALLS_PER_REPLY || responses.some(({ approved }) => approved === undefined))
    throw new Problem("invalid_request", "Give one response for each request, with `approved`.");
  if (responses.some((response) => response.runId !== runId)) throw new Problem("not_found");
  for (const { requestId, digest, approved, reason } of responses) {
    const decision = approved ? "approve" : "reject";
    const outcome = await client.approvals.decide(requestId, { digest, decision, note: reason });
    if (outcome === "forbidden" || outcome === "not_found") throw new Problem(outcome);
  }
}

/** If the message before was a run's question, this one answers it. */
async function answerQuestion(
  visit: Visit,
  workflow: Workflow,
  { messages }: Chat,
): Promise<MessagePosition | undefined> {
  const asked = parseMessageId(messages.at(-2)?.id);
  if (!asked) return undefined;
  const next = { runId: asked.runId, answers: asked.answers + 1 };
  const events = await eventsOf(visit, workflow, asked.runId);
  if (answersIn(events) === next.answers) return next;
  if (events.at(-1)?.to !== "awaitingClarification") return undefined;
  const answer = messages.slice(-1).map(wordsIn).join("");
  const outcome = await visit.client.answer(asked.runId, answer, { questionNumber: next.answers });
  return outcome === "recorded" ? next : undefined;
}

async function startTurn(visit: Visit, workflow: Workflow, chat: Chat, isRedone: boolean): Promise<MessagePosition> {
  const input = inputFrom(chat.messages);
  await assertInput(workflow, input);
  const message = { id: chat.messages.at(-1)?.id ?? "", input };
  const correlationId = correlationOf(chat.id, message);
  const asked = parseMessageId(chat.messages.at(-2)?.id);
  const replaced = isRedone
    ? await replacedRun(visit, workflow, correlationOf(chat.id, { id: message.id }), asked)
    : undefined;
  const isRegenerated = chat.trigger === "regenerate-message";
  // A message that is sent twice is answered once.
  if (!isRegenerated && replaced?.correlationId === correlationId) return { runId: replaced.runId, answers: 0 };
  const { runId } = await visit.client.start(workflow.id, input, {
    // With the run that it replaces, so that an edit back to earlier words does not get their cancelled run.
    key: isRegenerated ? undefined : `${correlationId}:${replaced?.runId ?? ""}`,
    correlationId,
    supersedes: replaced?.runId,
    stream: workflow.definition.options.stream ?? true,
  });
  return { runId, answers: 0 };
}

export const sendChat = endpoint({
  id: "sendChat",
  summary: "Send the messages of the AI SDK's useChat",
  path: "/chat/{workflow}",
  body: chatSchema,
  responses: { 200: ["A UI message stream", "text/event-stream"] },
  async handle(visit, { path, body: chat }) {
    const workflow = exposedWorkflow(visit, path.workflow);
    const message = chat.messages.find(({ id }) => id === chat.messageId) ?? chat.messages.at(-1);
    if (chat.trigger === "submit-message" && message?.role === "assistant") {
      const position = await assertOwn(visit, workflow, parseMessageId(message.id));
      await decideResponses(visit, position, message);
      return messageStream(visit, position, message.parts);
    }
    if (chat.messages.at(-1)?.role !== "user")
      throw new Problem("invalid_request", "The last message must be the user's.");
    const isRedone = chat.trigger === "regenerate-message" || chat.messageId !== undefined;
    const answered = isRedone ? undefined : await answerQuestion(visit, workflow, chat);
    return messageStream(visit, answered ?? (await startTurn(visit, workflow, chat, isRedone)));
  },
});

export const resumeChat = endpoint({
  id: "resumeChat",
  summary: "Replay a chat's latest assistant message, or the one with this id, as it now stands",
  path: "/chat/{workflow}/{id}/stream",
  responses: { 200: ["A UI message stream", "text/event-stream"], 204: ["The caller has no recent run in this chat"] },
  async handle(visit, { path }) {
    const workflow = exposedWorkflow(visit, path.workflow);
    const named = parseMessageId(path.id);
    const position = await (named
      ? assertOwn(visit, workflow, named)
      : newestRun(visit, workflow, correlationOf(path.id)));
    return position ? messageStream(visit, position) : new Response(null, { status: 204 });
  },
});
