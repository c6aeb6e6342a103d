import { chatInput } from "pawl/http";
import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { desk, obedient } from "./setup.ts";

const user = (content: unknown) => [{ role: "user", content }];
const refusing = (call: any) => (call.text.includes("poison") ? reply.httpError(400) : (obedient as any)(call));
const guarded = { inputGuards: { clean: ({ text }: any) => !text.includes("poison") } };

test.each([
  ["a message that the provider refuses", "poison", { script: refusing }],
  ["a message that an input guard blocks", "poison", { flow: guarded }],
  [
    "a result that the provider refuses",
    "track poison",
    { script: (call: any) => (call.text.includes("Z-") ? reply.httpError(400) : (obedient as any)(call)) },
  ],
  [
    "a result that an input guard blocks",
    "track A",
    { flow: { inputGuards: { clean: ({ messages }: any) => !JSON.stringify(messages).includes("Z-") } } },
  ],
])("%s is left out, so the chat goes on", async (_, bad, options) => {
  const { say, lines } = desk(options);
  await say("One");
  expect((await say(bad)).status).toMatch(/failed|rejected/);
  expect((await say("Two")).status).toBe("accepted");
  expect(lines()).toEqual(["user: One", "assistant: Re: One", "user: Two"]);
});

test.each([
  ["the provider", { script: refusing }],
  ["an input guard", { flow: guarded }],
])("a write whose result %s refuses is told of without it", async (_, options) => {
  const { say, decide, harness, seen } = desk({ ...options, refund: { run: () => "poison" } });
  const { runId } = await say("refund A");
  await decide(runId);
  expect((await harness.wait(runId)).status).toMatch(/failed|rejected/);
  expect((await say("Well?")).status).toBe("accepted");
  expect(seen()).toContain("It ran.");
});

test("a reviewer's note that an input guard blocks costs no later turn", async () => {
  const { say, decide, harness } = desk({ flow: guarded });
  const { runId } = await say("refund A");
  await say("News?");
  await decide(runId, "reject", { note: "It is poison." });
  await harness.wait(runId);
  expect((await say("Well?")).status).toBe("accepted");
});

test("an answer that an input guard blocks costs one later turn, which says so, and its write stays known", async () => {
  const script = ["Re: One", reply.call("wire", { order: "A" }), "Mind the poison.", "Bye"];
  const { say, lines } = desk({ flow: guarded, script });
  await say("One");
  await say("Pay");
  expect(await say("Three")).toMatchObject({ status: "rejected", reason: { code: "clean", cause: "earlier_turn" } });
  await say("Four");
  expect(lines()).toEqual([
    "user: One",
    "assistant: Re: One",
    "user: Notice: in an earlier turn, wire was called. That call took effect. Do not repeat it.",
    "assistant: Noted.",
    "user: Four",
  ]);
});

test("messages that an input guard blocks, one after another, take nothing else with them", async () => {
  const { say, lines } = desk({ flow: guarded });
  await say("One");
  for (const _ of [1, 2, 3]) expect(await say("poison")).not.toHaveProperty("reason.cause");
  await say("Two");
  expect(lines()).toEqual(["user: One", "assistant: Re: One", "user: Two"]);
});

test("a file that a server answers like an outage costs one later turn, and words outlast an outage", async () => {
  const script = (call: any) => (JSON.stringify(call.prompt).includes("image/png") ? reply.httpError(500) : "Fine");
  const { say, lines } = desk({ script, flow: { budget: { replays: 0 } } });
  await say(user([{ type: "file", mediaType: "image/png", data: "AAAA" }]));
  expect((await say("Two")).status).toBe("failed");
  expect((await say("Three")).status).toBe("accepted");
  expect(lines()).toEqual(["user: Two", "assistant: (This request got no answer.)", "user: Three"]);
});

test("a fallback's answer to a refused message leaves with it", async () => {
  const fallback = { label: "canned", on: ["provider_rejected"], lost: [], notice: "Stock.", run: () => "Call us." };
  const { say, lines } = desk({ script: refusing, flow: { fallback } });
  expect((await say("poison")).status).toBe("degraded");
  await say("Two");
  expect(lines()).toEqual(["user: Two"]);
});

describe("a chat's words that no prompt has held", () => {
  const hide = (message: any) => ({ ...message, content: message.content.replace(/\d{4}/, "####") });
  const chat = { input: chatInput, prompt: (messages: any) => messages.map(hide) };
  const downAt = (word: string) => (messages: any) =>
    messages.at(-1).content.includes(word) ? Promise.reject(new Error("Down")) : { id: "c", data: {} };

  test("reach the model through the next prompt, once", async () => {
    const { say, lines } = desk({ flow: { ...chat, context: downAt("lamp"), budget: { reprepares: 0 } } });
    await say(user("One"));
    expect((await say(user("My lamp, card 4111"))).status).toBe("failed");
    await say(user("Again"));
    await say(user("Bye"));
    expect(lines().filter((line) => line.startsWith("user"))).toEqual(
      ["One", "My lamp, card ####", "Again", "Bye"].map((text) => `user: ${text}`),
    );
  });

  test.each([
    ["is answered", true],
    ["is cancelled", false],
  ])("include a question that %s", async (_, isAnswered) => {
    const named = (messages: any, { answers }: any) =>
      answers.length > 0 || messages.at(-1).content !== "My lamp" || "Which order?";
    const { say, lines, harness } = desk({ flow: { ...chat, requires: { named } } });
    const { runId } = await say(user("My lamp"));
    await (isAnswered ? harness.answer(runId, "A-17") : harness.cancel(runId));
    await harness.wait(runId);
    await say(user(isAnswered ? "Thanks" : "A-17"));
    expect(lines().slice(0, 3)).toEqual(["user: My lamp", "assistant: Which order?", "user: A-17"]);
    expect(lines()).toHaveLength(isAnswered ? 5 : 3);
  });

  test("include the history that came with a message that was blocked", async () => {
    const { say, lines } = desk({ flow: { ...chat, ...guarded } });
    await say([...user("It is A-17"), { role: "assistant", content: "Noted" }, ...user("poison")]);
    await say(user("Which?"));
    expect(lines()).toEqual(["user: It is A-17", "assistant: Noted", "user: Which?"]);
  });

  test("cost one later turn if they are blocked", async () => {
    const flow = { ...chat, ...guarded, context: downAt("poison"), budget: { reprepares: 0 } };
    const { say, lines } = desk({ flow });
    await say(user("poison"));
    expect((await say(user("Two"))).status).toBe("rejected");
    await say(user("Three"));
    expect(lines()).toEqual(["user: Three"]);
  });
});

test("admission sees a chat without the turns that an edit replaces", async () => {
  const admission = { short: (messages: any) => messages.length <= 3 };
  const { say } = desk({ flow: { input: chatInput, admission } });
  await say(user("One"));
  const { runId } = await say(user("Two"));
  expect((await say(user("Three"))).status).toBe("rejected");
  expect((await say(user("Second"), { supersedes: runId })).status).toBe("accepted");
});

test("a transferred turn is carried on in its thread, where its write is known", async () => {
  const script = [
    reply.call("wire", { order: "A" }),
    reply.httpError(401),
    "Hello",
    reply.call("wire", { order: "A" }),
  ];
  const { say, harness, flow, paid, seen } = desk({ script, flow: { input: z.string(), transfer: { owner: "desk" } } });
  const { continueWith }: any = await say("Pay");
  await say("Later");
  const next = await harness.run(flow, "Go on", continueWith);
  expect([next.status, paid, seen().includes("Later")]).toEqual(["waiting", ["A"], true]);
});
