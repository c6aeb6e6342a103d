import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { Words } from "../../integrations/http/chat/words.ts";
import { pacedModel } from "../streams/paced-model.ts";
import { SDKS } from "./chat-client.ts";
import { PATIENT, page } from "./message-page.ts";
import { holdTimers, site } from "./site.ts";

const polite = { checks: (check: any) => [check.constraint("rude", (text: string) => !text.includes("fool"))] };
const WARNING = "… [This reply was interrupted. Please disregard it.]";

describe.each(SDKS)("on ai $version", (sdk) => {
  /** A page whose first reply has got as far as "Good ". */
  async function speaking(options: Parameters<typeof page>[1] = {}) {
    const { model, call } = pacedModel();
    const clock = manualClock();
    const shown = await page(sdk, { ...options, harness: { model, clock } });
    const sent = shown.chat.sendMessage({ text: "Hi" });
    (await call()).say("Good ");
    await expect.poll(() => shown.chat.texts.join("") + shown.chat.draft, PATIENT).toBe("Good ");

    async function replay() {
      (await call()).breakOff();
      const [{ runId }] = (await shown.harness.runs.list()) as [any];
      await expect.poll(async () => (await shown.harness.history(runId)).at(-1)?.to, PATIENT).toBe("recoverable");
      await clock.advance(30_000);
      return call(1);
    }
    return { ...shown, call, sent, replay };
  }

  test("without checks, an answer arrives as a text part while it is written", async () => {
    const { chat, call, sent, parts, load, resume } = await speaking();
    expect([chat.status, parts("text"), parts("data-draft")]).toMatchObject([
      "streaming",
      [{ state: "streaming" }],
      [],
    ]);
    expect((await load()).parts).toMatchObject([
      { type: "step-start" },
      { type: "text", text: "Good ", state: "streaming" },
      { type: "data-run", data: { status: "running" } },
    ]);
    (await call()).say("morning");
    (await call()).finish();
    await sent;
    expect([chat.status, parts("text")]).toMatchObject(["ready", [{ text: "Good morning", state: "done" }]]);
    await resume();
  });

  test.each([
    ["a check", polite],
    ["an output schema", { output: z.string() }],
    [
      "a provider's tool",
      { tools: { search: { type: "provider", id: "p.search", inputSchema: z.object({}) } }, risks: { search: "read" } },
    ],
  ])("with %s, it arrives as a draft", async (_, workflow) => {
    const { chat, harness, sent } = await speaking({ workflow });
    expect([chat.draft, chat.texts]).toEqual(["Good ", []]);
    await harness.cancel(chat.lastMessage!.id);
    await sent;
    expect([chat.draft, chat.texts]).toEqual(["", []]);
  });

  test("a draft becomes text once it is accepted", async () => {
    const { chat, call, sent, resume } = await speaking({ workflow: polite });
    (await call()).say("morning");
    (await call()).finish();
    await sent;
    expect([chat.status, chat.texts, chat.draft]).toEqual(["ready", ["Good morning"], ""]);
    await resume();
  });

  test("a repaired answer never stands as text", async () => {
    const model = scriptedModel(["You fool", "Dear reader"]);
    const { chat } = await page(sdk, { workflow: polite, harness: { model } });
    await chat.sendMessage({ text: "Hi" });
    expect([chat.texts, chat.draft]).toEqual([["Dear reader"], ""]);
    expect([...chat.traffic.everShown].join()).not.toContain("fool");
  });

  test("a replay that begins with the same words carries on unseen", async () => {
    const { chat, sent, replay } = await speaking();
    const second = await replay();
    for (const delta of ["Go", "od mor", "ning"]) second.say(delta);
    second.finish();
    await sent;
    expect([chat.status, chat.texts]).toEqual(["ready", ["Good morning"]]);
  });

  test.each(["Hello", "Good"])("a replay that says %j leaves the broken text marked, until a reload", async (text) => {
    const { chat, sent, replay, parts, resume } = await speaking();
    const second = await replay();
    second.say(text);
    second.finish();
    await sent;
    expect(chat.texts).toEqual([`Good ${WARNING}`, text]);
    expect(parts("text").map((part) => part.providerMetadata?.pawl.kind)).toEqual(["withdrawn", undefined]);
    await resume();
    expect(chat.texts).toEqual([text]);
  });

  test("text that breaks off for good is marked, and the chat has an error", async () => {
    const { chat, call, sent } = await speaking({ workflow: { budget: { replays: 0, regenerations: 0 } } });
    (await call()).breakOff();
    await sent;
    expect([chat.error?.message, chat.texts]).toEqual(["The reply broke off before its end.", [`Good ${WARNING}`]]);
  });

  test("text that was withdrawn before the page came is not sent", async () => {
    const leaked = '<tool_call>{"name": "lookup", "arguments": {"order": "A1"}}</tool_call>';
    const { chat, resume } = await page(sdk, { harness: { model: scriptedModel([leaked, "It ships today."]) } });
    await chat.sendMessage({ text: "Hi" });
    await resume();
    expect(chat.texts).toEqual(["It ships today."]);
  });

  test("what the model says before a call stays, once", async () => {
    const preface = Object.assign(reply.call("close", { order: "A1" }), { text: "One moment." });
    const { chat } = await page(sdk, { harness: { model: scriptedModel([preface, "Closed."]) } });
    await chat.sendMessage({ text: "Close it" });
    await chat.respond(true);
    expect(chat.texts).toEqual(["One moment.", "Closed."]);
  });

  test("a marked text that the page holds is not taken for the answer that follows an approval", async () => {
    const { chat, sent, replay, call } = await speaking();
    const second = await replay();
    second.say("One moment.");
    second.send({ type: "tool-call", toolCallId: "a", toolName: "close", input: '{"order":"A1"}' });
    second.finish();
    await sent;
    const responded = chat.respond(true);
    (await call(2)).say("Closed.");
    (await call(2)).finish();
    await responded;
    expect(chat.texts).toEqual([`Good ${WARNING}`, "One moment.", "Closed."]);
  });

  test("a requester reviews a candidate as a call of `review`", async () => {
    const checks = (check: any) => [check.policy("confirm", () => false, { onFail: "review" })];
    const { chat, resume } = await page(sdk, { workflow: { checks, approval: { by: "requester" } } });
    await chat.sendMessage({ text: "Hi" });
    await resume();
    expect([chat.tools, chat.texts]).toMatchObject([
      [{ type: "tool-review", input: { candidate: "Hello there." } }],
      [],
    ]);
    await chat.respond(true);
    expect([chat.tools, chat.texts]).toMatchObject([[{ state: "output-available" }], ["Hello there."]]);
  });

  test("a message that ended with a question is still that question once it is answered", async () => {
    const { chat, send } = await page(sdk);
    await chat.sendMessage({ text: "vague" });
    await chat.sendMessage({ text: "A1" });
    const { text } = await send("user", `/chat/chat/${chat.messages[1]!.id}/stream`);
    expect([text.includes("Which order?"), text.includes("Hello"), chat.texts]).toEqual([
      true,
      false,
      ["Hello there."],
    ]);
  });

  test("a stream does not outlive its login for long, and can be resumed", async () => {
    holdTimers();
    const { model, call } = pacedModel();
    const { url, handler } = await site({
      harness: { model, clock: manualClock() },
      handler: { maxStreamMs: 600_000 },
    });
    const chat = new sdk.Chat(url, "user", (...request) => handler(new Request(...request)));
    const sent = chat.sendMessage({ text: "Hi" });
    (await call()).say("Good ");
    await expect.poll(() => chat.texts, PATIENT).toEqual(["Good "]);
    vi.advanceTimersByTime(600_000);
    await sent;
    expect([chat.error?.message, chat.run]).toEqual([expect.stringContaining("goes on"), undefined]);
    expect(chat.texts).toEqual([`Good ${WARNING}`]);

    (await call()).say("morning");
    (await call()).finish();
    await chat.resumeStream();
    expect([chat.status, chat.messages.length, chat.texts]).toEqual(["ready", 2, ["Good morning"]]);
  });
});

test("the bytes of a long draft grow no faster than the draft", () => {
  const words = new Words([]);
  let bytes = 0;
  for (let word = 0; word < 20_000; word++) {
    words.hear("text", "word ");
    for (const chunk of words.flush()) bytes += JSON.stringify(chunk).length;
  }
  expect(bytes).toBeGreaterThan(100_000);
  expect(bytes / 100_000).toBeLessThan(60);
});
