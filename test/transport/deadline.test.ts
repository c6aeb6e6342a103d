import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { manualClock } from "../../integrations/testing/manual-clock.ts";
import { reply, scriptedModel } from "../../integrations/testing/scripted-model.ts";
import { eventStream } from "../support/provider-server.ts";
import { call, FREE, providers } from "./call.ts";

const deaf = () => scriptedModel(() => new Promise(() => {}));
const words = { choices: [{ index: 0, delta: { content: "Half of an answer" } }] };

test("the deadline holds against a model that ignores its signal", async () => {
  const clock = manualClock();
  const model = deaf();
  const outcome = call(model, {}, { clock, timeoutMs: 5_000, attempts: 3 });
  await clock.advance(5_000);
  expect(await outcome).toMatchObject({ failure: { code: "model_timeout" }, usage: { estimated: true } });
  expect(model.calls.map(({ signal }) => signal?.aborted)).toEqual([true]);
});

test("an abort returns at once, and an earlier one sends nothing", async () => {
  const controller = new AbortController();
  const model = deaf();
  const outcome = call(model, {}, { signal: controller.signal });
  controller.abort();
  expect(await outcome).toMatchObject({ failure: { code: "call_aborted" }, usage: { estimated: true } });
  expect(await call(model, {}, { signal: controller.signal })).toMatchObject({
    failure: { code: "call_aborted" },
    usage: FREE,
  });
  expect(model.calls).toHaveLength(1);
});

test("aborting a stream closes its connection, and charges an estimate for what came", async () => {
  const { openai, server } = await providers(eventStream([words], "stall"));
  const controller = new AbortController();
  const outcome = await call(openai, {}, { signal: controller.signal, onText: () => controller.abort() });
  expect(outcome).toMatchObject({ failure: { code: "call_aborted" }, usage: { outputTokens: 5, estimated: true } });
  await server.requests[0].closed;
});

test("a retry waits as long as it is told to, and leaves no timer or listener behind", async () => {
  const clock = manualClock();
  const { signal } = new AbortController();
  const usage = { inputTokens: 3, outputTokens: 2 };
  const model = scriptedModel([reply.httpError(429, { headers: { "Retry-After": "2" } }), reply.text("Hi", { usage })]);
  const outcome = call(model, {}, { clock, attempts: 2, signal });
  await clock.advance(1_999);
  expect(model.calls).toHaveLength(1);
  await clock.advance(1);
  expect(await outcome).toMatchObject({ ok: true, usage: { ...usage, estimated: false } });
  expect([clock.pending(), getEventListeners(signal, "abort")]).toEqual([0, []]);
});

test.each([
  [503, 3],
  [400, 1],
  [402, 1],
])("with three attempts, status %i makes %i requests", async (status, requests) => {
  const clock = manualClock();
  const model = scriptedModel([reply.httpError(status)], { repeatLast: true });
  void call(model, {}, { clock, attempts: 3 });
  await clock.advance({ minutes: 1 });
  expect(model.calls).toHaveLength(requests);
});

test("retries share one deadline", async () => {
  const clock = manualClock();
  const outcome = call(
    scriptedModel([reply.httpError(503), reply.hang()]),
    {},
    { clock, timeoutMs: 1_000, attempts: 9 },
  );
  await clock.advance(1_000);
  expect((await outcome).failure.code).toBe("model_timeout");
});

test("a wait that would outlast the deadline is handed to the caller", async () => {
  const model = scriptedModel([reply.httpError(429, { headers: { "retry-after": "90" } })]);
  expect((await call(model, {}, { attempts: 2 })).failure).toMatchObject({
    code: "rate_limited",
    retryAfterMs: 90_000,
  });
});

test("an abort during the wait ends the retries", async () => {
  const clock = manualClock();
  const controller = new AbortController();
  const model = scriptedModel([reply.httpError(503), "Hi"]);
  const outcome = call(model, {}, { clock, attempts: 2, signal: controller.signal });
  await clock.advance(1);
  controller.abort();
  await clock.advance({ minutes: 1 });
  expect(await outcome).toMatchObject({ failure: { code: "call_aborted" }, usage: FREE });
  expect(model.calls).toHaveLength(1);
});

test("a stream that showed text is not retried", async () => {
  const { openai, server } = await providers(eventStream([words], "drop"));
  expect((await call(openai, {}, { attempts: 3, onText() {} })).failure.code).toBe("reply_interrupted");
  expect(server.requests).toHaveLength(1);
});

test("a listener that throws doesn't cost the reply", async () => {
  const outcome = await call(scriptedModel(["Hi there"]), {}, { onText: () => JSON.parse("{") });
  expect(outcome.reply).toEqual({ content: [{ type: "text", text: "Hi there" }] });
});
