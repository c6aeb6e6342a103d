import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { systemClock } from "../../base/clock.ts";
import { textOf, toolCallsOf } from "../../base/model.ts";
import { structuredOutput } from "../../transport/structured-output.ts";
import { testConnection } from "../../transport/test-connection.ts";
import { boundInputTokens } from "../../transport/token-estimate.ts";
import { callModel } from "../../transport/transport.ts";
import { startLlama } from "../support/llama.ts";

let llama;
beforeAll(async () => {
  llama = await startLlama({ contextTokens: 2_048 });
});
afterAll(() => llama?.stop());

const noise = (apiKey = llama.apiKey) =>
  createOpenAICompatible({
    name: "llama",
    baseURL: llama.baseURL,
    apiKey,
    includeUsage: true,
    supportsStructuredOutputs: true,
  })("noise");
const saying = (content: string) => ({ messages: [{ role: "user" as const, content }], maxOutputTokens: 600, seed: 1 });
const ask = (request, onText?): Promise<any> =>
  callModel(noise(), request, { clock: systemClock, timeoutMs: 60_000, attempts: 1, onText });

test("a stream gives the text and the usage that a plain call gives", async () => {
  const request = saying("Hello");
  const deltas: string[] = [];
  const plain = await ask(request);
  const streamed = await ask(request, (delta) => deltas.push(delta));
  expect(deltas.length).toBeGreaterThan(1);
  expect([deltas.join(""), textOf(streamed.reply)]).toEqual([textOf(plain.reply), textOf(plain.reply)]);
  // The server has cached the prompt by the second call.
  expect(streamed.usage).toEqual({ ...plain.usage, cacheReadTokens: expect.any(Number), estimated: false });
});

test("the bound on input holds against a tokeniser that makes a token of every byte", async () => {
  const request = {
    ...saying("Grüße 山田 ".repeat(40)),
    tools: [{ name: "ping", inputSchema: { type: "object", properties: {} } }],
  };
  for (const sent of [request, { ...request, tools: [] }]) {
    const { usage } = await ask(sent);
    expect(usage.inputTokens).toBeGreaterThan(600);
    expect(usage.inputTokens).toBeLessThanOrEqual(boundInputTokens(sent));
  }
});

test.each([
  [
    "optional fields",
    z.object({ team: z.enum(["billing", "bugs"]), note: z.string().optional(), urgent: z.boolean().optional() }),
  ],
  ["an array", z.array(z.object({ sku: z.string() }))],
  ["a scalar", z.boolean()],
  [
    "a union",
    z.discriminatedUnion("ok", [
      z.object({ ok: z.literal(true) }),
      z.object({ ok: z.literal(false), why: z.string().optional() }),
    ]),
  ],
])("the server holds noise to a schema with %s", async (_, schema) => {
  const { responseSchema, instruction, read } = structuredOutput(
    z.toJSONSchema(schema, { target: "draft-7", io: "input" }),
  );
  for (let seed = 1; seed <= 5; seed++) {
    const outcome = await ask({ ...saying(instruction), responseSchema, seed });
    expect(outcome.failure).toBeUndefined();
    const reading: any = read(textOf(outcome.reply));
    expect(schema.parse(reading.value)).toEqual(reading.value);
  }
});

test.each([undefined, () => {}])("a required tool is called, plain and streamed (%#)", async (onText) => {
  const input = z.object({ colour: z.enum(["red", "green"]) });
  const tools = [{ name: "paint", inputSchema: z.toJSONSchema(input) }];
  const outcome = await ask({ ...saying("Paint it"), tools, toolChoice: "required" }, onText);
  expect(outcome.failure).toBeUndefined();
  const [first] = toolCallsOf(outcome.reply);
  expect(first.toolName).toBe("paint");
  expect(input.safeParse(JSON.parse(first.input as string)).success).toBe(true);
});

test("a reply that runs out of tokens is cut off", async () => {
  const responseSchema = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };
  expect(await ask({ ...saying("Hello"), responseSchema, maxOutputTokens: 3 })).toMatchObject({
    failure: { code: "reply_cut_off" },
    usage: { outputTokens: 3, estimated: false },
  });
});

test.each([undefined, () => {}])("a prompt beyond the context is too large, and free (%#)", async (onText) => {
  expect(await ask(saying("x".repeat(5_000)), onText)).toMatchObject({
    failure: { code: "request_too_large" },
    usage: { inputTokens: 0, estimated: false },
  });
});

test("testConnection tells a right key from a wrong one", async () => {
  expect(await testConnection(noise())).toMatchObject({ ok: true });
  expect(await testConnection(noise("wrong"))).toMatchObject({ ok: false, code: "provider_unauthorized" });
});
