import { expect, test } from "vitest";
import { manualClock } from "../../integrations/testing/manual-clock.ts";
import { scriptedModel } from "../../integrations/testing/scripted-model.ts";
import { testConnection } from "../../transport/test-connection.ts";
import { chatReply } from "../support/provider-server.ts";
import { call, FREE, providers } from "./call.ts";

const spendLimit = { type: "rate_limit_error", details: { error_code: "workspace_spend_limit_reached" } };

test.each([
  ["openai", 408, {}, "model_timeout"],
  ["openai", 409, {}, "provider_unavailable"],
  ["openai", 429, { code: "rate_limit_exceeded" }, "rate_limited"],
  ["openai", 500, {}, "provider_unavailable"],
  ["anthropic", 529, { type: "overloaded_error" }, "provider_unavailable"],
  ["compatible", 402, { code: 402 }, "quota_exhausted"],
  ["openai", 429, { code: "insufficient_quota" }, "quota_exhausted"],
  ["openai", 429, { code: "credit_balance_exhausted" }, "quota_exhausted"],
  ["openai", 429, { code: "project_spend_limit_exceeded" }, "quota_exhausted"],
  ["openai", 429, { code: "organization_usage_limit_exceeded" }, "quota_exhausted"],
  ["anthropic", 429, spendLimit, "quota_exhausted"],
  ["anthropic", 413, {}, "request_too_large"],
  ["anthropic", 400, { message: "prompt is too long: 9 > 8" }, "request_too_large"],
  ["openai", 400, { code: "context_length_exceeded" }, "request_too_large"],
  ["openai", 429, { code: "rate_limit_exceeded", message: "Request too large for gpt-4o" }, "request_too_large"],
  ["compatible", 400, "This model's maximum context length is 8 tokens", "request_too_large"],
  ["openai", 400, { code: "content_filter" }, "model_refused"],
  ["openai", 401, {}, "provider_unauthorized"],
  ["google", 400, { code: 400, details: [{ reason: "API_KEY_INVALID" }] }, "provider_unauthorized"],
  ["openai", 404, {}, "provider_rejected"],
  ["compatible", 200, { code: 429 }, "rate_limited"],
  ["compatible", 200, { code: 502 }, "provider_unavailable"],
])("%s's %i with %j is %s, and costs nothing", async (name, status, detail, code) => {
  const error = typeof detail === "string" ? detail : { message: "No.", ...detail };
  const models = await providers({ status, body: { type: "error", error } });
  expect(await call(models[name])).toMatchObject({ failure: { code }, usage: FREE });
});

test("a web page with status 200 is an unavailable provider", async () => {
  const { openai } = await providers({ headers: { "content-type": "text/html" }, body: "<h1>Sign in</h1>" });
  expect((await call(openai)).failure.code).toBe("provider_unavailable");
});

test("a refused connection is free, and one that breaks may have been billed", async () => {
  const { openai, server } = await providers({ body: '{"choices":', ending: "drop" });
  expect(await call(openai)).toMatchObject({ failure: { code: "provider_unavailable" }, usage: { estimated: true } });
  await server.stop();
  expect(await call(openai)).toMatchObject({ failure: { code: "provider_unavailable" }, usage: FREE });
});

test.each([
  [503, "false", "provider_rejected"],
  [400, "true", "provider_unavailable"],
])("x-should-retry overrules status %i", async (status, header, code) => {
  const { anthropic } = await providers({ status, headers: { "x-should-retry": header } });
  expect((await call(anthropic)).failure.code).toBe(code);
});

test.each([
  [{ "retry-after-ms": "1500", "retry-after": "9" }, 1_500],
  [{ "retry-after": "9" }, 9_000],
  [{ "retry-after": new Date(20_000).toUTCString() }, 20_000],
  [{ "retry-after": "soon" }, undefined],
  [{ "retry-after": "-1" }, undefined],
])("%j asks for a wait of %s ms", async (headers, retryAfterMs) => {
  const { openai } = await providers({ status: 429, headers });
  expect((await call(openai, {}, { clock: manualClock(0) })).failure.retryAfterMs).toBe(retryAfterMs);
});

test("a message keeps the provider's reason, without the prompt or a key", async () => {
  const prompt = "Zoë Quill owes 4200 to 山田太郎\nMerger pending";
  const message = `Invalid temperature in ${JSON.stringify(prompt)} for sk-abcdef, api_key=opensesame, AIzaSy0123\u001b[2J`;
  const { openai } = await providers({ status: 400, body: { error: { message, code: "invalid_value" } } });
  const { failure } = await call(openai, { messages: [{ role: "user", content: prompt }] });
  expect(failure.message).toContain("(HTTP 400, invalid_value): Invalid temperature");
  for (const secret of ["Zoë", "Quill", "4200", "山田", "Merger", "abcdef", "opensesame", "AIza", "\u001b"]) {
    expect(failure.message).not.toContain(secret);
  }
});

test("an unknown error is permanent, and a TimeoutError is not", async () => {
  const model = scriptedModel([new Error("boom"), new DOMException("slow", "TimeoutError")]);
  expect(await call(model, {}, { attempts: 3 })).toEqual({
    ok: false,
    failure: { code: "provider_rejected", message: "The model call was rejected: boom" },
    usage: FREE,
  });
  expect((await call(model)).failure.code).toBe("model_timeout");
});

test("testConnection makes one small request, and counts a cut-off reply as a connection", async () => {
  const denied = { status: 401, body: { error: { message: "Incorrect API key provided: hunter" } } };
  const { openai, server } = await providers(chatReply({ content: "" }, "length"), denied);
  expect(await testConnection(openai)).toEqual({
    ok: true,
    latencyMs: expect.any(Number),
    provider: "openai.chat",
    model: "gpt-4o",
  });
  expect(await testConnection(openai)).toEqual({
    ok: false,
    code: "provider_unauthorized",
    message: expect.not.stringContaining("hunter"),
  });
  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([16, 16]);
  expect(await testConnection("gpt-5" as never)).toMatchObject({
    ok: false,
    message: expect.stringContaining("v3 or v4"),
  });
});
