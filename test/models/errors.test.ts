import { manualClock } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { eventStream } from "../support/provider-server.ts";
import { call } from "../transport/call.ts";
import { refusing, serving } from "./setup.ts";

const STREAMED = { onText() {} };

/** The failure of a call, which must be the same whether it streams or not. */
async function failureOf(name: string, response) {
  const models = await serving(() => response);
  const { failure } = await call(models[name], {}, { clock: manualClock(1.9e12) });
  expect((await call(models[name], {}, { clock: manualClock(1.9e12), ...STREAMED })).failure).toEqual(failure);
  return failure;
}

const gemini = (quotaId: string) => ({
  status: 429,
  body: {
    error: {
      code: 429,
      message: "You exceeded your current quota, please check your plan and billing details.",
      status: "RESOURCE_EXHAUSTED",
      details: [
        { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId }] },
        { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "26s" },
      ],
    },
  },
});
const perMinute = gemini("GenerateRequestsPerMinutePerProjectPerModel-FreeTier");
const limited = (headers: object) => ({ ...refusing("Slow down.", 429), headers });
const relayed = (metadata: object) => ({ status: 429, body: { error: { message: "Provider error", metadata } } });

test.each([
  ["google", perMinute, 26_000],
  ["compatible", { ...perMinute, body: [perMinute.body] }, 26_000],
  ["compatible", relayed({ raw: JSON.stringify(perMinute.body) }), 26_000],
  ["compatible", relayed({ headers: { "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1900000005000" } }), 5_000],
  ["gateway", limited({ "retry-after": "26" }), 26_000],
  ["chat", limited({ "x-ms-retry-after-ms": "1500" }), 1_500],
  ["chat", limited({ "x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m2s" }), 62_000],
  ["chat", limited({ "x-ratelimit-remaining-requests": "7", "x-ratelimit-reset-requests": "6m0s" }), undefined],
  ["chat", refusing("Rate limit reached. Please try again in 820ms.", 429), 820],
  ["groq", refusing("Rate limit reached. Please try again in 1m26.4s. Need more?", 429), 86_400],
  ["chat", refusing("Exceeded token rate limit. Please retry after 20 seconds.", 429), 20_000],
  ["bedrock", { status: 429, body: { message: "Too many tokens, please wait before trying again." } }, undefined],
])("a rate limit through %s states its wait (%#)", async (name, response, waitMs) => {
  const { code, retryAfterMs } = await failureOf(name, response);
  expect([code, retryAfterMs]).toEqual(["rate_limited", waitMs]);
});

test.each([
  ["google", gemini("GenerateRequestsPerDayPerProjectPerModel-FreeTier")],
  ["groq", refusing("Rate limit reached on tokens per day (TPD): Limit 100000. Try again in 7m.", 429)],
  ["compatible", refusing("Rate limit exceeded: free-models-per-day.", 429)],
  ["bedrock", { status: 429, body: { message: "Too many tokens per day, please wait before trying again." } }],
])("a daily limit through %s is a spent quota", async (name, response) => {
  expect((await failureOf(name, response)).code).toBe("quota_exhausted");
});

test.each([
  ["responses", "Input tokens exceed the configured limit of 272000 tokens."],
  ["responses", "Your input exceeds the context window of this model."],
  ["anthropic", "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000"],
  ["google", "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576)."],
  ["google", "Unable to submit request because the input token count is 40000 but model only supports up to 32767."],
  ["bedrock", "Input is too long for requested model."],
  ["bedrock", "Too many input tokens. Max input tokens: 8192, request input token count: 9000"],
  ["mistral", "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"],
  ["groq", "Please reduce the length of the messages or completion."],
  ["gateway", "Input tokens exceed the configured limit of 272000 tokens."],
  ["compatible", "This model's maximum prompt length is 131072 but the request contains 200000 tokens."],
  ["compatible", "The decoder prompt (length 5000) is longer than the maximum model length of 4096."],
  ["compatible", "the request exceeds the available context size, try increasing it"],
  ["compatible", "prompt too long; exceeded max context length by 12 tokens"],
  ["compatible", "The number of tokens to keep from the initial prompt is greater than the context length"],
  [
    "compatible",
    "Trying to keep the first 5000 tokens when context the overflows. Loaded with context length of only 4096",
  ],
  ["compatible", "Input validation error: `inputs` must have less than 4096 tokens. Given: 5000"],
  ["compatible", "The input (9000 tokens) is longer than the model's context length (8192 tokens)."],
])("%s's %j is a request that is too large", async (name, message) => {
  expect((await failureOf(name, refusing(message))).code).toBe("request_too_large");
});

test.each([
  "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.",
  "Invalid 'tools': array too long. Expected an array with maximum length 128.",
  "Invalid 'input[1].call_id': string too long. Expected a string with maximum length 64.",
])("%j is not", async (message) => {
  expect((await failureOf("chat", refusing(message))).code).toBe("provider_rejected");
});

describe("a complete reply that its package can't read is malformed", () => {
  const usage = { prompt_tokens: 5, completion_tokens: 6 };
  test.each([
    ["chat", { choices: [{ message: { content: 7 } }], usage }],
    ["mistral", { choices: "none", usage }],
    ["groq", { choices: [{ message: { tool_calls: [{}] } }], usage }],
    ["responses", { output: [{ type: "message", content: 7 }], usage: { input_tokens: 5, output_tokens: 6 } }],
    ["anthropic", { type: "message", content: [{ type: "text" }], usage: { input_tokens: 5, output_tokens: 6 } }],
    [
      "google",
      { candidates: [{ content: { parts: 7 } }], usageMetadata: { promptTokenCount: 5, candidatesTokenCount: 6 } },
    ],
    ["bedrock", { output: { message: 7 }, usage: { inputTokens: 5, outputTokens: 6 } }],
  ])("on %s, and costs what it reports", async (name, body) => {
    const models = await serving(() => ({ body }));
    expect(await call(models[name])).toMatchObject({
      failure: { code: "reply_malformed" },
      usage: { inputTokens: 5, outputTokens: 6 },
    });
  });

  const names = ["chat", "compatible", "mistral", "groq", "responses", "anthropic", "bedrock", "gateway"];
  test.each(names)("on %s, where it is hollow or is not JSON", async (name) => {
    for (const body of [
      { id: "x", object: "chat.completion", choices: [], usage: { ...usage, total_tokens: 11 } },
      '{"id":"x",',
    ]) {
      const models = await serving(() => ({ body }));
      expect.soft((await call(models[name])).failure, JSON.stringify(body)).toMatchObject({ code: "reply_malformed" });
    }
  });

  test.each([
    ["chat", eventStream([{ choices: [{ index: 0, delta: { content: 7 } }] }, "[DONE]"])],
    ["compatible", eventStream([{ choices: [{ index: 0, delta: { content: 7 } }] }, "[DONE]"])],
    ["anthropic", eventStream([{ type: "content_block_delta", index: 0, delta: 7 }])],
    ["google", eventStream([{ candidates: 7 }])],
    ["chat", { body: { choices: [{ message: { content: "Not a stream." } }] } }],
  ])("in a stream on %s (%#)", async (name, response) => {
    const models = await serving(() => response);
    expect((await call(models[name], {}, STREAMED)).failure.code).toBe("reply_malformed");
  });

  test("but options that a package refuses are the caller's mistake", async () => {
    const { chat } = await serving(() => ({}));
    expect((await call(chat, { providerOptions: { openai: { store: 7 } } })).failure.code).toBe("provider_rejected");
  });
});
