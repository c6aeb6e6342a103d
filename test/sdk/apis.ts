// Each provider's API as its package speaks it, in both versions of the AI SDK, against a loopback server.

import * as bedrock6 from "@ai-sdk/amazon-bedrock";
import * as anthropic6 from "@ai-sdk/anthropic";
import * as google6 from "@ai-sdk/google";
import * as mistral6 from "@ai-sdk/mistral";
import * as openai6 from "@ai-sdk/openai";
import * as ai6 from "ai";
import * as ai7 from "ai-7";
import * as anthropic7 from "anthropic-4";
import * as bedrock7 from "bedrock-5";
import * as google7 from "google-4";
import * as mistral7 from "mistral-4";
import * as openai7 from "openai-4";
import { onTestFinished } from "vitest";
import { startProviderServer } from "../support/provider-server.ts";

(globalThis as any).AI_SDK_LOG_WARNINGS = false;

export const SDKS: Record<"6" | "7", any> = {
  6: { ai: ai6, openai: openai6, anthropic: anthropic6, google: google6, bedrock: bedrock6, mistral: mistral6 },
  7: { ai: ai7, openai: openai7, anthropic: anthropic7, google: google7, bedrock: bedrock7, mistral: mistral7 },
};

/** An answer, or a call with its arguments as JSON text. Anything else is the response's whole body. */
export type Say = string | { call: string; args: string } | { body: unknown };

/** Bodies are built as text, so that a number in the arguments reaches the provider package as it was written. */
const withArguments = (body: object, args: string) => JSON.stringify(body).replace('"ARGUMENTS"', () => args);

function chat(say: any) {
  const call = { id: "abcDEF123", type: "function", function: { name: say.call, arguments: say.args } };
  const message = { role: "assistant", ...(say.call ? { content: "", tool_calls: [call] } : { content: say }) };
  const choice = { index: 0, message, finish_reason: say.call ? "tool_calls" : "stop" };
  const usage = { prompt_tokens: 9, completion_tokens: 9, total_tokens: 18 };
  return { id: "r", object: "chat.completion", created: 1, model: "m", choices: [choice], usage };
}

export function claudeBody(content: object[], stop_reason = "end_turn") {
  return {
    type: "message",
    id: "r",
    role: "assistant",
    content,
    stop_reason,
    usage: { input_tokens: 9, output_tokens: 9 },
  };
}

export const APIS = {
  "OpenAI Responses": {
    model: (sdk: any, options: object) => sdk.openai.createOpenAI(options).responses("gpt-5"),
    body(say: any) {
      const item = say.call
        ? { type: "function_call", id: "fc_1", call_id: "call_1", name: say.call, arguments: say.args }
        : {
            type: "message",
            id: "msg_1",
            role: "assistant",
            content: [{ type: "output_text", text: say, annotations: [] }],
          };
      const output = [{ type: "reasoning", id: "rs_1", summary: [] }, item];
      return { id: "r", created_at: 1, model: "gpt-5", output, usage: { input_tokens: 9, output_tokens: 9 } };
    },
  },
  "OpenAI Chat": { model: (sdk: any, options: object) => sdk.openai.createOpenAI(options).chat("gpt-4o"), body: chat },
  Anthropic: {
    model: (sdk: any, options: object) => sdk.anthropic.createAnthropic(options)("claude-sonnet-4-5"),
    body(say: any) {
      if (!say.call) return claudeBody([{ type: "text", text: say }]);
      const call = { type: "tool_use", id: "toolu_1", name: say.call, input: "ARGUMENTS" };
      return withArguments(
        claudeBody([{ type: "thinking", thinking: "Hm.", signature: "s" }, call], "tool_use"),
        say.args,
      );
    },
  },
  Google: {
    model: (sdk: any, options: object) => sdk.google.createGoogleGenerativeAI(options)("gemini-2.5-flash"),
    body(say: any) {
      const call = { functionCall: { id: "g1", name: say.call, args: "ARGUMENTS" }, thoughtSignature: "s" };
      const candidate = { content: { role: "model", parts: [say.call ? call : { text: say }] }, finishReason: "STOP" };
      return withArguments(
        { candidates: [candidate], usageMetadata: { promptTokenCount: 9, candidatesTokenCount: 9 } },
        say.args,
      );
    },
  },
  Bedrock: {
    model: (sdk: any, options: object) =>
      sdk.bedrock.createAmazonBedrock({ ...options, region: "eu-west-1" })("anthropic.claude-sonnet-4-5-20250929-v1:0"),
    body(say: any) {
      const block = say.call ? { toolUse: { toolUseId: "t1", name: say.call, input: "ARGUMENTS" } } : { text: say };
      const usage = { inputTokens: 9, outputTokens: 9, totalTokens: 18 };
      const stopReason = say.call ? "tool_use" : "end_turn";
      return withArguments(
        { output: { message: { role: "assistant", content: [block] } }, stopReason, usage },
        say.args,
      );
    },
  },
  Mistral: {
    model: (sdk: any, options: object) => sdk.mistral.createMistral(options)("mistral-large-latest"),
    body: chat,
  },
};

export type Api = keyof typeof APIS;
export type Version = keyof typeof SDKS;

export const EVERY_API = (["6", "7"] as const).flatMap((version) =>
  (Object.keys(APIS) as Api[]).map((api) => [api, version] as const),
);

/** The last of `script` is given again when it runs out. */
export async function provider(api: Api, version: Version, script: Say[]) {
  const server = await startProviderServer((_, index) => {
    const say = script[Math.min(index, script.length - 1)] as any;
    return { body: say.body ?? APIS[api].body(say) };
  });
  onTestFinished(server.stop);
  const model = APIS[api].model(SDKS[version], { baseURL: server.baseURL, apiKey: "test" });
  return { model, baseURL: server.baseURL, bodies: () => server.requests.map(({ body }) => body) };
}

/** The start of a PNG file, padded to a length. */
export const png = (bytes = 64) => Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.alloc(bytes - 8, 7)]);
