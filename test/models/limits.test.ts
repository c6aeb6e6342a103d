import { createOpenAI } from "@ai-sdk/openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, latch, never, rig } from "../loop/rig.ts";
import { chatReply, eventStream } from "../support/provider-server.ts";
import { asking, inPhases, refusing, saying, serving } from "./setup.ts";

function metering(mostOutputTokens = Infinity) {
  const holds: any[] = [];
  const reserve = async (hold) => hold.usage.outputTokens <= mostOutputTokens && holds.push(hold) > 0;
  return { holds, meter: { reserve, settle: async () => {}, release: async () => {} } };
}

describe("the deadline", () => {
  test.each([130, 320, 1_500])("lets a model take %i s by default, within its hold", async (seconds) => {
    const thinking = latch();
    const { chat: model, requests } = await serving(async () => (await thinking.wait(), chatReply({ content: "Yes" })));
    const { meter, holds } = metering();
    const { run, clock } = rig(asking(), [], { model, meter });
    const result = run();
    await thinking.entered;
    await clock.advance({ seconds });
    thinking.release(true);
    expect(await result).toMatchObject({ status: "accepted" });
    expect(requests).toHaveLength(1);
    expect(holds[0].expiresAtMs).toBeGreaterThan(clock.now());
  });

  test("ends a call after half an hour, which is not bought again", async () => {
    const { chat: model, requests } = await serving(never);
    const { run, clock } = rig(asking(), [], { model });
    const result = run();
    await eventually(() => expect(requests).toHaveLength(1));
    await clock.advance({ minutes: 30 });
    expect(await result).toMatchObject({ reason: { code: "model_timeout" }, usage: { modelCalls: 1 } });
  });

  test.each([
    ["is not replayed if the model was still writing", 9_000, "failed"],
    ["is replayed if the stream had stalled", 0, "accepted"],
  ])("a short one %s", async (_, writesAtMs, status) => {
    const writing = latch();
    const words = eventStream([{ choices: [{ index: 0, delta: { content: "Half" } }] }], "stall");
    const { chat: model } = await serving(async (request, index) =>
      index === 0 ? (await writing.wait(), words) : saying("Yes")(request, index),
    );
    const { start, harness, clock, store } = rig(asking({ stream: true }), [], {
      model,
      transport: { timeoutMs: 10_000 },
    });
    const runId = await start();
    await writing.entered;
    await clock.advance(writesAtMs);
    writing.release(true);
    await eventually(async () => expect(await store.text(runId, 0)).toHaveLength(1));
    await clock.advance(11_000 - writesAtMs);
    await eventually(async () => expect(await harness.get(runId)).toMatchObject({ status }));
  });

  describe("and the limits of Node's fetch, here cut from 300 s to 1 ms", () => {
    async function impatient(handler) {
      const { settings, requests } = await serving(handler);
      // Node makes its dispatcher when fetch's classes are first used.
      new Headers();
      const Agent = globalThis[Symbol.for("undici.globalDispatcher.1")].constructor;
      const dispatcher = new Agent({ headersTimeout: 1, bodyTimeout: 1 });
      onTestFinished(() => dispatcher.destroy());
      const send = (url, init) => fetch(url, { ...init, dispatcher });
      return { send, requests, url: settings.baseURL, model: createOpenAI({ ...settings, fetch: send }).chat("o3") };
    }

    test("are lifted for a long call, and for no other request", async () => {
      const thinking = latch();
      const { model, send, url, requests } = await impatient(
        async () => (await thinking.wait(), chatReply({ content: "Yes" })),
      );
      const result = rig(asking(), [], { model, transport: { timeoutMs: 900_000 } }).run();
      await thinking.entered;
      await expect(send(url, {})).rejects.toMatchObject({ cause: { code: "UND_ERR_HEADERS_TIMEOUT" } });
      thinking.release(true);
      expect(await result).toMatchObject({ status: "accepted", usage: { modelCalls: 1 } });
      expect(requests[0].body.stream).toBeUndefined();
    });

    test("end a call that they do stop, without a replay", async () => {
      const { model } = await impatient(never);
      const result = await rig(asking(), [], { model, transport: { timeoutMs: 60_000 } }).run();
      expect(result).toMatchObject({ reason: { code: "model_timeout" }, usage: { modelCalls: 1 } });
    });
  });
});

describe("Pawl's own output limit", () => {
  const tooLarge = (most: number) => `max_tokens is too large. This model supports at most ${most} completion tokens.`;

  /** A model whose answer takes `needs` tokens. Above `most` it complains, or with no complaint stops there. */
  async function writer(needs: number, most = Infinity, complaint = tooLarge(most)) {
    const { chat: model, bodies } = await serving(({ body }) => {
      if (complaint && body.max_tokens > most) return refusing(complaint);
      const completion_tokens = Math.min(needs, most, body.max_tokens ?? Infinity);
      const finish = completion_tokens < needs ? "length" : "stop";
      return chatReply({ content: "Words" }, finish, { prompt_tokens: 9, completion_tokens });
    });
    return { model, limits: () => bodies().map(({ max_tokens }) => max_tokens) };
  }

  test.each([
    ["rises after a cut-off", [12_000], "accepted", [8_192, 32_768]],
    ["rises as far as the model allows", [12_000, 16_384], "accepted", [8_192, 32_768, 16_384]],
    ["is not tried again where it is the model's own", [12_000, 8_192], "failed", [8_192, 32_768]],
    ["is not tried again after it was lowered", [12_000, 4_096], "failed", [8_192, 4_096]],
    ["does not rise above one that the server keeps to itself", [12_000, 4_096, ""], "failed", [8_192]],
  ])("%s, under a hold that covers it", async (_, traits, status, sent) => {
    const { model, limits } = await writer(...(traits as [number]));
    const { meter, holds } = metering();
    const result: any = await rig(asking(), [], { model, meter }).run();
    expect([result.status, result.reason?.code]).toEqual([status, status === "failed" ? "reply_cut_off" : undefined]);
    expect(limits()).toEqual(sent);
    expect(holds.map(({ usage }) => usage.outputTokens)).toEqual(sent);
  });

  test.each([
    [tooLarge(4_096), 4_096],
    [
      "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens for claude-3-haiku-20240307",
      4_096,
    ],
    ["The maximum tokens you requested exceeds the model limit of 2048.", 2_048],
    [
      "It has a maxOutputTokens value of 8192 but the supported range is from 1 (inclusive) to 4097 (exclusive).",
      4_096,
    ],
    ["`max_tokens` must be less than or equal to `4096`, the maximum is less than the `context_window`", 4_096],
    ["Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", 4_096],
    ["max_tokens is too large for this model", 4_096],
    [
      "'max_tokens' is too large: 8192. This model's maximum context length is 4096 tokens and your request has 96 input tokens",
      4_000,
    ],
    ["`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 96 `inputs` tokens and 8192 `max_new_tokens`", 4_000],
  ])("comes down after %j", async (complaint, most) => {
    const { model, limits } = await writer(100, most, complaint);
    expect(await rig(asking(), [], { model, meter: metering().meter }).run()).toMatchObject({ status: "accepted" });
    expect(limits()).toEqual([8_192, most]);
  });

  test("fits from the start in the model's later runs", async () => {
    const { model, limits } = await writer(100, 4_096);
    const { run } = rig(asking({ budget: { tokens: 50_000 } }), [], { model });
    await run();
    await run();
    expect(limits()).toEqual([8_192, 4_096, 4_096]);
  });

  test("stays raised for a repair", async () => {
    const { model, limits } = await writer(12_000);
    let checked = 0;
    const flow = asking({ checks: (check) => [check.constraint("twice", () => checked++ > 0 || "Again.")] });
    await rig(flow, [], { model, meter: metering().meter }).run();
    expect(limits()).toEqual([8_192, 32_768, 32_768]);
  });

  test("rises less where the balance doesn't cover it all", async () => {
    const { model, limits } = await writer(12_000);
    expect(await rig(asking(), [], { model, meter: metering(20_000).meter }).run()).toMatchObject({
      status: "accepted",
    });
    expect(limits()).toEqual([8_192, 16_384]);
  });

  test.each(["tokens", "cost"])("rises within the budget's %s, or is not sent again", async (line) => {
    const price = ({ outputTokens }) => outputTokens;
    const enough = await writer(12_000);
    const result = await rig(asking({ budget: { [line]: 25_000 } }), [], { model: enough.model, price }).run();
    expect(result.status).toBe("accepted");
    expect(enough.limits()[1]).toBeLessThanOrEqual(25_000 - 8_192);

    const { model, limits } = await writer(12_000);
    expect(await rig(asking({ budget: { [line]: 15_000 } }), [], { model, price }).run()).toMatchObject({
      reason: { code: "reply_cut_off", exhausted: line },
    });
    expect(limits()).toEqual([8_192]);
  });

  test.each([
    ["the user's, when it cuts a reply off", 1_000, "reply_cut_off"],
    ["the user's, when it is refused", 9_000, "provider_rejected"],
    ["the model's, when none was sent", undefined, "reply_cut_off"],
  ])("never replaces %s", async (_, maxOutputTokens, code) => {
    const { model, limits } = await writer(12_000, 4_096);
    expect(await rig(asking({ settings: { maxOutputTokens } }), [], { model }).run()).toMatchObject({
      reason: { code },
    });
    expect(limits()).toEqual([maxOutputTokens]);
  });
});

const thinking = { type: "enabled", budgetTokens: 30_000 };

test.each([
  ["bedrock", { bedrock: { reasoningConfig: thinking } }, 31_000],
  ["bedrock", { amazonBedrock: { reasoningConfig: thinking } }, 31_000],
  ["bedrock", { anthropic: { thinking: { type: "disabled" } }, bedrock: { reasoningConfig: thinking } }, 31_000],
  ["anthropic", { ownName: { thinking } }, 31_000],
  ["anthropic", { anthropic: { thinking: { type: "enabled" } } }, 2_024],
  ["responses", { openai: { maxCompletionTokens: 31_000 } }, 31_000],
])("on %s, the hold covers what %j allows", async (name, providerOptions, most) => {
  const models = await serving(() => refusing("No."));
  const { meter, holds } = metering();
  await rig(asking({ settings: { maxOutputTokens: 1_000, providerOptions } }), [], {
    model: models[name],
    meter,
  }).run();
  const [{ max_tokens, max_output_tokens, inferenceConfig }] = models.bodies();
  expect(holds[0].usage.outputTokens).toBe(most);
  expect(max_tokens ?? max_output_tokens ?? inferenceConfig.maxTokens).toBeLessThanOrEqual(most);
});

describe("routers and judges", () => {
  const script = inPhases(
    ...['{"route":"b"}', "Yes", '{"pass":true,"reason":""}'].map((text) => ({ final_answer: text })),
  );
  const consulting = (options: object, model?) =>
    asking({
      router: true,
      routes: { a: {}, b: {} },
      checks: (check) => [check.judge("fine", { criteria: "It is fine.", model })],
      ...options,
    });
  const settings = (openai: object) => ({ settings: { providerOptions: { openai } } });
  const unstored = settings({ store: false });

  test.each([
    ["the workflow", unstored, {}, [false, false, false]],
    ["the route", { routes: { a: {}, b: unstored } }, {}, [undefined, false, false]],
    ["resolve", settings({ store: true }), { resolve: () => unstored }, [false, false, false]],
  ])("inherit the provider options of %s", async (_, declared, options, stores) => {
    const { responses: model, bodies } = await serving(script);
    const { run, harness } = rig(consulting(declared), [], { model, ...options });
    const { runId } = await run();
    expect(bodies().map(({ store }) => store)).toEqual(stores);
    const judged = (await harness.history(runId)).findLast(({ transition }) => transition === "invoke")!;
    expect((await harness.modelCall(runId, judged.attempt!.id!)).settings).toMatchObject(unstored.settings);
  });

  test("leave out the answer's conversation, and the tuning of another model", async () => {
    const server = await serving(script);
    const declared = settings({ store: false, previousResponseId: "resp_1", reasoningEffort: "low" });
    await rig(consulting(declared, createOpenAI(server.settings)("o3")), [], { model: server.responses }).run();
    expect(server.bodies().map((body) => [body.store, body.previous_response_id, body.reasoning?.effort])).toEqual([
      [false, undefined, "low"],
      [false, "resp_1", "low"],
      [false, undefined, undefined],
    ]);
  });
});
