import { setImmediate } from "node:timers/promises";
import { createOpenAI } from "@ai-sdk/openai";
import { replay, replayAll } from "pawl/replay";
import { reply, type Script, scriptedModel } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { chatReply, startProviderServer } from "../support/provider-server.ts";
import { clerk, desk, echo, shop, speaker } from "./setup.ts";

const reworded = speaker({ instructions: "Shout it." });

test("only the requests that were not recorded go to the live model", async () => {
  const judged = speaker({ checks: (check) => [check.judge("unkind", { criteria: "It is kind." })] });
  const { harness } = desk([speaker()], echo, { price: ({ outputTokens }) => outputTokens });
  const { runId } = await harness.run("speaker", "hello");
  const model = scriptedModel([
    reply.json({ pass: true, reason: "" }, { usage: { inputTokens: 30, outputTokens: 5 } }),
  ]);
  expect(await replay(harness, runId, { workflow: judged, model })).toMatchObject({
    verdict: "same",
    modelCalls: [{ source: "recording" }, { source: "live" }],
    live: { modelCalls: 1, tokens: 35, cost: 5 },
    after: { usage: { modelCalls: 2 } },
  });
});

test("a new prompt in a thread is sent the history of its time, and meets the recorded decision and result", async () => {
  const { harness, decide } = desk([shop()], clerk);
  await harness.run("shop", "Hello there", { thread: "t" });
  const { runId } = await decide((await harness.run("shop", "Refund A1", { thread: "t" })).runId);
  await harness.run("shop", "Much later", { thread: "t" });
  const model = scriptedModel(clerk, { modelId: "another" });
  const report = await replay(harness, runId, { workflow: shop({}, { instructions: "Be brief." }), model });
  expect(report).toMatchObject({
    verdict: "changed",
    difference: { path: "value" },
    after: { receipts: [{ reviewer: "grace" }] },
  });
  expect(model.calls.map(({ text }) => [text.includes("Hello there"), text.includes("Much later")])).toEqual([
    [true, false],
    [true, false],
  ]);
});

test.each([{ modelCalls: 5 }, { tokens: 30_000 }, { cost: 50_000 }])(
  "the limit %j holds for a whole selection at once",
  async (limit) => {
    const price = ({ inputTokens, outputTokens }) => inputTokens + 2 * outputTokens;
    const { harness } = desk([speaker()], echo, { price });
    for (let run = 0; run < 20; run++) await harness.run("speaker", `run ${run}`);
    const billed = { modelCalls: 0, tokens: 0, cost: 0 };
    // It writes all that it may, and takes long enough for calls to overlap.
    const model = scriptedModel(async ({ options: { maxOutputTokens: outputTokens = 100 } }) => {
      const usage = { inputTokens: 10, outputTokens };
      for (let turn = 0; turn < 10; turn++) await setImmediate();
      Object.assign(billed, {
        modelCalls: billed.modelCalls + 1,
        tokens: billed.tokens + 10 + outputTokens,
        cost: billed.cost + price(usage),
      });
      return reply.text("LOUD", { usage });
    });
    const { live, verdicts, differing } = await replayAll(
      harness,
      {},
      { workflow: reworded, model, limit, concurrency: 8 },
    );
    const [[line, most]] = Object.entries(limit) as [[keyof typeof live, number]];
    expect(live).toEqual(billed);
    expect(billed[line]).toBeLessThanOrEqual(most);
    expect(billed[line]).toBeGreaterThan(0.9 * most);
    expect(verdicts).toMatchObject({ changed: billed.modelCalls, diverged: 20 - billed.modelCalls });
    expect(differing.filter(({ difference }) => difference.kind === "limit")).toHaveLength(verdicts.diverged);
  },
);

test("a live model needs a limit for a selection, and a price for a limit on cost", async () => {
  const { harness, model } = desk([speaker()], echo);
  await harness.run("speaker", "hello");
  await expect(replayAll(harness, {}, { workflow: reworded, live: true })).rejects.toThrow(/needs a `limit`/);
  await expect(replayAll(harness, {}, { workflow: reworded, live: true, limit: { cost: 5 } })).rejects.toThrow(
    /needs a `price`/,
  );
  await expect(replayAll(harness, {}, { live: true, limit: { calls: 5 } as never })).rejects.toThrow(/calls/);
  expect(model.calls).toHaveLength(1);
});

test("a signal stops a selection, which says that it is a part", async () => {
  const { harness } = desk([speaker()], echo);
  for (let run = 0; run < 6; run++) await harness.run("speaker", "hello");
  const stopper = new AbortController();
  const summary = await replayAll(
    harness,
    {},
    { signal: stopper.signal, concurrency: 1, onReport: () => stopper.abort() },
  );
  expect(summary).toMatchObject({ isPartial: true, verdicts: { same: 1 } });
});

describe.each(["live", "model"])("under a limit on tokens, `%s` finds the length of reply", (option) => {
  async function tried(script: Script) {
    let answer = echo;
    const { harness } = desk([speaker()], (call) => answer(call));
    const { runId } = await harness.run("speaker", "hello");
    answer = script;
    const how = option === "live" ? { live: true } : { model: scriptedModel(script, { modelId: "another" }) };
    return replay(harness, runId, { ...how, workflow: reworded, limit: { tokens: 1_000_000 } });
  }

  test("that a small model takes", async () => {
    const refusal = reply.httpError(400, { body: "max_tokens must be at most 4096" });
    const { verdict, live } = await tried(({ options }) => (options.maxOutputTokens! > 4_096 ? refusal : "hello"));
    expect([verdict, live.modelCalls]).toEqual(["same", 2]);
  });

  test("that a long answer needs", async () => {
    const cutOff = reply.cutOff("hel");
    const { verdict, live } = await tried(({ options }) => (options.maxOutputTokens! < 20_000 ? cutOff : "hello"));
    expect([verdict, live.modelCalls]).toEqual(["same", 2]);
  });
});

test.each([
  [401, "provider_unauthorized"],
  [503, "provider_unavailable"],
])("a provider that answers %i today is no change in the run", async (status, code) => {
  let outages = 0;
  const server = await startProviderServer(() =>
    outages-- > 0
      ? { status, headers: { "retry-after": "0" }, body: { error: { message: "Not today" } } }
      : chatReply({ content: "hello" }),
  );
  onTestFinished(server.stop);
  const model = createOpenAI({ baseURL: server.baseURL, apiKey: "test" }).chat("gpt-4o-mini");
  const { harness } = desk([speaker()], echo, { model });
  const { runId } = await harness.run("speaker", "hello");
  const options = { workflow: speaker({ instructions: "Shout it.", budget: { replays: 1 } }), live: true };

  outages = 1;
  expect((await replay(harness, runId, options)).verdict).toBe(status === 503 ? "same" : "diverged");
  outages = Infinity;
  expect(await replay(harness, runId, options)).toMatchObject({
    verdict: "diverged",
    difference: { state: "invoking", message: expect.stringContaining(code) },
  });
});

test("a signal stops the live call in flight, and those that wait for it are not sent", async () => {
  const { harness } = desk([speaker()], echo);
  for (let run = 0; run < 3; run++) await harness.run("speaker", "hello");
  const stopper = new AbortController();
  const model = scriptedModel(async () => {
    for (let turn = 0; turn < 50; turn++) await setImmediate();
    stopper.abort();
    return "hello";
  });
  const options = { workflow: reworded, model, limit: { tokens: 10_000 }, signal: stopper.signal };
  const { isPartial, live } = await replayAll(harness, {}, options);
  expect([isPartial, live.modelCalls, model.calls.length]).toEqual([true, 1, 1]);
  expect(model.calls[0]!.options.abortSignal!.aborted).toBe(true);
});
