import { tool as sdkTool } from "ai";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import { agent, asPrompt, attemptsOf, breaksOf, callsOf, decide, refund } from "./setup.ts";

eachStore((open) => {
  test("a call reads back with its model, messages, tools, settings, reply and usage", async () => {
    const usage = { inputTokens: 31, outputTokens: 4 };
    const model = scriptedModel([reply.call("lookup", { n: 7 }), reply.text("Seven.", { usage })]);
    const options = { model, instructions: "Be kind.", settings: { temperature: 0 }, budget: { tokens: 20_000 } };
    const { harness, run } = agent({ ...options, toolChoice: "required" }, { store: open() });
    const [first, second] = await callsOf(harness, (await run()).runId);
    expect(first!.settings).toEqual({ temperature: 0, maxOutputTokens: 8_192, toolChoice: "required" });
    const ids = { toolCallId: "call_1_1", toolName: "lookup" };
    expect(second).toEqual({
      model: { provider: "scripted", modelId: "scripted" },
      messages: [
        { role: "system", content: "Be kind." },
        { role: "user", content: "Help me." },
        { role: "assistant", content: [{ type: "tool-call", ...ids, input: { n: 7 } }] },
        { role: "tool", content: [{ type: "tool-result", ...ids, output: { type: "json", value: { found: 7 } } }] },
      ],
      tools: model.calls[1]!.tools.map(({ name, inputSchema }: any) => ({ name, inputSchema })),
      settings: { temperature: 0, maxOutputTokens: 8_192 },
      reply: { role: "assistant", content: [{ type: "text", text: "Seven." }] },
      usage: { ...usage, estimated: false },
    });
  });
});

test("routers', judges', failed and later stages' calls read back too", async () => {
  const verdict = reply.json({ reason: "Fine.", pass: true });
  const model = scriptedModel([reply.json({ route: "b" }), reply.cutOff(), "Draft", verdict, "Final"]);
  const draft = {
    routes: { a: {}, b: {} },
    router: true,
    prompt: () => "Draft it.",
    checks: (check: any) => [check.judge("fine", { criteria: "It is fine." })],
  };
  const stages = (all: any) => all.model("draft", draft).model("polish", { prompt: () => "Polish it." });
  const { harness, run } = agent({ stages }, { model });
  const { runId } = await run();
  const calls = await callsOf(harness, runId);
  expect(calls.map(({ messages }) => asPrompt(messages))).toEqual(model.calls.map(({ prompt }) => prompt));
  expect(calls[3]!.settings.responseSchema).toEqual(model.calls[3]!.options.responseFormat!.schema);
  expect(calls.map((call) => call.reply !== undefined)).toEqual([true, false, true, true, true]);
  expect(await breaksOf(harness, runId)).toEqual([undefined, undefined, undefined, undefined, "stage"]);
});

test("it is for admins of the run's tenant, and names an attempt that is not there", async () => {
  const { harness, run } = agent({ model: scriptedModel(["Done"]) });
  const { runId } = await run("Hi", { tenant: "acme", actor: "ada" });
  const [{ id }] = (await attemptsOf(harness, runId)) as [any];
  const as = (tenant: string, roles: string[]) => harness.as({ tenant, actor: "ada", roles }).modelCall(runId, id);
  await expect(as("acme", [])).rejects.toMatchObject({ code: "forbidden" });
  await expect(as("globex", ["admin"])).rejects.toMatchObject({ code: "run_not_found" });
  expect((await as("acme", ["admin"])).messages).toHaveLength(1);
  for (const wrong of ["other", undefined as never])
    await expect(harness.modelCall(runId, wrong)).rejects.toThrow(/no such attempt/);
});

test("a key in the provider options is sent, and is not stored", async () => {
  const model = scriptedModel(["Done"]);
  const providerOptions = { gateway: { byok: [{ apiKey: "hunter2" }], order: ["vertex"] } };
  const { harness, store, run } = agent({}, { model, resolve: () => ({ settings: { providerOptions } }) });
  const { runId } = await run();
  expect(model.calls[0]!.options.providerOptions).toEqual(providerOptions);
  expect(JSON.stringify(await store.payloads(runId))).not.toContain("hunter2");
  const [call] = await callsOf(harness, runId);
  expect(call!.settings.providerOptions).toEqual({ gateway: { byok: [{ apiKey: "[secret]" }], order: ["vertex"] } });
});

/** Changes every part of a value that can be changed. */
function vandalise(value: any): true {
  if (value instanceof Uint8Array) value.fill(0);
  else if (typeof value === "object" && value !== null) {
    for (const key of Object.keys(value))
      if (vandalise(value[key]) && typeof value[key] === "string") value[key] = "edited";
    if (Array.isArray(value)) value.push({ role: "user", content: "edited" });
  }
  return true;
}

test("what an SDK tool, an input guard or a caller does to its messages reaches no model and no other reader", async () => {
  const model = scriptedModel([reply.call("lookup", { n: 1 }), reply.call("peek"), reply.call("refund"), "Done"]);
  const seen: string[] = [];
  const peek = sdkTool({ inputSchema: z.object({}), execute: (_, { messages }) => vandalise(messages) });
  const { harness, run } = agent({
    model,
    dynamicTools: () => ({ peek }) as any,
    risks: { peek: "read" },
    inputGuards: {
      first: ({ messages }) => vandalise(messages),
      second: ({ messages, text }) => seen.push(JSON.stringify(messages), text) > 0,
    },
  });
  const waiting = await run([{ role: "user", content: [{ type: "image", image: new Uint8Array([1, 2, 3]) }] }]);
  vandalise(waiting.messages);
  const done = await decide(harness, waiting.runId);
  expect(done.status).toBe("accepted");
  expect(JSON.stringify([seen, model.calls.map(({ prompt }) => prompt), done])).not.toContain("edited");
  const stored = (await callsOf(harness, done.runId)).at(-1)!.messages;
  expect(stored.slice(1)).toEqual(model.calls.at(-1)!.prompt.slice(1));
  expect(model.calls.at(-1)!.prompt[0]!.content[0]).toMatchObject({ data: new Uint8Array([1, 2, 3]) });
});

test("what middleware does to one request is not in the next", async () => {
  const model = scriptedModel(({ prompt }, index) => {
    for (const message of prompt as any[]) {
      if (message.role === "system") message.content += "!";
      else if (message.role === "user") message.content[0].text += "!";
      else if (index < 18) message.content[0].toolName += "!";
    }
    (prompt.at(-1) as any).providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
    return index < 18 ? reply.call("lookup", { n: index }) : "Done";
  });
  const { harness, run } = agent({ model, instructions: "Be kind." });
  const { runId } = await run();
  const { text, prompt } = model.calls[18]!;
  expect(text).toMatch(/^Be kind\.\n\nHelp me\.\n/);
  expect(prompt.slice(2, -1)).toEqual((await callsOf(harness, runId))[18]!.messages.slice(2, -1));
});

test("a result prints, compares and is assigned to as plain data", async () => {
  const { inspect } = await import("node:util");
  const result = await agent({ model: scriptedModel([reply.call("lookup", { n: 7 }), "Done"]) }).run();
  expect(inspect(result, { depth: 9 })).toContain("found: 7");
  expect(structuredClone(result)).toEqual(JSON.parse(JSON.stringify(result)));
  result.messages.pop();
  expect(result.messages).toHaveLength(2);
  result.messages = [];
  expect({ ...result }.messages).toEqual([]);
});

test("a write that happened after all is corrected at the end, and what the model was told stays", async () => {
  const clock = manualClock();
  let finish!: (output: string) => void;
  const slow = { ...refund, timeoutMs: 1_000, run: () => new Promise((resolve) => (finish = resolve)) };
  const model = scriptedModel([reply.call("slow"), reply.call("refund", { n: 2 }), "Done"]);
  const { harness, run } = agent({ model, tools: { slow, refund } }, { clock });
  const { runId } = await run();
  const unknown = decide(harness, runId);
  await expect.poll(() => finish).toBeDefined();
  await clock.advance(1_000);
  await harness.reconcile(runId, { callId: (await unknown).unknownWrites[0]!.callId, happened: false });
  await harness.wait(runId);
  finish("Paid late.");
  await expect.poll(async () => (await harness.get(runId)).receipts).toHaveLength(1);
  await decide(harness, runId);
  const [, second, third] = model.calls as [any, any, any];
  expect(third.prompt.slice(0, second.prompt.length)).toEqual(second.prompt);
  expect(third.prompt.slice(-3).map(({ role }: any) => role)).toEqual(["tool", "assistant", "user"]);
  expect(third.text).toMatch(/had no effect.*Correction: your earlier call of slow .* Paid late/s);
});

test("a format 1 run's answers stay ahead of its turn, and feedback that it has answered doesn't come again", async () => {
  const model = scriptedModel(["Bad", reply.call("refund"), "Done"]);
  const options = {
    model,
    requires: { unclear: (_: unknown, { answers }: any) => answers.length > 0 || "Which order?" },
    checks: (check: any) => [check.constraint("bad", (text: string) => text !== "Bad")],
  };
  const { harness, store, run } = agent(options);
  const { runId } = await run();
  await harness.answer(runId, "A-17");
  await harness.wait(runId);
  // The record as 0.1.0 would have left it.
  const { load } = store;
  store.load = async (id) => {
    const stored = (await load(id))!;
    const record = JSON.parse(stored.record);
    if (record.state !== "awaitingApproval") return stored;
    const context = { ...record.context, conversation: undefined, feedback: { kind: "repair" } };
    return { ...stored, record: JSON.stringify({ ...record, format: 1, context }) };
  };
  expect((await decide(harness, runId)).status).toBe("accepted");
  expect(model.calls[2]!.text).toBe("Help me.\n\nWhich order?\n\nA-17\n\nrefund({})\n\nRefunded.");
});
