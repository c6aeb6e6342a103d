// Loopback stand-ins for three providers' APIs. Each refuses what its maker's docs say that it refuses.

import { createHash } from "node:crypto";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createMistral } from "@ai-sdk/mistral";
import { createOpenAI } from "@ai-sdk/openai";
import { onTestFinished } from "vitest";
import { chatReply, type ProviderHandler, startProviderServer } from "../support/provider-server.ts";

/** An answer, a tool to call, or a status to fail with. */
export type Say = string | { call: string } | number;

const refusal = (message: string, status = 400) => ({
  status,
  body: { type: "error", error: { type: "invalid_request_error", message } },
});

async function serve(handler: ProviderHandler) {
  const statuses: number[] = [];
  const server = await startProviderServer(async (request, index) => {
    const response = await handler(request, index);
    statuses.push(response.status ?? 200);
    return response;
  });
  onTestFinished(server.stop);
  return { baseURL: server.baseURL, statuses, bodies: () => server.requests.map(({ body }) => body) };
}

/** Signs each thinking block over the system text, the tools and all earlier blocks, and checks those that come back. */
export async function claude(script: Say[]) {
  const signatureOver = ({ system, tools }: any, blocks: unknown[]) =>
    createHash("sha256")
      .update(JSON.stringify([system, tools, blocks]))
      .digest("hex");
  const server = await serve(({ body }, index) => {
    const blocks = body.messages.flatMap(({ role, content }: any) => content.map((block: any) => ({ role, ...block })));
    const isForeign = (block: any, at: number) =>
      block.type === "thinking" && block.signature !== signatureOver(body, blocks.slice(0, at));
    if (blocks.some(isForeign)) return refusal("The block is bound to a different conversation");
    const say = script[index]!;
    if (typeof say === "number") return refusal("No.", say);
    const content = [
      { type: "thinking", thinking: index % 2 ? "" : "Let me see.", signature: signatureOver(body, blocks) },
      typeof say === "string"
        ? { type: "text", text: say }
        : { type: "tool_use", id: `toolu_${index}`, name: say.call, input: { n: index } },
    ];
    const usage = { input_tokens: 9, output_tokens: 9 };
    const stop_reason = typeof say === "string" ? "end_turn" : "tool_use";
    return { body: { type: "message", id: "msg", role: "assistant", content, stop_reason, usage } };
  });
  return { ...server, model: createAnthropic({ baseURL: server.baseURL, apiKey: "test" })("claude-sonnet-4-5") };
}

export const thinkingIn = (body: any) =>
  body.messages.flatMap(({ content }: any) => content.filter(({ type }: any) => type === "thinking"));

/** The Responses API of one account, which can't resolve another's items. */
export async function openai(account: string, script: Say[]) {
  const server = await serve(({ body }, index) => {
    const lost = body.input.find(({ id }: any) => id && !id.includes(account));
    if (lost) return refusal(`Item with id '${lost.id}' not found.`, 404);
    const say = script[index]!;
    if (typeof say === "number") return refusal("No.", say);
    const id = `${account}_${index}`;
    const output = [
      { type: "reasoning", id: `rs_${id}`, summary: [{ type: "summary_text", text: `Thoughts of ${account}.` }] },
      {
        type: "message",
        id: `msg_${id}`,
        role: "assistant",
        content: [{ type: "output_text", text: typeof say === "string" ? say : "One moment.", annotations: [] }],
      },
      ...(typeof say === "string"
        ? []
        : [{ type: "function_call", id: `fc_${id}`, call_id: `call_${id}`, name: say.call, arguments: "{}" }]),
    ];
    return { body: { id, created_at: 1, model: "gpt-5", output, usage: { input_tokens: 9, output_tokens: 9 } } };
  });
  return { ...server, model: createOpenAI({ baseURL: server.baseURL, apiKey: account }).responses("gpt-5") };
}

export async function mistral(answer: string) {
  const server = await serve(({ body }) => {
    const calls = body.messages.flatMap(({ tool_calls = [] }: any) => tool_calls.map(({ id }: any) => id));
    const results = body.messages.flatMap(({ tool_call_id }: any) => tool_call_id ?? []);
    if (!calls.every((id: string) => /^[a-zA-Z0-9]{9}$/.test(id)))
      return refusal("Tool call id must have a length of 9");
    if (calls.join() !== results.join()) return refusal("Not the same number of function calls and responses");
    const { body: completion } = chatReply({ content: answer }, "stop", {
      prompt_tokens: 9,
      completion_tokens: 9,
      total_tokens: 18,
    });
    return { body: { ...(completion as object), object: "chat.completion" } };
  });
  return { ...server, model: createMistral({ baseURL: server.baseURL, apiKey: "test" })("mistral-large-latest") };
}
