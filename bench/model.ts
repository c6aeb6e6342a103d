// The AI SDK model that Pawl and every agent is given. It is a script that answers at once. It reads only the request
// and the last message, so a turn costs it the same whoever calls it and however long the conversation is.

import type { LanguageModel } from "ai";
import { answeringModel, readingModel } from "./workloads.ts";

export type Model = Extract<LanguageModel, { specificationVersion: "v3" }>;
export type Call = Parameters<Model["doGenerate"]>[0];
type Reply = Awaited<ReturnType<Model["doGenerate"]>>;
type Message = Call["prompt"][number];
export type Chunk = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Each> ? Each : never;

const CALL = "call_";

const usage: Reply["usage"] = {
  inputTokens: { total: 100, noCache: 100, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 100, text: 100, reasoning: 0 },
};

function textOf({ content }: Message): string {
  const part = typeof content === "string" ? undefined : content.at(-1);
  if (part?.type === "tool-result" && typeof (part.output as { value?: unknown }).value === "string")
    return (part.output as { value: string }).value;
  if (part?.type === "text") return part.text;
  throw new Error(`The model can't read this message: ${JSON.stringify(content)}`);
}

const resultsIn = (message: Message) =>
  message.role === "tool" ? message.content.filter((part) => part.type === "tool-result") : [];

async function nextTurn(prompt: Message[], request: string) {
  const last = prompt.at(-1)!;
  const result = resultsIn(last).at(-1);
  const pagesRead = result ? Number(result.toolCallId.slice(CALL.length)) + 1 : 0;
  const reply = await readingModel(request, pagesRead, textOf(last));
  // Once a run, so that nobody gains by sending only the end of the conversation.
  if (typeof reply === "string" && prompt.flatMap(resultsIn).length !== pagesRead)
    throw new Error("The model was not sent every earlier result.");
  return reply;
}

async function doGenerate({ prompt, tools }: Call): Promise<Reply> {
  const request = textOf(prompt.find(({ role }) => role === "user")!);
  const reply = await (tools?.length ? nextTurn(prompt, request) : answeringModel(request, textOf(prompt.at(-1)!)));
  if (typeof reply === "string") {
    const finishReason = { unified: "stop", raw: undefined } as const;
    return { content: [{ type: "text", text: reply }], finishReason, usage, warnings: [] };
  }
  const call = { toolCallId: CALL + reply.page, toolName: "lookup", input: JSON.stringify(reply) };
  const finishReason = { unified: "tool-calls", raw: undefined } as const;
  return { content: [{ type: "tool-call", ...call }], finishReason, usage, warnings: [] };
}

/** The same reply in as few chunks as the specification allows, for an agent that only streams. */
async function doStream(call: Call) {
  const { content, finishReason } = await doGenerate(call);
  const part = content[0]!;
  const chunks: Chunk[] =
    part.type === "text"
      ? [
          { type: "text-start", id: "0" },
          { type: "text-delta", id: "0", delta: part.text },
          { type: "text-end", id: "0" },
        ]
      : [part as Chunk];
  const stream = new ReadableStream<Chunk>({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
      controller.enqueue({ type: "finish", finishReason, usage });
      controller.close();
    },
  });
  return { stream };
}

export const model: Model = {
  specificationVersion: "v3",
  provider: "bench",
  modelId: "instant",
  supportedUrls: {},
  doGenerate,
  doStream,
};
