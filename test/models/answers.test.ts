import { anthropic } from "@ai-sdk/anthropic";
import { tool } from "pawl";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { Interleaver } from "../../runtime/api/interleaver.ts";
import { rig } from "../loop/rig.ts";
import { eventStream } from "../support/provider-server.ts";
import { asking, inPhases, saying, serving } from "./setup.ts";

/** What a reader was ever shown, and what is left when the stream ends. */
async function watch(flow, model) {
  const { harness, start, clock } = rig(flow, [], { model });
  const seen = { shown: "", standing: "" };
  const ticking = setInterval(() => void clock.advance(20), 5);
  for await (const item of harness.stream(await start())) {
    if (item.type === "withdrawn") seen.standing = "";
    if (item.type !== "text") continue;
    seen.shown += item.text;
    seen.standing += item.text;
  }
  clearInterval(ticking);
  return seen;
}

describe("commentary", () => {
  const monday = { commentary: "It ships on Monday.", final_answer: "It ships on Monday." };

  test.each([false, true])("is no part of the answer or of its message (stream: %s)", async (stream) => {
    const { responses: model } = await serving(inPhases(monday));
    const result = await rig(asking({ stream }), [], { model }).run();
    expect(result).toMatchObject({ status: "accepted", value: "It ships on Monday." });
    expect(result.messages).toEqual([{ role: "assistant", content: [{ type: "text", text: "It ships on Monday." }] }]);
  });

  test("is never streamed before an answer", async () => {
    const { responses } = await serving(inPhases({ commentary: "Let me look.", final_answer: "Monday." }));
    expect(await watch(asking({ stream: true }), responses)).toEqual({ shown: "Monday.", standing: "Monday." });
  });

  test("before a provider's search is withdrawn from the stream", async () => {
    const blocks = [
      [{ type: "text", text: "" }, "Let me search."],
      [{ type: "server_tool_use", id: "srv_1", name: "web_search", input: { query: "tides" } }],
      [{ type: "web_search_tool_result", tool_use_id: "srv_1", content: [] }],
      [{ type: "text", text: "" }, "At noon."],
    ];
    const events = blocks.flatMap(([content_block, text], index) => [
      { type: "content_block_start", index, content_block },
      ...(text ? [{ type: "content_block_delta", index, delta: { type: "text_delta", text } }] : []),
      { type: "content_block_stop", index },
    ]);
    const { anthropic: model } = await serving(() =>
      eventStream([
        { type: "message_start", message: { id: "r", usage: { input_tokens: 9 } } },
        ...events,
        { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 9 } },
        { type: "message_stop" },
      ]),
    );
    const searching = { tools: { web_search: anthropic.tools.webSearch_20250305({}) }, risks: { web_search: "read" } };
    expect((await watch(asking({ stream: true, ...searching }), model)).standing).toBe("At noon.");
  });

  test("is not read by a router, a JSON output or a judge", async () => {
    const { responses: model } = await serving(
      inPhases(
        { commentary: '{"route":"a"}', final_answer: '{"route":"b"}' },
        { commentary: '{"n":1}', final_answer: '{"n":2}' },
        { commentary: '{"pass":false,"reason":""}', final_answer: '{"pass":true,"reason":""}' },
      ),
    );
    const flow = asking({
      output: z.object({ n: z.int() }),
      router: true,
      routes: { a: { owner: "desk" }, b: {} },
      checks: (check) => [check.judge("fine", { criteria: "It is fine." })],
    });
    expect(await rig(flow, [], { model }).run()).toMatchObject({ status: "accepted", value: { n: 2 } });
  });

  test("is not shown as the candidate in a repair, and alone is no answer", async () => {
    const { responses: model, bodies } = await serving(
      inPhases({ commentary: "Pondering." }, { commentary: "Pondering.", final_answer: "Draft" }, monday),
    );
    const flow = asking({ checks: (check) => [check.constraint("day", (text) => text !== "Draft" || "When?")] });
    expect(await rig(flow, [], { model }).run()).toMatchObject({ value: "It ships on Monday." });
    expect(JSON.stringify(bodies()[2].input)).toMatch(/^(?!.*Pondering).*Draft/);
  });
});

describe("reasoning in the text", () => {
  test.each([
    "Keep it short.</think>168",
    "Keep it short. </think> 168",
    "so it is 168 </think>\n\n168",
    'He is 5" tall, and `x` is 2.</think>168',
    "I must not write `</think>` yet.</think>168",
    "<think>\nHmm\n</think>\n\n168",
    "Hmm</thinking>168",
    "So it is **168**</think>168",
    "所以是这样。</think>168",
    "<think> twelve times fourteen </think> 168",
    "<reasoning>Hmm</reasoning>168",
    "<seed:think>Hmm</seed:think>168",
    "[THINK]Hmm[/THINK]168",
    "◁think▷Hmm◁/think▷168",
    "<|channel>thought\nHmm<channel|>168",
    "<|START_THINKING|>Hmm<|END_THINKING|><|START_RESPONSE|>168<|END_RESPONSE|>",
    "<|channel|>analysis<|message|>Hmm<|end|><|start|>assistant<|channel|>final<|message|>168<|return|>",
    "<|channel|>final<|message|>168",
    "analysisWe multiply.assistantfinal168",
  ])("%j gives 168, as the value, the message and the streamed text", async (text) => {
    const { compatible: model } = await serving(saying(text));
    const { value, messages } = (await rig(asking(), [], { model }).run()) as any;
    expect([value, messages]).toEqual(["168", [{ role: "assistant", content: [{ type: "text", text: "168" }] }]]);
    expect((await watch(asking({ stream: true }), model)).standing).toBe("168");
  });

  test.each([
    "Qwen ends its reasoning with </think> and then answers.",
    "The closing tag is </think>.",
    "Strip `</think>` first.",
    'Split on "</think>" first.',
    "Use text.split('</think>')[1].",
    "Like so:\n```\nHmm\n</think>\n168\n```\nThat is all.",
    "<think> is the tag that opens reasoning.",
    "<think> and </think> enclose reasoning.",
    "</think> is the closing tag.",
    '{"tag":"a</think>b"}',
    "<doc><reasoning>Why</reasoning>So</doc>",
    "[TH",
    "The tag is **</think>** in Qwen.",
    "Tags:\n- </think>\n- </answer>",
    "| Tag | Use |\n| </think> | Ends it |",
    "Qwen 用</think>结束推理。",
    "标签是「</think>」。",
    '<doc><thought id="1">Why</thought></doc>',
    "<think> opens the block and </think> closes it.",
    '{"path":"C:\\\\","tag":"a</think>b"}',
    "So:\n~~~\nHmm\n</think>\n168\n~~~",
    "Add this:\n\n    </think>\n\nThen retry.",
    "Use <code></think></code> here.",
    "Run s/</think>//g on it.",
  ])("%j is an answer, and stays whole", async (text) => {
    const { compatible: model } = await serving(saying(text));
    expect(await rig(asking(), [], { model }).run()).toMatchObject({ value: text });
    expect((await watch(asking({ stream: true }), model)).standing).toBe(text);
  });

  test.each([".NET", "./run.sh", "![A cat](cat.png)", "**168**"])("is left out before %j", async (answer) => {
    const { compatible: model } = await serving(saying(`So **168**</think>${answer}`));
    expect(await rig(asking(), [], { model }).run()).toMatchObject({ value: answer });
  });

  test("is not streamed once its opening mark has come", async () => {
    const { compatible } = await serving(saying("<think>A secret</think>\n168"));
    expect((await watch(asking({ stream: true }), compatible)).shown).toBe("168");
  });

  test("is withdrawn once from a reader who saw it, wherever they reconnect", async () => {
    const reply = { content: [{ type: "text", text: "Hmm</think>168" }], withdrawn: 14 };
    const payloads: any = { load() {}, has: () => true, get: () => reply };
    const events: any[] = [
      { kind: "transition", from: "prepared", to: "invoking", attempt: { id: "a", provisional: true } },
      { kind: "transition", from: "invoking", to: "validating", evidence: { reply: "ref" } },
    ];
    async function after(cursor: string) {
      const items: any[] = [];
      for await (const item of new Interleaver(cursor).merge(events, [], payloads)) items.push(item);
      return items.filter(({ type }) => type !== "event");
    }
    const [withdrawal, answer] = await after("1-3-0-0");
    expect([withdrawal.type, answer.text]).toEqual(["withdrawn", "168"]);
    expect(await after(withdrawal.cursor)).toEqual([answer]);
    expect(await after("0-0")).toEqual([answer]);
  });

  test("may hold other JSON than the answer's", async () => {
    const { compatible: model } = await serving(saying('Not {"n":1}, nor {"n":</think>{"n":2}'));
    const flow = asking({ output: z.object({ n: z.int() }) });
    expect(await rig(flow, [], { model }).run()).toMatchObject({ value: { n: 2 } });
  });
});

describe("a tool call written as text", () => {
  async function answering(text: string, options = {}) {
    const run = vi.fn(() => "Refunded.");
    const refund = tool({ input: z.object({ order: z.int() }), risk: "read", run });
    const { compatible: model, bodies } = await serving(saying(text, "I can't."));
    const result = await rig(asking({ tools: { refund }, ...options }), [], { model }).run();
    return { result, run, bodies };
  }

  test.each([
    "I'll refund it.\n<function=refund>\n<parameter=order>7</parameter>\n</function>\n</tool_call>",
    'Sure.<tool_call>\n{"name": "refund", "arguments": {"order": 7}}\n</tool_call>',
    '<tool_call>{"arguments": {"order": 7}, "name": "refund"}</tool_call>',
    "<tool_call>refund\n<arg_key>order</arg_key><arg_value>7</arg_value></tool_call>",
    '[TOOL_CALLS][{"name":"refund","arguments":{"order":7}}]',
    '[TOOL_CALLS]refund[ARGS]{"order":7}',
    'On it.<function_calls><invoke name="refund"><parameter name="order">7</parameter></invoke>',
    '<｜DSML｜invoke name="refund">',
    '<｜tool▁call▁begin｜>function<｜tool▁sep｜>refund\n```json\n{"order":7}\n```',
    '<|tool_call_begin|>functions.refund:0<|tool_call_argument_begin|>{"order":7}',
    "<|tool_call>call:refund{order:7}<tool_call|>",
    '<|channel|>analysis<|message|>Hmm<|end|><|channel|>commentary to=functions.refund<|message|>{"order":7}',
    'Refunding. to=functions.refund {"order":7}',
    '{"name":"refund","arguments":{"order":7}}',
    'Here:\n```json\n{"type": "function", "name": "refund", "parameters": {"order": 7}}\n```',
    "```tool_code\nprint(default_api.refund(order=7))\n```",
    "[refund(order=7)]",
    "<|python_tag|>refund.call(order=7)",
    '`{"name":"refund","arguments":{"order":7}}`',
    'I would like to refund it.\n```json\n{"name":"refund","arguments":{"order":7}}\n```\nIt is done.',
    ...["It looks like you want a refund.", "You can relax.", "Refunding ann@example.com:"].map(
      (words) => `${words}\n\`\`\`json\n{"name":"refund","arguments":{"order":7}}\n\`\`\``,
    ),
    "On it.\n```typescript\nfunctions.refund({ order: 7 })\n```",
    "For example:\n```\nrefund 7\n```\nI'll do that now. <function=refund>",
  ])("%j is sent back, and nothing runs", async (text) => {
    const { result, run, bodies } = await answering(text);
    expect(result).toMatchObject({ status: "accepted", value: "I can't." });
    expect(bodies()[1].messages.at(-1).content).toContain("To use refund, make a real tool call");
    expect(run).not.toHaveBeenCalled();
  });

  test.each([
    "I can use the refund tool, or refund(order) as the docs call it.",
    "Qwen writes `<function=refund>` for that.",
    'Sende `{"name": "refund", "arguments": {"order": 7}}` an den Server.',
    'A call looks like this:\n```json\n{"name":"refund","arguments":{"order":7}}\n```',
    "For example:\n\n```xml\n<tool_call>\n<function=refund>\n</tool_call>\n```\nThe server parses that.",
    'Here is the test.\n```ts\nconst call = { "name": "refund", "arguments": {} };\n```',
    "Deploy this.\n```js\nconst done = await functions.refund(7);\n```",
    '<tool_call>{"name":"weather","arguments":{}}</tool_call>',
    '{"name":"refund","description":"Refunds an order.","parameters":{}}',
    "<think>Perhaps <function=refund>? No.</think>There is nothing to refund.",
  ])("%j is no such call", async (text) => {
    expect((await answering(text)).result).toMatchObject({ status: "accepted", usage: { modelCalls: 1 } });
  });

  test("is shown in the repair with the code around it", async () => {
    const { bodies } = await answering("Order `A-7` is due. <function=refund>");
    expect(JSON.stringify(bodies()[1].messages)).toContain("Order `A-7` is due.");
  });

  test("is an answer where the output asks for a name and arguments", async () => {
    const output = z.object({ name: z.string(), arguments: z.object({ order: z.int() }) });
    const { result } = await answering('{"name":"refund","arguments":{"order":7}}', { output });
    expect(result).toMatchObject({ status: "accepted", value: { name: "refund" } });
  });

  test("fails the run when there is no repair left", async () => {
    const { result } = await answering("Done. <function=refund>", { budget: { repairs: 0 } });
    expect(result).toMatchObject({ status: "failed", reason: { code: "leaked_call" } });
  });
});
