import { createHarness, memoryStore, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { createHandler } from "pawl/http";
import { listPrices } from "pawl/prices";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { packEvents, unpackEvents } from "../../run/stored/log.ts";
import { lengthen } from "../../run/stored/phrases.ts";
import { callModel } from "../../transport/transport.ts";
import { usageOf } from "../../transport/usage.ts";
import { ACME, billing, counting, GRANT, life, patched } from "../credits/setup.ts";
import { APIS, type Api, EVERY_API, SDKS, type Version } from "../sdk/apis.ts";
import { eventStream, type ProviderResponse, startProviderServer } from "../support/provider-server.ts";
import { eachStore } from "../support/stores.ts";
import { CLOCK, named, SONNET, tokens } from "./setup.ts";

const ALL = { cacheReadTokens: 600, cacheWriteTokens: 300, cacheWrite1hTokens: 100, reasoningTokens: 40 };
const REQUEST = { messages: [{ role: "user" as const, content: "Hello" }] };

describe("through the providers' packages", () => {
  const openai = { cacheReadTokens: 600, cacheWriteTokens: 300, reasoningTokens: 40 };
  const details = { cached_tokens: 600, cache_write_tokens: 300 };
  const chat = { prompt_tokens: 1_000, completion_tokens: 50, total_tokens: 1_050 };
  const chunks = (usage) => [
    { id: "r", choices: [{ index: 0, delta: { content: "Hi" }, finish_reason: "stop" }], usage },
  ];
  // Each is 1,000 tokens in and 50 out.
  const WIRE: Record<Api, { usage: any; shares: object; events?(usage: any, body: any): unknown[] }> = {
    "OpenAI Responses": {
      usage: {
        input_tokens: 1_000,
        output_tokens: 50,
        input_tokens_details: details,
        output_tokens_details: { reasoning_tokens: 40 },
      },
      shares: openai,
      events: (_, response) => [{ type: "response.completed", response }],
    },
    "OpenAI Chat": {
      usage: { ...chat, prompt_tokens_details: details, completion_tokens_details: { reasoning_tokens: 40 } },
      shares: openai,
      events: chunks,
    },
    Anthropic: {
      usage: {
        input_tokens: 100,
        output_tokens: 50,
        cache_read_input_tokens: 600,
        cache_creation_input_tokens: 300,
        cache_creation: { ephemeral_5m_input_tokens: 200, ephemeral_1h_input_tokens: 100 },
        output_tokens_details: { thinking_tokens: 40 },
      },
      shares: ALL,
      // Only the first event says how long the cache is kept.
      events: ({ output_tokens_details, cache_creation, ...usage }) => [
        { type: "message_start", message: { id: "r", usage: { ...usage, cache_creation, output_tokens: 1 } } },
        { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { ...usage, output_tokens_details } },
        { type: "message_stop" },
      ],
    },
    Google: {
      usage: {
        promptTokenCount: 1_000,
        cachedContentTokenCount: 600,
        candidatesTokenCount: 10,
        thoughtsTokenCount: 40,
      },
      shares: { cacheReadTokens: 600, reasoningTokens: 40 },
      events: (_, body) => [body],
    },
    Bedrock: {
      usage: {
        inputTokens: 100,
        outputTokens: 50,
        totalTokens: 1_050,
        cacheReadInputTokens: 600,
        cacheWriteInputTokens: 300,
        cacheDetails: [
          { ttl: "5m", inputTokens: 200 },
          { ttl: "1h", inputTokens: 100 },
        ],
      },
      shares: { cacheReadTokens: 600, cacheWriteTokens: 300, cacheWrite1hTokens: 100 },
    },
    Mistral: { usage: { ...chat, num_cached_tokens: 600 }, shares: { cacheReadTokens: 600 }, events: chunks },
  };

  function bodyOf(api: Api) {
    const plain = APIS[api].body("Hi");
    const body = typeof plain === "string" ? JSON.parse(plain) : plain;
    return { ...body, [api === "Google" ? "usageMetadata" : "usage"]: WIRE[api].usage };
  }

  async function usageFrom(api: Api, version: Version, response: ProviderResponse, onText?: () => void) {
    const server = await startProviderServer(() => response);
    onTestFinished(server.stop);
    const model = APIS[api].model(SDKS[version], { baseURL: server.baseURL, apiKey: "test" });
    return (await callModel(model, REQUEST, { clock: manualClock(), timeoutMs: 1_000, attempts: 1, onText })).usage;
  }

  test.each(EVERY_API)("%s, AI SDK %s", async (api, version) => {
    expect(await usageFrom(api, version, { body: bodyOf(api) })).toStrictEqual(tokens(1_000, 50, WIRE[api].shares));
  });

  test.each(EVERY_API.filter(([api]) => WIRE[api].events))("%s, AI SDK %s, streamed", async (api, version) => {
    const { usage, shares, events } = WIRE[api];
    const stream = eventStream(events!(usage, bodyOf(api)));
    expect(await usageFrom(api, version, stream, () => {})).toStrictEqual(tokens(1_000, 50, shares));
  });

  test("a reply that the package can't read still has its shares", async () => {
    const body = { ...bodyOf("Anthropic"), content: "not a list" };
    expect(await usageFrom("Anthropic", "6", { body })).toStrictEqual(tokens(1_000, 50, ALL));
  });
});

test("a share is never more than what it is part of, and figures that are no counts are dropped", () => {
  const of = (inputTokens, outputTokens, raw?) => usageOf({ inputTokens, outputTokens, raw }, REQUEST, 4);
  const raw = { cache_creation: { ephemeral_1h_input_tokens: 90 } };
  expect(of({ total: 100, cacheRead: 90, cacheWrite: 90 }, { total: 5, reasoning: 9 }, raw)).toStrictEqual(
    tokens(100, 5, { cacheReadTokens: 90, cacheWriteTokens: 10, cacheWrite1hTokens: 10, reasoningTokens: 5 }),
  );
  expect(of({ total: 100, cacheRead: NaN, cacheWrite: -1 }, { total: 5, reasoning: "3" })).toStrictEqual(
    tokens(100, 5),
  );
  expect(of({ cacheRead: 90 }, { total: 5 })).not.toHaveProperty("cacheReadTokens");
});

const usage = { inputTokens: 1_000, outputTokens: 50, ...ALL };
const SCRIPT = [reply.json({ count: "many" }, { usage }), reply.json({ count: 3 }, { usage })];
const TWICE = { cacheReadTokens: 1_200, cacheWriteTokens: 600, cacheWrite1hTokens: 200, reasoningTokens: 80 };
const CALL_COST = 100 * 3 + 600 * 0.3 + 200 * 3.75 + 100 * 6 + 50 * 15;

eachStore((open) => {
  test.each([false, true])("they reach the result, the log, the ledger and HTTP (streamed: %s)", async (stream) => {
    const store = open();
    const meter = creditLedger(store, { price: listPrices({ clock: CLOCK }) });
    await meter.grant("acme", GRANT, { id: "opening" });
    const options = { workflows: [counting()], store, meter, model: named(scriptedModel(SCRIPT), SONNET) };
    const login = { ...ACME, actor: "ann" };
    const started = await createHarness(options).run("count", "Count", { ...login, stream });
    const total = { ...tokens(2_000, 100, TWICE), cost: 2 * CALL_COST };
    expect(started).toMatchObject({ status: "accepted", usage: total });

    const reader = createHarness(options);
    const { runId } = started;
    expect((await reader.get(runId)).usage).toMatchObject(total);
    const replies = (await reader.history(runId)).filter((event) => event.usage);
    expect(replies.map((event) => event.usage)).toStrictEqual([tokens(1_000, 50, ALL), tokens(1_000, 50, ALL)]);
    const [entry] = await meter.entries("acme");
    expect(entry).toMatchObject({ state: "charged", credits: CALL_COST, ...usage });
    expect((await reader.modelCall(runId, entry!.id)).usage).toStrictEqual(tokens(1_000, 50, ALL));
    const handle = createHandler(reader, { authenticate: () => login });
    expect(await (await handle(new Request(`http://localhost/runs/${runId}`))).json()).toMatchObject({ usage: total });
  });

  test("a charge that a dead worker left unsettled keeps them", async () => {
    const store = open();
    const { run, worker, meter, clock, attempts } = await billing(store, SCRIPT.slice(1));
    const { mortal, die, death } = life();
    void run({ store: mortal(store), meter: mortal(patched(meter, { settle: die })) });
    await death;
    await clock.advance({ seconds: 16 });
    await worker().work({ once: true });
    expect(await attempts()).toMatchObject([{ state: "charged", ...usage }]);
  });
});

test("a reply that comes after a takeover adds its shares to the result", async () => {
  const called = resolvers();
  const answer = resolvers();
  const store = memoryStore();
  const script = async (_, index) => {
    if (index === 0) await (called.resolve(), answer.promise);
    return SCRIPT[1];
  };
  const { run, worker, clock } = await billing(store, script);
  // The slow worker's clock stands still, so it doesn't renew its lease.
  const slow = worker({ clock: manualClock() });
  const first = slow.run("count", "Count", { ...ACME, key: "only" });
  await called.promise;
  await clock.advance({ seconds: 16 });
  const { runId } = await run();
  answer.resolve();
  await first;
  await slow.close();
  expect((await worker().get(runId)).usage).toMatchObject(TWICE);
});

test("a call without shares stores nothing for them", async () => {
  const store = memoryStore();
  const flow = workflow({ id: "greet", input: z.string(), prompt: (text) => text });
  const model = scriptedModel([reply.text("Hi", { usage: { inputTokens: 7, outputTokens: 3, cacheReadTokens: 0 } })]);
  const harness = createHarness({ workflows: [flow], model, store });
  const { runId } = await harness.run(flow, "Hello");
  const stored = JSON.stringify(await store.load(runId));
  expect([stored.includes("inputTokens"), /cache(?:Read|Write)|reasoningTokens/.test(stored)]).toEqual([true, false]);
  const event = (await harness.history(runId)).find((event) => event.usage)!;
  expect(lengthen(packEvents([event]))).toContain('"u":[7,3,false]');
  const reasoned = { ...event, usage: tokens(7, 3, { reasoningTokens: 2 }) };
  expect(lengthen(packEvents([reasoned]))).toContain('"u":[7,3,false,0,0,2]');
  expect(unpackEvents(runId, packEvents([reasoned]))[0]!.usage).toStrictEqual(reasoned.usage);
});

function resolvers() {
  let resolve!: () => void;
  return { promise: new Promise<void>((given) => (resolve = given)), resolve };
}
