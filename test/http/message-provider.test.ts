import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { tool } from "pawl";
import { manualClock } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eventStream, type ProviderResponse, startProviderServer } from "../support/provider-server.ts";
import { SDKS } from "./chat-client.ts";
import { PATIENT, page } from "./message-page.ts";

const chunk = (delta: object, finish_reason: string | null = null) => ({
  id: "r",
  choices: [{ index: 0, delta, finish_reason }],
});
const streamed = (deltas: object[], finish = "stop") =>
  eventStream([...deltas.map((delta) => chunk(delta)), chunk({}, finish), "[DONE]"]);
const refundCall = {
  index: 0,
  id: "call_1",
  type: "function",
  function: { name: "refund", arguments: '{"cents":900}' },
};
const CALLS_REFUND = streamed([{ tool_calls: [refundCall] }], "tool_calls");

async function provider(...responses: ProviderResponse[]) {
  const { baseURL, stop } = await startProviderServer((_, index) => responses[index]!);
  onTestFinished(stop);
  return createOpenAICompatible({ name: "loopback", baseURL })("test");
}

function desk() {
  const paid: number[] = [];
  const input = z.object({ cents: z.int() });
  const refund = tool({ input, risk: "write", approval: { role: "manager" }, run: ({ cents }) => paid.push(cents) });
  return { paid, workflow: { tools: { refund } } };
}

describe.each(SDKS)("through a real provider package, on ai $version", (sdk) => {
  test("a rejection's note reaches the page, though the model says that it refunded", async () => {
    const { paid, workflow } = desk();
    const model = await provider(CALLS_REFUND, streamed([{ content: "I have " }, { content: "refunded you." }]));
    const { chat, managerDecides, resume, parts } = await page(sdk, { workflow, harness: { model } });
    await chat.sendMessage({ text: "Refund me" });
    await managerDecides({ decision: "reject", note: "The return window has closed." });
    await resume();
    expect(chat.texts).toEqual([
      "I have refunded you.",
      'refund: Not done. A reviewer refused. Their note: "The return window has closed."',
    ]);
    expect(parts("data-writes")[0].data).toMatchObject([{ status: "refused", note: "The return window has closed." }]);
    expect([paid, chat.tools[0]?.state]).toEqual([[], "output-error"]);
  });

  test.each([
    ["audit", { cents: 900 }, { cents: 400 }],
    ["outcome", {}, {}],
  ] as const)("after revised arguments, %s shows no others than those that ran", async (detail, asked, ran) => {
    const { paid, workflow } = desk();
    const model = await provider(CALLS_REFUND, streamed([{ content: "Refunded." }]));
    const { chat, managerDecides, resume } = await page(sdk, { workflow, harness: { model }, detail });
    const inputs = () => chat.tools.map(({ state, input }) => [state, input]);
    await chat.sendMessage({ text: "Refund me" });
    expect(inputs()).toEqual([["input-available", asked]]);
    await managerDecides({ decision: "revise", args: { cents: 400 } });
    await resume();
    expect(inputs()).toEqual([["input-available", ran]]);
    await managerDecides({ decision: "approve" });
    await resume();
    expect([inputs(), chat.texts, paid]).toEqual([
      [["output-available", ran]],
      ["Refunded.", "refund: Done, with changes that a reviewer made."],
      [400],
    ]);
  });

  test("after a failure in mid-reply, the page ends with the replay's answer", async () => {
    const first = await startProviderServer(() => eventStream([chunk({ content: "You owe 10" })], "stall"));
    const second = await startProviderServer(() => streamed([{ content: "Your total " }, { content: "is 105." }]));
    onTestFinished(second.stop);
    const model = createOpenAICompatible({
      name: "loopback",
      baseURL: first.baseURL,
      fetch: (url, init) => fetch(first.requests.length > 0 ? `${second.baseURL}/chat/completions` : url, init),
    })("test");
    const clock = manualClock();
    const { chat, harness, resume } = await page(sdk, { harness: { model, clock } });
    const sent = chat.sendMessage({ text: "What do I owe?" });
    await expect.poll(() => chat.texts, PATIENT).toEqual(["You owe 10"]);
    // This cuts the connection, now that the page has shown its words.
    await first.stop();
    const [{ runId }] = (await harness.runs.list()) as [any];
    await expect.poll(async () => (await harness.history(runId)).at(-1)?.to, PATIENT).toBe("recoverable");
    await clock.advance(30_000);
    await sent;
    expect([chat.status, chat.texts]).toEqual(["ready", [expect.stringContaining("disregard"), "Your total is 105."]]);
    await resume();
    expect(chat.texts).toEqual(["Your total is 105."]);
  });

  test.each([
    ["everything", ["Add it up."]],
    ["audit", []],
  ] as const)("at %s, the page has the reasoning %j", async (detail, reasoning) => {
    const model = await provider(
      streamed([{ reasoning_content: "Add " }, { reasoning_content: "it up." }, { content: "4" }]),
    );
    const { chat, parts, resume } = await page(sdk, { harness: { model }, detail });
    await chat.sendMessage({ text: "2 + 2?" });
    expect([parts("reasoning").map(({ text }) => text), chat.texts]).toEqual([reasoning, ["4"]]);
    await resume();
    expect(parts("reasoning").map(({ text }) => text)).toEqual(reasoning);
  });
});
