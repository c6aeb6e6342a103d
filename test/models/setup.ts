import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createGroq } from "@ai-sdk/groq";
import { createMistral } from "@ai-sdk/mistral";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createGateway } from "ai";
import { workflow } from "pawl";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { chatReply, eventStream, type ProviderHandler, startProviderServer } from "../support/provider-server.ts";

/** Every provider package, before one loopback server. */
export async function serving(handler: ProviderHandler) {
  const server = await startProviderServer(handler);
  onTestFinished(server.stop);
  const settings = { baseURL: server.baseURL, apiKey: "test" };
  return {
    settings,
    requests: server.requests,
    bodies: () => server.requests.map(({ body }) => body),
    chat: createOpenAI(settings).chat("gpt-4o"),
    responses: createOpenAI(settings).responses("gpt-5"),
    anthropic: createAnthropic(settings)("claude-sonnet-4-5"),
    google: createGoogleGenerativeAI(settings)("gemini-2.5-flash"),
    bedrock: createAmazonBedrock({ ...settings, region: "us-east-1" })("anthropic.claude-sonnet-4-5-20250929-v1:0"),
    mistral: createMistral(settings)("mistral-large-latest"),
    groq: createGroq(settings)("llama-3.3-70b-versatile"),
    gateway: createGateway(settings)("openai/gpt-5"),
    compatible: createOpenAICompatible({ ...settings, name: "local", includeUsage: true })("local"),
  };
}

export const asking = (options: object = {}): any =>
  workflow({ id: "ask", input: z.string(), prompt: (text) => text, ...options });

export const refusing = (message: string, status = 400) => ({ status, body: { error: { message } } });

/** Chat completions with these texts in turn. A stream gives three characters at a time. */
export const saying =
  (...texts: string[]): ProviderHandler =>
  ({ body }, index) => {
    const content = texts[index] ?? texts.at(-1)!;
    if (!body.stream) return chatReply({ content });
    const deltas = content.match(/.{1,3}/gs)!.map((piece) => ({ choices: [{ index: 0, delta: { content: piece } }] }));
    return eventStream([...deltas, { choices: [{ index: 0, delta: {}, finish_reason: "stop" }] }, "[DONE]"]);
  };

/** The Responses API. Each reply is its messages' texts, by phase. */
export const inPhases =
  (...replies: Record<string, string>[]): ProviderHandler =>
  ({ body }, index) => {
    const output = Object.entries(replies[index] ?? replies.at(-1)!).map(([phase, text]) => ({
      type: "message",
      id: `msg_${index}_${phase}`,
      role: "assistant",
      phase,
      content: [{ type: "output_text", text, annotations: [] }],
    }));
    const response = {
      id: "resp",
      created_at: 1,
      model: "gpt-5",
      output,
      usage: { input_tokens: 9, output_tokens: 9 },
    };
    if (!body.stream) return { body: response };
    const events = output.flatMap((item, output_index) => [
      { type: "response.output_item.added", output_index, item },
      { type: "response.output_text.delta", item_id: item.id, delta: item.content[0].text },
      { type: "response.output_item.done", output_index, item },
    ]);
    return eventStream([...events, { type: "response.completed", response }]);
  };
