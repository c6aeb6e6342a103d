import { MAX_CALLS_PER_REPLY } from "../../../base/limits.ts";
import type { Visit } from "../endpoint.ts";
import { eventStream, frame } from "../event-stream.ts";
import { problemOf } from "../problems.ts";
import { isAnswer, type MessagePosition, messageIdOf } from "./ids.ts";
import type { UiPart } from "./input.ts";
import { MessageWriter } from "./message.ts";
import type { Chunk } from "./tool-parts.ts";

const CUT_SHORT = "The stream reached its time limit. The run goes on, so resume the stream for its answer.";

async function* messageChunks(
  visit: Visit,
  position: MessagePosition,
  held: UiPart[],
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  const { client, login, detail, settings } = visit;
  const { runId } = position;
  const writer = new MessageWriter(held, detail);
  let answersToSkip = position.answers;
  let errorText = CUT_SHORT;
  yield { type: "start", messageId: messageIdOf(position), messageMetadata: { runId } };
  try {
    for await (const item of client.stream(runId, { signal })) {
      if (item.type === "result") {
        const isWaiting = item.result.status === "waiting";
        const open = isWaiting ? await client.approvals.list({ runId, limit: MAX_CALLS_PER_REPLY }) : [];
        const own = open.filter(({ by, requester }) => by === "requester" && requester === login.actor);
        yield* writer.finish(item.result, own);
        return;
      }
      if (answersToSkip > 0) answersToSkip -= item.type === "event" && isAnswer(item.event) ? 1 : 0;
      else if (item.type === "event") yield* writer.follow(item.event);
      else yield* item.type === "text" ? writer.draft(item.attempt, item.text) : writer.dropDraft();
    }
  } catch (error) {
    errorText = problemOf(error, settings.onError).message;
  }
  // useChat never reconnects by itself, and would take a stream that just ends for a whole message.
  yield* writer.dropDraft();
  yield { type: "error", errorText };
}

/** The run as a UI message stream, until it ends or waits. `held` are the parts that the client already has. */
export function messageStream(visit: Visit, position: MessagePosition, held: UiPart[] = []): Response {
  async function* frames(signal: AbortSignal): AsyncGenerator<string, void> {
    for await (const chunk of messageChunks(visit, position, held, signal)) yield frame({ data: chunk });
    yield "data: [DONE]\n\n";
  }
  return eventStream(visit, frames, { "x-vercel-ai-ui-message-stream": "v1" });
}
