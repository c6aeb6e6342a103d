import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { RunView } from "../../../run/result.ts";
import { LARGEST_PAGE } from "../../../runtime/api/scanning.ts";
import { asidesFor } from "../asides.ts";
import type { Visit } from "../endpoint.ts";
import { eventStream, frame } from "../event-stream.ts";
import { isExposed } from "../exposure.ts";
import { problemOf } from "../problems.ts";
import { type Chunk, type MessagePart, partsOf } from "./chunk.ts";
import { ClientCalls } from "./client-calls.ts";
import { readDescendants } from "./descendants.ts";
import { type Answered, afterAnswers, withAnswers } from "./exchanges.ts";
import { type MessagePosition, messageIdOf } from "./ids.ts";
import type { UiPart } from "./input.ts";
import { MessageWriter } from "./message.ts";
import { asDropped, type WriteStatus } from "./writes.ts";

const CUT_SHORT = "The stream reached its time limit. The run goes on, so resume the stream for its answer.";

export interface AssistantMessage {
  id: string;
  role: "assistant";
  metadata: { runId: string };
  parts: MessagePart[];
}

async function ownRequests({ client, login }: Visit, run: RunView): Promise<ApprovalRequest[]> {
  if (run.status !== "waiting" || run.on !== "approval") return [];
  const open = await client.approvals.list({ runId: run.runId, limit: LARGEST_PAGE });
  return open.filter(({ by, requester }) => by === "requester" && requester === login.actor);
}

async function droppedWrites(visit: Visit, runId: string): Promise<WriteStatus[]> {
  const writes = await visit.client.threads.droppedWrites(runId);
  return writes.filter(({ workflow }) => isExposed(visit, workflow)).map(asDropped);
}

/** A message that ended with a question stays that question. It has been answered, so the wait is over. */
function asAsking(run: RunView, { question, at }: Answered): RunView {
  const { runId, workflow, usage, receipts, denials, unknownWrites } = run;
  const facts = { runId, workflow, usage, receipts, denials, unknownWrites, messages: [] };
  return { ...facts, status: "waiting", on: "clarification", ...question, expiresAt: at };
}

/** Returns whether it came to the message's end. Unless it `waits`, that may be a run that is still at work. */
async function* writeMessage(
  visit: Visit,
  { runId, answers }: MessagePosition,
  writer: MessageWriter,
  { waits, signal }: { waits: boolean; signal: AbortSignal },
): AsyncGenerator<Chunk, boolean> {
  const { client, detail } = visit;
  const include = [...asidesFor(detail), "question", "pending", "current"] as const;
  const clientCalls = new ClientCalls(visit, runId);
  const children = new Set<string>();
  let replacesTurns = false;
  // Read at the end, when a write that was under way has had the longest to finish.
  const dropped = async (): Promise<WriteStatus[]> => (replacesTurns ? droppedWrites(visit, runId) : []);
  const items = withAnswers(visit, runId, clientCalls.markIn(client.stream(runId, { include, signal })));
  for await (const item of afterAnswers(answers, items)) {
    if (item.type === "answered") {
      const run = asAsking(await client.get(runId), item);
      const ended = [...children].filter((child) => !item.liveChildren.includes(child));
      yield* writer.finish({ run, dropped: await dropped(), below: await readDescendants(visit, ended, clientCalls) });
      return true;
    }
    if (item.type === "event" && item.event.supersedes !== undefined) replacesTurns = answers === 0;
    if (item.type === "event" && item.event.call?.child) children.add(item.event.call.child.runId);
    yield* writer.take(item);
    const now = item.type === "current" && !waits ? await client.get(runId) : undefined;
    // A run that has just stopped has more to tell, and its stream is about to.
    const run = item.type === "result" ? item.result : now?.status === "running" && now;
    if (!run) continue;
    const requests = await ownRequests(visit, run);
    const below = await readDescendants(visit, [...children], clientCalls);
    yield* writer.finish({ run, dropped: await dropped(), requests, below });
    return true;
  }
  return false;
}

async function* messageChunks(
  visit: Visit,
  position: MessagePosition,
  held: UiPart[],
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  const writer = new MessageWriter(visit, held);
  let errorText = CUT_SHORT;
  yield { type: "start", messageId: messageIdOf(position), messageMetadata: { runId: position.runId } };
  try {
    if (yield* writeMessage(visit, position, writer, { waits: true, signal })) return;
  } catch (error) {
    errorText = problemOf(error, visit.settings.onError).message;
  }
  // useChat never reconnects by itself, and would take a stream that just ends for a whole message.
  yield* writer.breakOff(errorText);
}

/** The run as a UI message stream, until it ends or waits. `held` are the parts that the client already has. */
export function messageStream(visit: Visit, position: MessagePosition, held: UiPart[] = []): Response {
  async function* frames(signal: AbortSignal): AsyncGenerator<string, void> {
    for await (const chunk of messageChunks(visit, position, held, signal)) yield frame({ data: chunk });
    yield "data: [DONE]\n\n";
  }
  return eventStream(visit, frames, { "x-vercel-ai-ui-message-stream": "v1" });
}

/** The message that `messageStream` would have a client build now. It doesn't wait for a run that is at work. */
export async function assistantMessageOf(visit: Visit, position: MessagePosition): Promise<AssistantMessage> {
  const { signal } = visit;
  const chunks: Chunk[] = [];
  for await (const chunk of writeMessage(visit, position, new MessageWriter(visit, []), { waits: false, signal }))
    chunks.push(chunk);
  signal.throwIfAborted();
  return { id: messageIdOf(position), role: "assistant", metadata: { runId: position.runId }, parts: partsOf(chunks) };
}
