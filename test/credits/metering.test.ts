import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { chatReply, eventStream, startProviderServer } from "../support/provider-server.ts";
import { eachStore } from "../support/stores.ts";
import { ACME, billing, counting, GRANT, patched, price, RIGHT, until, using, WRONG } from "./setup.ts";

async function provider(handler) {
  const server = await startProviderServer(handler);
  onTestFinished(server.stop);
  return { ...server, model: createOpenAICompatible({ name: "loopback", baseURL: server.baseURL })("test") };
}

const BUSY = reply.httpError(429, { headers: { "retry-after-ms": "1" } });
const charged = (...credits: number[]) => credits.map((each) => ({ state: "charged", credits: each }));

eachStore((open) => {
  test("a repair is an attempt of its own, and the run, its history and the ledger agree", async () => {
    const { run, worker, attempts, balance } = await billing(open(), [WRONG, RIGHT]);
    const { runId, usage } = await run();
    const entries = await attempts();
    expect(entries).toMatchObject(charged(40, 70).map((entry) => ({ ...entry, runId, estimated: false })));
    const ids = (await worker().history(runId)).filter(({ to }) => to === "invoking").map(({ attempt }) => attempt.id);
    expect(entries.map(({ id }) => id)).toEqual(ids);
    expect([usage.cost, await balance()]).toEqual([110, { available: GRANT - 110, held: 0 }]);
  });

  test("the same input in another run is billed again, and the same key is not", async () => {
    const { worker, flow, attempts } = await billing(open(), () => RIGHT);
    for (const key of ["a", "b", "a"]) await worker().run(flow, "Count", { ...ACME, key });
    expect(await attempts()).toMatchObject(charged(70, 70));
  });

  test("routers and judges are billed, each at its own model", async () => {
    const router = scriptedModel([reply.json({ route: "b" }, using(1, 1))], { modelId: "router" });
    const judge = scriptedModel([reply.json({ reason: "", pass: true }, using(2, 2))], { modelId: "judge" });
    const flow = counting({
      routes: { a: {}, b: {} },
      router: { model: router },
      checks: (check) => [check.judge("sensible", { criteria: "It is sensible.", model: judge })],
    });
    const { run, attempts } = await billing(open(), [RIGHT], flow);
    expect(await run()).toMatchObject({ status: "accepted", usage: { modelCalls: 3, cost: 82 } });
    expect(await attempts()).toMatchObject([
      { model: "router", credits: 4 },
      { model: "scripted", credits: 70 },
      { model: "judge", credits: 8 },
    ]);
  });

  test("a replay has a new hold, and the refusal before it costs nothing", async () => {
    const { run, attempts } = await billing(open(), [BUSY, RIGHT]);
    expect((await run()).status).toBe("accepted");
    expect(await attempts()).toMatchObject([{ state: "released", credits: 0 }, ...charged(70)]);
  });

  test("the transport's retries share one hold", async () => {
    const { run, attempts, holds, model, clock } = await billing(open(), [BUSY, BUSY, RIGHT]);
    const running = run({ transport: { attempts: 3 } });
    await until(async () => (await clock.advance(1), model.calls.length === 3));
    expect((await running).usage.modelCalls).toBe(1);
    expect(holds.length).toBe(1);
    expect(await attempts()).toMatchObject(charged(70));
  });

  test("retries that are each paid for cost no more than was held", async () => {
    const { run, attempts, holds, clock } = await billing(open(), [], counting({ budget: { replays: 0 } }));
    // Each reply writes nearly all that it may, and then breaks off.
    const { model } = await provider(({ body }) =>
      chatReply({ content: '{"count":' }, "error", { prompt_tokens: 10, completion_tokens: body.max_tokens - 1 }),
    );
    let result;
    void run({ model, transport: { attempts: 3 } }).then((ended) => (result = ended));
    await until(async () => (await clock.advance(5), result));
    const [{ credits }] = await attempts();
    expect(result.reason.code).toBe("reply_interrupted");
    expect(credits).toBeGreaterThan(0);
    expect(credits).toBeLessThanOrEqual(price(holds[0].usage));
  });

  test.each([
    [undefined, 8_192],
    [200, 200],
  ])("with maxOutputTokens %s, the call may write the %i tokens that are held", async (maxOutputTokens, most) => {
    let during;
    const script = async () => ((during = await balance()), RIGHT);
    const { run, holds, model, balance } = await billing(open(), script, counting({ settings: { maxOutputTokens } }));
    await run();
    expect([model.calls[0].options.maxOutputTokens, holds[0].usage.outputTokens]).toEqual([most, most]);
    expect(during).toEqual({ available: GRANT - price(holds[0].usage), held: price(holds[0].usage) });
  });

  test("the hold covers the thinking that Anthropic's package adds to the output limit", async () => {
    const { baseURL, requests } = await provider(() => ({ status: 401 }));
    const providerOptions = { anthropic: { thinking: { type: "enabled", budgetTokens: 10_000 } } };
    const { run, holds } = await billing(open(), [], counting({ settings: { providerOptions } }));
    await run({ model: createAnthropic({ baseURL, apiKey: "test" })("claude-sonnet-4-5") });
    expect(requests[0].body.thinking).toMatchObject({ type: "enabled" });
    expect(requests[0].body.max_tokens).toBeLessThanOrEqual(holds[0].usage.outputTokens);
  });

  test("too little credit makes no call, and is not replayed", async () => {
    const { run, model, holds, balance } = await billing(open(), [RIGHT], counting(), 100);
    expect(await run()).toMatchObject({ status: "failed", reason: { code: "credit_refused" }, usage: { cost: 0 } });
    expect([model.calls.length, holds.length, await balance()]).toEqual([0, 1, { available: 100, held: 0 }]);
  });

  test("one tenant can't spend another's credit", async () => {
    const { worker, flow, balance } = await billing(open(), [RIGHT]);
    for (const tenant of ["globex", undefined])
      expect(await worker().run(flow, "Count", { tenant })).toMatchObject({ reason: { code: "credit_refused" } });
    expect((await balance()).available).toBe(GRANT);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("down"))],
    ["holds, and loses its answer", (meter, hold) => meter.reserve(hold).then(() => Promise.reject(new Error("down")))],
  ])("a meter that %s lets no call through, and holds nothing", async (_, reserve) => {
    const { run, meter, model, balance } = await billing(open(), [RIGHT]);
    const result = await run({ meter: patched(meter, { reserve: (hold) => reserve(meter, hold) }) });
    expect(result).toMatchObject({ status: "failed", reason: { code: "meter_unavailable" } });
    expect([model.calls, await balance()]).toEqual([[], { available: GRANT, held: 0 }]);
  });

  test("a meter that never answers lets no call through", async () => {
    const { run, meter, model, clock } = await billing(open(), [RIGHT], counting({ budget: { replays: 0 } }));
    const reserve = () => (void clock.advance({ seconds: 30 }), new Promise<never>(() => {}));
    expect((await run({ meter: patched(meter, { reserve }) })).reason.code).toBe("meter_unavailable");
    expect(model.calls).toEqual([]);
  });

  test("a reply with no usage is charged, and marked as estimated", async () => {
    const { model } = await provider(() => chatReply({ content: '{"count":3}' }, "stop", null));
    const { run, attempts } = await billing(open(), []);
    const { status, usage } = await run({ model });
    expect([status, usage.estimated, usage.inputTokens > 0, usage.outputTokens > 0]).toEqual([
      "accepted",
      true,
      true,
      true,
    ]);
    expect(await attempts()).toMatchObject([{ state: "charged", estimated: true, credits: price(usage) }]);
  });

  test("a stream that is aborted halfway is charged as estimated, and its hold is closed", async () => {
    const delta = { choices: [{ index: 0, delta: { content: "Once upon a time there was " } }] };
    const { model, requests } = await provider(() => eventStream([delta], "stall"));
    const { worker, flow, attempts, balance, clock } = await billing(
      open(),
      [],
      counting({ output: undefined, stream: true }),
    );
    const harness = worker({ model });
    const { runId } = await harness.start(flow, "Tell a story", ACME);
    let hasText = false;
    const reading = (async () => {
      for await (const item of harness.stream(runId)) hasText ||= item.type === "text";
    })();
    await until(async () => (await clock.advance(5), hasText));
    await harness.cancel(runId);
    await requests[0].closed;
    await until(async () => (await balance()).held === 0);

    const [entry] = await attempts();
    expect(entry).toMatchObject({ state: "charged", estimated: true, credits: price(entry) });
    expect(entry.outputTokens).toBeGreaterThan(0);
    expect((await balance()).available).toBe(GRANT - entry.credits);
    await clock.advance(1_000);
    await reading;
  });

  test("a reply that comes after a cancellation is charged in full, and changes nothing", async () => {
    const script = async () => (await worker().cancel(holds[0].runId), RIGHT);
    const { run, worker, holds, attempts } = await billing(open(), script);
    expect((await run()).status).toBe("cancelled");
    expect(await attempts()).toMatchObject([{ state: "charged", credits: 70, estimated: false }]);
  });

  test("a call that times out is charged for its prompt", async () => {
    const script = () => (void clock.advance({ minutes: 30 }), reply.hang());
    const { run, clock, attempts } = await billing(open(), script, counting({ budget: { replays: 0 } }));
    const { reason, usage } = await run();
    expect([reason.code, usage.inputTokens > 0]).toEqual(["model_timeout", true]);
    expect(await attempts()).toMatchObject([{ state: "charged", estimated: true, credits: usage.inputTokens }]);
  });
});
