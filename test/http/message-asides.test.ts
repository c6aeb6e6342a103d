import { tool } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { pacedModel } from "../streams/paced-model.ts";
import { SDKS } from "./chat-client.ts";
import { PATIENT, page } from "./message-page.ts";
import { site } from "./site.ts";

const SOURCES = [
  { type: "source", sourceType: "url", id: "a", url: "https://internal-wiki.invalid/a", title: "A" },
  { type: "source", sourceType: "document", id: "b", mediaType: "text/plain", title: "B" },
];

describe.each(SDKS)("on ai $version", (sdk) => {
  test.each([
    ["audit", { state: "output-available", preliminary: true, output: { done: 1 } }],
    ["outcome", { state: "input-available" }],
  ] as const)("at %s, a tool at work is shown as %j", async (detail, shown) => {
    let finish!: (output: string) => void;
    const finished = new Promise<string>((resolve) => (finish = resolve));
    const scan = tool({
      input: z.object({}),
      risk: "read",
      run: (_, { progress }) => (progress({ done: 1 }), finished),
    });
    const model = scriptedModel([reply.call("scan"), "Scanned."]);
    const { chat, load, resume } = await page(sdk, { workflow: { tools: { scan } }, harness: { model }, detail });
    const sent = chat.sendMessage({ text: "Scan" });
    await expect.poll(() => chat.tools, PATIENT).toMatchObject([shown]);
    expect((await load()).parts[1]).toMatchObject(shown);
    finish("clean");
    await sent;
    await resume();
    expect(chat.tools[0]).toMatchObject({ output: detail === "audit" ? "clean" : null, preliminary: undefined });
  });

  test.each([
    ["audit", ["source-url", "source-document"]],
    ["outcome", []],
  ] as const)("at %s, the answer's sources are %j", async (detail, types) => {
    const { model, call } = pacedModel();
    const { chat, resume } = await page(sdk, { harness: { model }, detail });
    const sent = chat.sendMessage({ text: "Hi" });
    const { say, send, finish } = await call();
    say("See these.");
    SOURCES.forEach(send);
    finish();
    await sent;
    expect(chat.lastMessage?.parts.map(({ type }) => type)).toEqual(["step-start", "text", ...types, "data-run"]);
    await resume();
  });
});

test.each([
  ["everything", "?include=reasoning,source", ["reasoning", "source"]],
  ["everything", "", []],
  ["audit", "?include=reasoning,source", ["source"]],
  ["outcome", "?include=reasoning,source,progress", []],
] as const)("at %s, the events of /stream%s include %j", async (detail, query, expected) => {
  const { model, call } = pacedModel();
  const { run, send } = await site({
    workflow: { stream: true },
    harness: { model },
    handler: { detail: () => detail },
  });
  const running = run("Hi");
  const speaker = await call();
  [{ type: "reasoning-delta", id: "r", delta: "Hm." }, ...SOURCES].forEach(speaker.send);
  speaker.say("Hello");
  speaker.finish();
  const { runId } = await running;
  const { text } = await send("user", `/runs/${runId}/stream${query}`);
  const names = new Set([...text.matchAll(/^event: (\w+)/gm)].map(([, name]) => name));
  expect(names).toEqual(new Set(["event", "text", "result", ...expected]));
  expect((await send("user", `/runs/${runId}/stream?include=pending`)).status).toBe(400);
});
