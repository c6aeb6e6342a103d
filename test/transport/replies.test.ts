import { describe, expect, test } from "vitest";
import { MAX_CALLS_PER_REPLY, MAX_NESTING, MAX_PAYLOAD_BYTES } from "../../base/limits.ts";
import { reply, scriptedModel } from "../../integrations/testing/scripted-model.ts";
import { boundInputTokens, estimateInputTokens } from "../../transport/token-estimate.ts";
import { chatReply, eventStream } from "../support/provider-server.ts";
import { call, providers, TOOLS } from "./call.ts";

const streamed = { onText() {} };
const toolCall = (id: string, args = "{}") => ({
  id,
  index: 0,
  type: "function",
  function: { name: "refund", arguments: args },
});
const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] });
const message = (content: object[], stop_reason: string | null) => ({
  type: "message",
  id: "m",
  content,
  stop_reason,
  usage: { input_tokens: 5, output_tokens: 3 },
});
const toolUse = { type: "tool_use", id: "t", name: "refund", input: {} };

describe("what is not a whole reply", () => {
  test.each([
    ["max_tokens", "reply_cut_off"],
    ["refusal", "model_refused"],
    ["pause_turn", "reply_interrupted"],
    ["schema_enforcement_failed", "reply_malformed"],
  ])("Anthropic's %s is %s, with its usage and without its calls", async (stop, code) => {
    const { anthropic } = await providers({ body: message([toolUse], stop) });
    expect(await call(anthropic, { tools: TOOLS })).toEqual({
      ok: false,
      failure: { code, message: expect.any(String) },
      usage: { inputTokens: 5, outputTokens: 3, estimated: false },
    });
  });

  test.each(["openai", "compatible"])("a refusal under finish stop is seen through %s", async (name) => {
    const models = await providers(
      chatReply({ content: null, refusal: "No." }),
      eventStream([chunk({ refusal: "No." }, "stop")]),
    );
    expect((await call(models[name])).failure.code).toBe("model_refused");
    expect((await call(models[name], {}, streamed)).failure.code).toBe("model_refused");
  });

  const halfCall = [chunk({ tool_calls: [toolCall("t", '{"cents":10')] })];
  const anthropicStart = [
    { type: "message_start", message: message([], null) },
    { type: "content_block_start", index: 0, content_block: toolUse },
    { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json: '{"cents":10' } },
  ];
  test.each([
    ["openai", "ends early", halfCall, undefined],
    ["openai", "is dropped", halfCall, "drop"],
    ["compatible", "ends early", halfCall, undefined],
    ["anthropic", "ends early", anthropicStart, undefined],
    [
      "anthropic",
      "turns to an error",
      [...anthropicStart, { type: "error", error: { type: "overloaded_error", message: "" } }],
      undefined,
    ],
    ["google", "ends early", [{ candidates: [{ content: { parts: [{ text: "Half" }] } }] }], undefined],
  ])("a stream from %s that %s is interrupted", async (name, _, events, ending) => {
    const models = await providers(eventStream(events, ending as never));
    const outcome = await call(models[name], { tools: TOOLS }, streamed);
    expect(outcome).toMatchObject({ failure: { code: "reply_interrupted" }, usage: { estimated: true } });
    expect(outcome.usage.outputTokens).toBeGreaterThan(0);
  });

  test("without a finish reason, a reply is whole unless it used every token it had", async () => {
    const closing = { choices: [], usage: { prompt_tokens: 4, completion_tokens: 7 } };
    const { compatible } = await providers(
      chatReply({ content: "Hi" }, ""),
      eventStream([chunk({ content: "Hi" }), closing, "[DONE]"]),
    );
    expect((await call(compatible)).ok).toBe(true);
    expect((await call(compatible, {}, streamed)).ok).toBe(true);
    expect((await call(compatible, { maxOutputTokens: 7 }, streamed)).failure.code).toBe("reply_cut_off");
  });

  test("a tool choice is sent, and checked", async () => {
    const { openai, server } = await providers(
      chatReply({ content: "No need" }),
      chatReply({ tool_calls: [toolCall("t")] }),
    );
    expect((await call(openai, { tools: TOOLS, toolChoice: "required" })).failure.code).toBe("tool_choice_ignored");
    expect((await call(openai, { tools: TOOLS, toolChoice: { tool: "lookup" } })).failure.code).toBe(
      "tool_choice_ignored",
    );
    expect((await call(openai, { tools: TOOLS, toolChoice: { tool: "refund" } })).ok).toBe(true);
    expect(server.requests[0].body.tool_choice).toBe("required");
  });

  test.each([
    ["calls", MAX_CALLS_PER_REPLY, (n) => reply.calls(...Array(n).fill(["refund", {}]))],
    ["nesting", MAX_NESTING, (n) => reply.call("refund", "[".repeat(n) + "]".repeat(n))],
    ["size", MAX_PAYLOAD_BYTES, (n) => "x".repeat(n - '{"content":[{"type":"text","text":""}]}'.length)],
  ])("the limit on %s is exact", async (_, limit, step) => {
    expect((await call(scriptedModel([step(limit)]))).ok).toBe(true);
    expect((await call(scriptedModel([step(limit + 1)]))).failure.code).toBe("reply_malformed");
  });
});

test("empty, repeated and already used call ids are replaced", async () => {
  const { compatible } = await providers(chatReply({ tool_calls: ["", "a", "a", "old"].map((id) => toolCall(id)) }));
  const earlier = {
    role: "assistant",
    content: [{ type: "tool-call", toolCallId: "old", toolName: "refund", input: {} }],
  };
  const ids = (await call(compatible, { messages: [earlier] })).reply.content.map((part) => part.toolCallId);
  expect(ids[1]).toBe("a");
  expect(new Set([...ids, "", "old"]).size).toBe(6);
});

test("a tool's optional arguments stay optional on the Responses API", async () => {
  const { responses, server } = await providers({ status: 503 });
  await call(responses, { tools: TOOLS });
  expect(server.requests[0].body.tools).toMatchObject([{ strict: false }, { strict: false }]);
});

test("a streamed thinking block goes back with its signature", async () => {
  const { anthropic, server } = await providers(
    eventStream([
      { type: "message_start", message: message([], null) },
      { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "thinking_delta", thinking: "Hmm" } },
      { type: "content_block_delta", index: 0, delta: { type: "signature_delta", signature: "signed" } },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 3 } },
      { type: "message_stop" },
    ]),
  );
  const { content } = (await call(anthropic, {}, streamed)).reply;
  await call(
    anthropic,
    {
      messages: [
        { role: "assistant", content },
        { role: "user", content: "Go on" },
      ],
    },
    streamed,
  );
  expect(server.requests[1].body.messages[0].content).toEqual([
    { type: "thinking", thinking: "Hmm", signature: "signed" },
  ]);
});

test.each([
  [null, { outputTokens: 2, estimated: true }],
  [
    { prompt_tokens: 0, completion_tokens: 0 },
    { outputTokens: 2, estimated: true },
  ],
  [
    { prompt_tokens: 10, completion_tokens: 5, total_tokens: 40 },
    { inputTokens: 10, outputTokens: 30, estimated: false },
  ],
])("usage %j is read as %j", async (usage, expected) => {
  const { compatible } = await providers(chatReply({ content: "12345678" }, "stop", usage));
  const outcome = await call(compatible);
  expect(outcome.usage).toMatchObject(expected);
  expect(outcome.usage.inputTokens).toBeGreaterThan(0);
});

describe("files", () => {
  const png = Buffer.from("89504e470d0a1a0a0000000d", "hex");
  const base64 = png.toString("base64");
  const user = (...content) => ({ messages: [{ role: "user", content }] });

  test("an image reaches the provider in any form, and a URL is passed on unfetched", async () => {
    const { openai, server } = await providers(chatReply({ content: "A dot" }));
    const dataUrl = `data:image/png;base64,${base64}`;
    const link = `${server.baseURL}/dot.png`;
    const forms = [png, Uint8Array.from(png).buffer, base64, dataUrl, new URL(dataUrl), link];
    await call(openai, user(...forms.map((image) => ({ type: "image", image }))));
    expect(server.requests).toHaveLength(1);
    expect(server.requests[0].body.messages[0].content.map((part) => part.image_url.url)).toEqual([
      ...Array(5).fill(dataUrl),
      link,
    ]);
  });

  test("spec v4 gets tagged file data, and its files come back as JSON", async () => {
    let prompt;
    const doGenerate = async (options) => {
      prompt = options.prompt;
      return {
        content: [{ type: "file", mediaType: "image/png", data: { type: "data", data: png } }],
        finishReason: { unified: "stop" },
      };
    };
    const request = user(
      { type: "file", mediaType: "text/plain", data: "data:text/csv,a%2Cb" },
      { type: "image", image: "https://example.test/a" },
    );
    const outcome = await call({ specificationVersion: "v4", doGenerate }, request);
    expect(prompt[0].content).toMatchObject([
      { mediaType: "text/csv", data: { type: "data", data: Buffer.from("a,b") } },
      { mediaType: "image", data: { type: "url", url: new URL("https://example.test/a") } },
    ]);
    expect(outcome.reply.content).toEqual([{ type: "file", mediaType: "image/png", data: base64 }]);
  });
});

test("the bound on input covers a token for every byte, and the estimate is lower", () => {
  const request = { messages: [{ role: "user" as const, content: "𓀀".repeat(1_000) }] };
  expect(boundInputTokens(request)).toBeGreaterThan(4_000);
  expect(estimateInputTokens(request)).toBeLessThan(1_100);
  expect(boundInputTokens({ ...request, tools: TOOLS })).toBeGreaterThan(
    boundInputTokens(request) + JSON.stringify(TOOLS).length,
  );
});
