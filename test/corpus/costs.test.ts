import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createHarness, memoryStore, workflow } from "pawl";
import { listPrices } from "pawl/prices";
import { manualClock } from "pawl/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { CLOCK } from "../prices/setup.ts";
import { SDKS } from "../sdk/apis.ts";
import { startProviderServer } from "../support/provider-server.ts";
import { recordings, wholeBody } from "./providers-recordings.ts";

/**
 * Nanodollars a token, so that the sums here are exact: input, cache read, cache write, output. They are the price
 * table's figures, and none of these replies reaches a higher tier.
 */
const RATES = {
  "claude-sonnet-4-5": [3_000, 300, 3_750, 15_000],
  "claude-sonnet-4-6": [3_000, 300, 3_750, 15_000],
  "claude-sonnet-5": [2_000, 200, 2_500, 10_000],
  "o3-mini": [1_100, 550, 1_100, 4_400],
  "gpt-5": [1_250, 125, 1_250, 10_000],
  "gpt-5-mini": [250, 25, 250, 2_000],
  "gpt-5-pro": [15_000, 15_000, 15_000, 120_000],
  "gpt-5.2": [1_750, 175, 1_750, 14_000],
  "gpt-5.4": [2_500, 250, 2_500, 15_000],
  "gpt-5.6": [4_000, 400, 5_000, 20_000],
  "gpt-5.6-sol": [4_000, 400, 5_000, 20_000],
  "gemini-2.5-pro-preview-05-06": [1_250, 125, 1_250, 10_000],
};

/** The tokens at each of those rates, and the reasoning among the output, from each API's own fields. */
function countsIn(recording) {
  const { usage } = wholeBody(recording);
  if (!usage) return undefined;
  if (recording.api === "messages") {
    const { cache_read_input_tokens: read = 0, cache_creation_input_tokens: written = 0 } = usage;
    const reasoning = usage.output_tokens_details?.thinking_tokens ?? 0;
    return { plain: usage.input_tokens, read, written, output: usage.output_tokens, reasoning };
  }
  const input = usage.input_tokens ?? usage.prompt_tokens;
  const details = usage.input_tokens_details ?? usage.prompt_tokens_details;
  const [read, written] = [details?.cached_tokens ?? 0, details?.cache_write_tokens ?? 0];
  // Gemini's reasoning shows only in the total.
  const output = usage.total_tokens - input;
  const stated = (usage.output_tokens_details ?? usage.completion_tokens_details)?.reasoning_tokens;
  const reasoning = stated ?? output - (usage.output_tokens ?? usage.completion_tokens);
  return { plain: input - read - written, read, written, output, reasoning };
}

let current;
let server;
beforeAll(async () => {
  server = await startProviderServer(() => current);
});
afterAll(() => server.stop());

const compatible = (name: string) => (_sdk, settings, model) =>
  createOpenAICompatible({ ...settings, name, includeUsage: true })(model);
const MODELS = {
  "api.openai.com": (sdk, settings, model, api) => sdk.openai.createOpenAI(settings)[api](model),
  "api.anthropic.com": (sdk, settings, model) => sdk.anthropic.createAnthropic(settings)(model),
  "generativelanguage.googleapis.com": compatible("google"),
  "openrouter.ai": compatible("openrouter"),
};

const once = workflow({ id: "once", input: z.string(), prompt: (text) => text, budget: { modelCalls: 1 } });
const price = listPrices({ clock: CLOCK });

async function usageOfRun(recording, sdk) {
  current = recording;
  const settings = { baseURL: server.baseURL, apiKey: "test" };
  const model = MODELS[recording.host](sdk, settings, recording.model, recording.api);
  const harness = createHarness({ workflows: [once], model, price, store: memoryStore(), clock: manualClock() });
  return (await harness.run(once, "Hello", { stream: typeof recording.body === "string" })).usage;
}

function withShares(host: string) {
  return [...recordings("responses"), ...recordings("streams")].flatMap((recording) => {
    const counts = recording.host === host && countsIn(recording);
    return counts && counts.read + counts.written + counts.reasoning > 0 ? { ...recording, counts } : [];
  });
}

test.each([
  ["api.openai.com", 36],
  ["api.anthropic.com", 20],
  ["generativelanguage.googleapis.com", 2],
])("each reply of %s with cached or reasoning tokens costs what its raw usage comes to", async (host, count) => {
  const all = withShares(host);
  for (const recording of all) {
    const { plain, read, written, output, reasoning } = recording.counts;
    const where = `line ${recording.line}, ${recording.model}`;
    const rates = RATES[recording.model] ?? expect.fail(`${where} needs rates.`);
    const nanodollars = [plain, read, written, output].reduce((sum, tokens, at) => sum + tokens * rates[at], 0);
    for (const sdk of Object.values(SDKS)) {
      const { cost, cacheReadTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = await usageOfRun(recording, sdk);
      expect
        .soft([cost, cacheReadTokens, cacheWriteTokens, reasoningTokens], where)
        .toEqual([Math.ceil(nanodollars / 1_000), read, written, reasoning]);
    }
  }
  expect(all).toHaveLength(count);
});

test("Claude's cached replies through OpenRouter cost what OpenRouter says that it billed", async () => {
  const billed = withShares("openrouter.ai").filter(
    (recording) => recording.model.startsWith("anthropic/") && wholeBody(recording).usage.cost > 0,
  );
  for (const recording of billed) {
    const nanodollars = Math.round(wholeBody(recording).usage.cost * 1e9);
    const { cost } = await usageOfRun(recording, SDKS[6]);
    expect.soft(cost, `line ${recording.line}`).toBe(Math.ceil(nanodollars / 1_000));
  }
  expect(billed.length).toBeGreaterThanOrEqual(5);
});
