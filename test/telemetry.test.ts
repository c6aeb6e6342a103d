import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { beforeEach, expect, test } from "vitest";
import { z } from "zod";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

const EMAIL = "buyer@example.com";

function supportWith(script, run) {
  const lookup = tool({ input: z.object({ email: z.string() }), risk: "read", run });
  const support = workflow({ id: "support", input: z.string(), prompt: (text) => text, tools: { lookup } });
  const model = scriptedModel(script, { modelId: "small" });
  return createHarness({ workflows: [support], model, store: memoryStore(), clock: manualClock() });
}

test("a run's spans follow the GenAI conventions, and nest under the caller's", async () => {
  const script = [
    reply.call("lookup", { email: EMAIL }),
    reply.text("Found.", { usage: { inputTokens: 7, outputTokens: 3 } }),
  ];
  const harness = supportWith(script, () => trace.getTracer("app").startSpan("query").end());
  const { runId } = await trace.getTracer("app").startActiveSpan("request", async (span) => {
    const result = await harness.run("support", "Where is my order?");
    span.end();
    return result;
  });

  const spans = exporter.getFinishedSpans();
  const parentOf = (span) => spans.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)?.name;
  expect(spans.map((span) => [span.name, parentOf(span)])).toEqual([
    ["chat small", "invoke_workflow support"],
    ["query", "execute_tool lookup"],
    ["execute_tool lookup", "invoke_workflow support"],
    ["chat small", "invoke_workflow support"],
    ["invoke_workflow support", "request"],
    ["request", undefined],
  ]);
  expect(spans[3].kind).toBe(SpanKind.CLIENT);
  expect(spans[3].attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "scripted",
    "gen_ai.request.model": "small",
    "gen_ai.usage.input_tokens": 7,
    "gen_ai.usage.output_tokens": 3,
  });
  expect(spans[2].attributes).toMatchObject({ "gen_ai.tool.name": "lookup", "gen_ai.tool.call.id": "call_1_1" });
  expect(spans[4].attributes).toMatchObject({ "pawl.run.id": runId, "pawl.run.state": "accepted" });
});

test("a failure marks its span with a code, and no span holds a prompt, an argument or an error's text", async () => {
  const harness = supportWith([reply.call("lookup", { email: EMAIL }), new Error(`No access for ${EMAIL}`)], () => {
    throw new Error(`No row for ${EMAIL}`);
  });
  await harness.run("support", `I am ${EMAIL}, where is my parcel?`);

  const spans = exporter.getFinishedSpans();
  expect(spans.map(({ attributes, status }) => [attributes["error.type"], status.code])).toEqual([
    [undefined, SpanStatusCode.UNSET],
    ["call_failed", SpanStatusCode.ERROR],
    ["provider_rejected", SpanStatusCode.ERROR],
    ["provider_rejected", SpanStatusCode.ERROR],
  ]);
  const exported = JSON.stringify(
    spans.map(({ name, attributes, events, status }) => [name, attributes, events, status]),
  );
  expect(exported).not.toMatch(/buyer|parcel|No row|No access/);
});

test.each([
  ["amazon-bedrock", "aws.bedrock"],
  ["bedrock.anthropic.messages", "aws.bedrock"],
  ["bedrock-mantle.responses", "aws.bedrock"],
  ["google.generative-ai", "gcp.gemini"],
  ["google.vertex.chat", "gcp.vertex_ai"],
  ["vertex.anthropic.messages", "gcp.vertex_ai"],
  ["googleVertex.anthropic.messages", "gcp.vertex_ai"],
  ["azure.responses", "azure.ai.openai"],
  ["mistral.chat", "mistral_ai"],
  ["xai.chat", "x_ai"],
  ["anthropic.messages", "anthropic"],
  ["groq.chat", "groq"],
  ["llama.chat", "llama"],
])("a span calls the provider %s by the conventions' name, %s", async (provider, name) => {
  const greet = workflow({ id: "greet", input: z.string(), prompt: (text) => text });
  const model = { ...scriptedModel(["Hello."]), provider };
  await createHarness({ workflows: [greet], model, store: memoryStore(), clock: manualClock() }).run(greet, "Hi");
  expect(exporter.getFinishedSpans()[0].attributes["gen_ai.provider.name"]).toBe(name);
});

test("a model call's span has its cached and reasoning tokens, if it has any", async () => {
  const usage = { inputTokens: 70, outputTokens: 30, cacheReadTokens: 40, cacheWriteTokens: 20, reasoningTokens: 10 };
  const script = [reply.call("lookup", { email: EMAIL }), reply.text("Found.", { usage })];
  await supportWith(script, () => "none").run("support", "Where is my order?");
  const [plain, cached] = exporter.getFinishedSpans().filter(({ name }) => name === "chat small");
  expect(Object.keys(plain.attributes).join()).not.toMatch(/cache|reasoning/);
  expect(cached.attributes).toMatchObject({
    "gen_ai.usage.input_tokens": 70,
    "gen_ai.usage.cache_read.input_tokens": 40,
    "gen_ai.usage.cache_write.input_tokens": 20,
    "gen_ai.usage.reasoning.output_tokens": 10,
  });
});
