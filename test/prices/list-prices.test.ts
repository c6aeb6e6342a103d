import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import { createGroq } from "@ai-sdk/groq";
import { createGateway } from "ai";
import { createHarness, memoryStore, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { listPrices } from "pawl/prices";
import { scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { APIS, EVERY_API, SDKS } from "../sdk/apis.ts";
import { CLOCK, named, SONNET, tokens } from "./setup.ts";

const price = listPrices({ clock: CLOCK });
const THOUSAND_EACH = tokens(1_000, 1_000);

test("a call with 100,000 cached tokens costs $0.032, and would cost $0.302 without the cache", () => {
  expect(price(tokens(100_020, 130, { cacheReadTokens: 100_000 }), SONNET)).toBe(32_010);
  expect(price(tokens(100_020, 130), SONNET)).toBe(302_010);
});

test("a write to the cache costs a quarter more, and twice as much if it is kept for an hour", () => {
  expect(price(tokens(1_000, 0, { cacheWriteTokens: 1_000 }), SONNET)).toBe(3_750);
  expect(price(tokens(1_000, 0, { cacheWriteTokens: 1_000, cacheWrite1hTokens: 400 }), SONNET)).toBe(2_250 + 2_400);
});

test("Claude's hour-long cache costs the same from a host for which the table has no such rate", () => {
  const resold = { provider: "openrouter.chat", model: "anthropic/claude-sonnet-4.5" };
  expect(price(tokens(1_000, 0, { cacheWriteTokens: 1_000, cacheWrite1hTokens: 1_000 }), resold)).toBe(6_000);
});

test("an override holds for its model's dated ids and in any case, and a pattern is refused", () => {
  const own = { input: 1, output: 1 };
  const cheap = listPrices({ clock: CLOCK, overrides: { "OpenAI/GPT-5": own, "anthropic/claude-sonnet-4-5": own } });
  expect([
    cheap(THOUSAND_EACH, { provider: "openai.responses", model: "gpt-5-2025-08-07" }),
    cheap(THOUSAND_EACH, { provider: "anthropic.messages", model: "claude-sonnet-4-5-20250929" }),
    cheap(THOUSAND_EACH, { provider: "openai.responses", model: "gpt-5-mini" }),
  ]).toEqual([2_000, 2_000, 2_250]);
  expect(() => listPrices({ overrides: { "openai/gpt-5*": own } })).toThrow('can have "*" only');
});

test("a tier prices the whole call, and cached input counts towards it", () => {
  expect(price(tokens(200_000, 1_000), SONNET)).toBe(600_000 + 15_000);
  expect(price(tokens(200_001, 1_000, { cacheReadTokens: 200_000 }), SONNET)).toBe(6 + 120_000 + 22_500);
});

test("every model that is priced here costs what the table's own calculator says", async () => {
  const usage = (scale: number, cacheWrite1hTokens: number) =>
    tokens(10 * scale, 3 * scale, {
      cacheReadTokens: 4 * scale,
      cacheWriteTokens: 3 * scale,
      cacheWrite1hTokens,
      reasoningTokens: scale,
    });
  let compared = 0;
  for (const { id: provider, models } of (await waitForUpdate())!) {
    for (const { id: model, prices } of models) {
      if (JSON.stringify(prices).includes("time_of_date")) continue;
      // Where the table lacks Claude's rate for the hour-long cache, its calculator is too low.
      const lacksHourRate = model.includes("claude") && !JSON.stringify(prices).includes("cache_write_1h");
      for (const scale of [101, 50_001]) {
        const forAnHour = lacksHourRate ? 0 : scale;
        const theirs = calcPrice(
          {
            input_tokens: 10 * scale,
            output_tokens: 3 * scale,
            cache_read_tokens: 4 * scale,
            cache_write_tokens: 3 * scale,
            cache_write_1h_tokens: forAnHour,
            output_reasoning_tokens: scale,
          },
          model,
          { providerId: provider, timestamp: new Date(CLOCK.now()) },
        );
        const ours = () => price(usage(scale, forAnHour), { provider, model });
        if (theirs?.model_price.output_mtok === undefined || theirs.model_price.input_mtok === undefined) {
          expect(ours).toThrow("no list price");
          continue;
        }
        expect(Math.abs(ours() - theirs.total_price * 1e6 - 0.5), `${provider}/${model}`).toBeLessThan(0.501);
        compared += 1;
      }
    }
  }
  expect(compared).toBeGreaterThan(2_000);
});

describe("names", () => {
  const COSTS = {
    "OpenAI Responses": 11_250,
    "OpenAI Chat": 12_500,
    Anthropic: 18_000,
    Google: 2_800,
    Bedrock: 19_800,
    Mistral: 8_000,
  };
  const costOn = ({ provider, modelId }) => price(THOUSAND_EACH, { provider, model: modelId });

  test.each(EVERY_API)("%s of AI SDK %s is found under its package's own name", (api, version) => {
    expect(costOn(APIS[api].model(SDKS[version], { apiKey: "test" }))).toBe(COSTS[api]);
  });

  test("so are Groq and Vercel's gateway", () => {
    expect(costOn(createGroq({ apiKey: "test" })("openai/gpt-oss-120b"))).toBe(750);
    expect(costOn(createGateway({ apiKey: "test" })("anthropic/claude-sonnet-4.5"))).toBe(18_000);
  });

  test.each([
    ["azure.responses", "gpt-5", 11_250],
    ["google.vertex.chat", "gemini-2.5-flash", 2_800],
    ["vertex.anthropic.messages", "claude-sonnet-4-5@20250929", 18_000],
    ["googleVertex.anthropic.messages", "claude-sonnet-4-5@20250929", 18_000],
    // Bedrock's regional price, and not Anthropic's.
    ["bedrock.anthropic.messages", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", 19_800],
    ["openrouter.chat", "anthropic/claude-sonnet-4.5", 18_000],
    ["gateway", "openai/gpt-5", 11_250],
    ["xai.responses", "grok-3", 18_000],
  ])("%s, %s", (provider, modelId, cost) => expect(costOn({ provider, modelId })).toBe(cost));

  test.each([
    ["openai.chat", "gpt-of-my-own", "openai/gpt-of-my-own"],
    ["my-openai-proxy.chat", "gpt-5", "my-openai-proxy/gpt-5"],
    ["gateway", "anthropic/claude-opus-4.8-fast", "gateway/anthropic/claude-opus-4.8-fast"],
    ["gateway", "gpt-5", "gateway/gpt-5"],
    ["", "gpt-5", "/gpt-5"],
    // The table has it, without a price for tokens.
    ["github-copilot", "gpt-4o", "github-copilot/gpt-4o"],
  ])("%s, %s has no price, and is not free", (provider, modelId, key) => {
    expect(() => costOn({ provider, modelId })).toThrow(`The model "${key}" has no list price.`);
  });
});

describe("time", () => {
  const at = (iso: string, name) => listPrices({ clock: { now: () => Date.parse(iso) } })(THOUSAND_EACH, name);

  test("a price changes on its day, also in a process that is already running", () => {
    let now = "2025-06-09T23:59:59Z";
    const running = listPrices({ clock: { now: () => Date.parse(now) } });
    expect(running(THOUSAND_EACH, { provider: "openai", model: "o3" })).toBe(50_000);
    now = "2025-06-10T00:00:00Z";
    expect(running(THOUSAND_EACH, { provider: "openai", model: "o3" })).toBe(10_000);
  });

  test("a model that is cheaper at some hours has its dearest price all day", () => {
    const hours = ["00:10", "12:00", "20:00"].map((time) => `2025-08-01T${time}:00Z`);
    const listed = hours.map((iso) => {
      const options = { providerId: "deepseek", timestamp: new Date(iso) };
      return Math.round(
        calcPrice({ input_tokens: 1_000, output_tokens: 1_000 }, "deepseek-chat", options)!.total_price * 1e6,
      );
    });
    expect(new Set(listed).size).toBe(2);
    for (const iso of hours)
      expect(at(iso, { provider: "deepseek.chat", model: "deepseek-chat" })).toBe(Math.max(...listed));
  });
});

describe("overrides", () => {
  const own = listPrices({
    clock: CLOCK,
    overrides: {
      "anthropic/claude-sonnet-4-5": { input: 1.1, output: 10, cacheRead: 0.1 },
      "azure/prod": "openai/gpt-5",
      "local/*": { input: 0, output: 0, contextWindow: 8_192 },
      "local/big": { input: { base: 1, tiers: [{ start: 999, price: 2 }] }, output: 1, calls: 5 },
    },
  });

  test("replace a listed price, name a deployment's model, and cover a whole server", () => {
    expect(own(tokens(100, 0), SONNET)).toBe(110);
    expect(own(tokens(200, 1, { cacheReadTokens: 100, cacheWriteTokens: 100 }), SONNET)).toBe(10 + 110 + 10);
    expect(own(THOUSAND_EACH, { provider: "azure.chat", model: "prod" })).toBe(11_250);
    expect(own(THOUSAND_EACH, { provider: "local.chat", model: "small" })).toBe(0);
    expect(own(THOUSAND_EACH, { provider: "local.chat", model: "big" })).toBe(2_000 + 1_000 + 5_000);
  });

  test("context windows come from the same places, also through a ledger", () => {
    const { price: metered } = creditLedger(memoryStore(), { price: own });
    const names = [SONNET, { provider: "azure.chat", model: "prod" }, { provider: "local", model: "small" }];
    expect(names.map((name) => metered.contextWindow!(name))).toEqual([200_000, 400_000, 8_192]);
    expect(own.contextWindow({ provider: "openai.chat", model: "gpt-of-my-own" })).toBeUndefined();
  });

  test.each([
    [{ "gpt-5": { input: 1, output: 1 } }, "must name a provider and a model"],
    [{ "a/b": { input: 1 } }, "overrides.a/b.output"],
    [{ "a/b": { input: -1, output: 1 } }, "zero or more"],
    [{ "a/b": { input: NaN, output: 1 } }, "zero or more"],
    [{ "a/b": { input: 1, output: 1, cached: 1 } }, "has no option `cached`"],
    [{ "a/b": { input: { base: 2, tiers: [{ start: 9, price: 1 }] }, output: 1 } }, "never cost less"],
    [{ "a/b": "openai/gpt-of-my-own" }, "which has no list price"],
  ])("%j is refused", (overrides: any, problem) => expect(() => listPrices({ overrides })).toThrow(problem));
});

describe("a model without a price is never called", () => {
  const listed = () => named(scriptedModel(["Hello"]), SONNET);
  const flow = (more = {}) => workflow({ id: "greet", input: z.string(), prompt: (text) => text, ...more });

  test.each(["price", "meter"])("with a %s, the harness refuses one that a workflow names", (option) => {
    const store = memoryStore();
    const prices = option === "price" ? { price } : { meter: creditLedger(store, { price }) };
    const model = scriptedModel([], { modelId: "judge" });
    const judged = flow({ checks: (check) => [check.judge("polite", { criteria: "It is polite.", model })] });
    const make = (workflows, model) => () => createHarness({ workflows, model, store, ...prices });
    expect(make([judged], listed())).toThrow('"scripted/judge" has no list price');
    expect(make([flow()], model)).toThrow('"scripted/judge" has no list price');
    expect(make([flow({ model: listed() })], model)).not.toThrow();
  });

  test.each([false, true])("one that `resolve` gives fails the run (own key: %s)", async (byok) => {
    const store = memoryStore();
    const meter = creditLedger(store, { price });
    await meter.grant("acme", 1_000_000, { id: "opening" });
    const model = scriptedModel(["Hello"], { modelId: "theirs" });
    const harness = createHarness({ workflows: [flow()], store, meter, resolve: () => ({ model, byok }) });
    expect(await harness.run("greet", "Hi", { tenant: "acme" })).toMatchObject({
      status: "failed",
      reason: { message: expect.stringContaining('"scripted/theirs" has no list price') },
      usage: { modelCalls: 0 },
    });
    expect([model.calls, await meter.balance("acme")]).toEqual([[], { available: 1_000_000, held: 0 }]);
  });
});
