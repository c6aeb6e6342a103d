import fc from "fast-check";
import { createHarness, memoryStore, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { listPrices } from "pawl/prices";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { boundInputTokens } from "../../transport/token-estimate.ts";
import { ACME, patched } from "../credits/setup.ts";
import { CLOCK, named, SONNET } from "./setup.ts";

const SEEDED = { seed: Number(process.env.SEED ?? 16), numRuns: 400 };

// Any kind of token may be the dearest, and the tiers begin among the prompts' lengths.
const rate = fc
  .tuple(fc.nat(400), fc.nat(400), fc.nat(3_000))
  .map(([base, rise, start]) => ({ base: base / 10, tiers: [{ start, price: (base + rise) / 10 }] }));
const rates = fc.record(
  { input: rate, output: rate, cacheRead: rate, cacheWrite: rate, cacheWrite1h: rate, reasoning: rate },
  { requiredKeys: ["input", "output"] },
);
const MODELS = [
  SONNET,
  { provider: "openai.responses", model: "gpt-5.6" },
  { provider: "perplexity", model: "sonar-deep-research" },
];
const OWN = { provider: "own", model: "model" };
const model = fc.constantFrom(OWN, OWN, OWN, ...MODELS);

/** Half are all or nothing, where a bound that is too low shows. */
const fraction = fc.oneof(
  fc.constantFrom(0, 1, 1),
  fc.nat(100).map((percent) => percent / 100),
);
const outcome = fc.record({
  input: fraction,
  output: fraction,
  read: fraction,
  written: fraction,
  hourLong: fraction,
  reasoning: fraction,
});
const promptLength = fc.oneof({ weight: 9, arbitrary: fc.integer({ min: 1, max: 3_000 }) }, fc.constant(280_000));

/** A provider that reports any usage within what the request allows. */
function providerWith(name, parts) {
  const scripted = scriptedModel(({ text, options }) => {
    const mostInput = boundInputTokens({ messages: [{ role: "user", content: text }] });
    const inputTokens = Math.max(1, Math.floor(mostInput * parts.input));
    const outputTokens = Math.max(1, Math.floor(options.maxOutputTokens! * parts.output));
    const cacheWriteTokens = Math.floor(inputTokens * parts.written);
    const usage = {
      inputTokens,
      outputTokens,
      cacheWriteTokens,
      cacheReadTokens: Math.floor((inputTokens - cacheWriteTokens) * parts.read),
      cacheWrite1hTokens: Math.floor(cacheWriteTokens * parts.hourLong),
      reasoningTokens: Math.floor(outputTokens * parts.reasoning),
    };
    return reply.text("Done.", { usage });
  });
  return named(scripted, name);
}

const flowWith = (budget = {}) => workflow({ id: "write", input: z.string(), prompt: (text) => text, budget });
const pricesWith = (own) => listPrices({ clock: CLOCK, overrides: { "own/model": own } });
const credits = fc.oneof(fc.integer({ min: 1, max: 400_000 }), fc.integer({ min: 1, max: 30_000_000 }));

test("a charge is never more than its hold, whatever was cached, so a balance stays at zero or above", async () => {
  let charged = 0;
  const holds = fc.asyncProperty(
    rates,
    model,
    outcome,
    promptLength,
    credits,
    async (own, name, parts, length, grant) => {
      const [store, clock] = [memoryStore(), manualClock()];
      const ledger = creditLedger(store, { price: pricesWith(own), clock });
      await ledger.grant("acme", grant, { id: "opening" });
      let held = 0;
      const settle = async (charge) => {
        ({ held } = await ledger.balance("acme"));
        await ledger.settle(charge);
      };
      const options = { workflows: [flowWith()], store, clock, meter: patched(ledger, { settle }) };
      const harness = createHarness({ ...options, model: providerWith(name, parts) });
      const result: any = await harness.run("write", "x".repeat(length), ACME);
      expect(result.reason?.code ?? result.status).toMatch(/^(?:accepted|credit_refused)$/);
      expect(result.usage.cost).toBeLessThanOrEqual(held);
      expect(await ledger.balance("acme")).toEqual({ available: grant - result.usage.cost, held: 0 });
      expect(held).toBeLessThanOrEqual(grant);
      if (result.usage.cost > 0) charged += 1;
    },
  );
  await fc.assert(holds, SEEDED);
  expect(charged).toBeGreaterThan(SEEDED.numRuns / 3);
});

test("a run never costs more than its cost budget, or than the worst case of its tokens", async () => {
  let charged = 0;
  const binds = fc.asyncProperty(
    rates,
    model,
    outcome,
    promptLength,
    credits,
    async (own, name, parts, length, cost) => {
      const flow = flowWith({ cost });
      const options = { workflows: [flow], store: memoryStore(), clock: manualClock(), price: pricesWith(own) };
      const harness = createHarness({ ...options, model: providerWith(name, parts) });
      const { usage, status, reason }: any = await harness.run(flow, "x".repeat(length));
      expect(reason?.exhausted ?? status).toMatch(/^(?:accepted|cost)$/);
      expect(usage.cost).toBeLessThanOrEqual(cost);
      const most = { tokens: usage.inputTokens + usage.outputTokens, modelCalls: usage.modelCalls };
      expect(usage.cost).toBeLessThanOrEqual(harness.pricing!.worstCost(flow, most)!);
      if (usage.cost > 0) charged += 1;
    },
  );
  await fc.assert(binds, SEEDED);
  expect(charged).toBeGreaterThan(SEEDED.numRuns / 3);
});

test("a price that knows only totals gets a hold of totals, and a meter without one a hold of cache writes", async () => {
  const holdUnder = async (price?) => {
    let usage;
    const meter = { reserve: async (hold) => (({ usage } = hold), true), async settle() {}, async release() {}, price };
    const options = { workflows: [flowWith()], store: memoryStore(), meter, model: scriptedModel(["Done."]) };
    await createHarness(options).run("write", "Hello");
    return usage;
  };
  const totals = await holdUnder((usage) => usage.inputTokens + 3 * usage.outputTokens);
  const { inputTokens } = totals;
  expect(totals).toStrictEqual({ inputTokens, outputTokens: 8_192, estimated: true });
  expect(await holdUnder()).toEqual({ ...totals, cacheWriteTokens: inputTokens, cacheWrite1hTokens: inputTokens });
});
