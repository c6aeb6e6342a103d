import { tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { Chat } from "../http/chat-client.ts";
import { site } from "../http/site.ts";
import { rig } from "./rig.ts";

const SECRET = "The merger is on Monday.";
const isDiscreet = (value: unknown) => !JSON.stringify(value).includes("merger");
const checks = (check) => [check.policy("embargoed", isDiscreet)];
const tools = { lookup: tool({ input: z.object({}), risk: "read", run: () => "Found" }) };
const common = { id: "news", input: z.string(), tools, stream: true };
const prompt = (text: string) => text;
const blurting = Object.assign(reply.call("lookup", { order: "A1" }), { text: SECRET });

async function everythingSeen(options: object, script = [blurting, "No comment.", "No comment."], more = {}) {
  const made = rig(workflow({ ...common, ...options }), script, more);
  const result = await made.run();
  const streamed = [];
  for await (const item of made.harness.stream(result.runId)) streamed.push(item);
  return { ...made, result, seen: JSON.stringify([result, streamed]) };
}

test.each([
  ["a hard check", { prompt, checks }],
  ["a review", { prompt, checks: (check) => [check.review()] }],
  ["a waiver", { prompt, waiver: true }],
  [
    "a later stage's hard check",
    { stages: (chain) => chain.model("find", { prompt, tools: ["lookup"] }).model("tell", { prompt, checks }) },
  ],
])("text beside a tool call does not get past %s", async (_, options) => {
  const { result, seen } = await everythingSeen(options);
  expect(seen).not.toContain("merger");
  expect(result.messages.slice(0, 2)).toMatchObject([
    { role: "assistant", content: [{ type: "tool-call" }] },
    { role: "tool", content: [{ output: { value: "Found" } }] },
  ]);
});

test("the model still sees what it said, and so does everyone where no check could refuse it", async () => {
  expect((await everythingSeen({ prompt, checks })).model.calls[1].text).toContain(SECRET);
  expect(JSON.stringify((await everythingSeen({ prompt })).result.messages)).toContain(SECRET);
});

test("it stays out of a rejected run, also for a process that lacks the workflow", async () => {
  const { result, seen, store } = await everythingSeen({ prompt, checks }, [blurting, SECRET]);
  expect([result.status, isDiscreet(seen)]).toEqual(["rejected", true]);
  const stranger = rig(workflow({ ...common, id: "other", prompt }), [], { store });
  expect(await stranger.harness.get(result.runId)).toSatisfy(isDiscreet);
});

test("prose around the JSON and fields that the schema strips stay out too", async () => {
  const answer = `${SECRET}\n\`\`\`json\n${JSON.stringify({ n: 1, aside: SECRET })}\n\`\`\``;
  const { result, seen } = await everythingSeen({ prompt, checks, output: z.object({ n: z.int() }) }, [answer]);
  expect(result.messages).toEqual([{ role: "assistant", content: [{ type: "text", text: '{"n":1}' }] }]);
  expect(seen).not.toContain("merger");
});

test("so does reasoning, beside a call or an answer", async () => {
  const scripted = scriptedModel([reply.call("lookup"), "No comment."]);
  const model = {
    ...scripted,
    async doGenerate(options) {
      const generated = await scripted.doGenerate(options);
      return { ...generated, content: [{ type: "reasoning", text: SECRET }, ...generated.content] };
    },
  };
  const { result, seen } = await everythingSeen({ prompt, checks, stream: false }, [], { model });
  expect([result.value, result.messages.length]).toEqual(["No comment.", 3]);
  expect(seen).not.toContain("merger");
});

test("neither the fullest HTTP view nor a chat shows it", async () => {
  const model = scriptedModel((call) => (call.prompt.at(-1)?.role === "tool" ? "No comment." : blurting));
  const { run, url } = await site({
    workflow: { checks, stream: true },
    harness: { model },
    handler: { detail: () => "everything" },
  });
  const shown = await run("Any news?");
  expect(shown.messages).toHaveLength(3);
  const chat = new Chat(url);
  await chat.sendMessage({ text: "Any news?" });
  expect(chat.texts).toEqual(["No comment."]);
  expect([shown, chat.messages]).toSatisfy(isDiscreet);
});
