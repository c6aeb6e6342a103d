import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { onTestFinished } from "vitest";
import { manualClock } from "../../integrations/testing/manual-clock.ts";
import { callModel } from "../../transport/transport.ts";
import { startProviderServer } from "../support/provider-server.ts";

export const FREE = { inputTokens: 0, outputTokens: 0, estimated: false };
export const TOOLS = ["refund", "lookup"].map((name) => ({ name, inputSchema: { type: "object", properties: {} } }));

export function call(model, request = {}, options = {}): Promise<any> {
  const messages = [{ role: "user" as const, content: "Hello there" }];
  return callModel(
    model,
    { messages, ...request },
    { clock: manualClock(), timeoutMs: 60_000, attempts: 1, ...options },
  );
}

/** The real provider packages, before a loopback server that gives these responses in turn and then repeats the last. */
export async function providers(...responses) {
  const server = await startProviderServer((_, index) => responses[index] ?? responses.at(-1));
  onTestFinished(() => server.stop());
  const settings = { baseURL: server.baseURL, apiKey: "test" };
  return {
    server,
    openai: createOpenAI(settings).chat("gpt-4o"),
    responses: createOpenAI(settings).responses("gpt-4o"),
    anthropic: createAnthropic(settings)("claude-sonnet-4-5"),
    google: createGoogleGenerativeAI(settings)("gemini-2.5-flash"),
    compatible: createOpenAICompatible({ ...settings, name: "local", includeUsage: true })("local"),
  };
}
