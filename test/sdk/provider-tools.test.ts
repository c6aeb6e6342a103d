import { workflow } from "pawl";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { agent, callsOf, decide } from "../conversation/setup.ts";
import { claudeBody, provider, SDKS } from "./apis.ts";

const SEARCH = { type: "server_tool_use", id: "srv_1", name: "web_search", input: { query: "tides" } };
const FOUND = {
  type: "web_search_tool_result",
  tool_use_id: "srv_1",
  content: [
    { type: "web_search_result", url: "https://tides.invalid", title: "Tides", encrypted_content: "e", page_age: null },
  ],
};
const text = (said: string) => ({ type: "text", text: said });
const paused = (...content: object[]) => ({ body: claudeBody(content, "pause_turn") });

describe.each(["6", "7"] as const)("on ai %s", (version) => {
  const { ai, anthropic, openai } = SDKS[version];
  const { bash_20250124, webSearch_20250305 } = anthropic.anthropic.tools;
  const searching = { tools: { web_search: webSearch_20250305({}) }, risks: { web_search: "read" as const } };
  const define = (source: unknown, risk: unknown) => () =>
    workflow({ id: "w", input: z.string(), prompt: String, tools: { source }, risks: { source: risk } } as any);

  test("a provider's tool that the client runs waits at the gate of its declared risk", async () => {
    const commands: string[] = [];
    const bash = bash_20250124({ execute: ({ command }: any) => (commands.push(command), "Gone") });
    const { model, bodies } = await provider("Anthropic", version, [
      { call: "bash", args: '{"command":"rm a"}' },
      "Done",
    ]);
    const { harness, run } = agent({ model, tools: { bash }, risks: { bash: "write" } });
    const { runId, status } = await run();
    expect([status, commands, bodies()[0].tools]).toEqual(["waiting", [], [{ type: "bash_20250124", name: "bash" }]]);
    expect((await decide(harness, runId)).receipts).toMatchObject([{ args: { command: "rm a" }, output: "Gone" }]);
  });

  test("a provider's own search works as a read, meets a required tool choice, and is recorded", async () => {
    const { model } = await provider("Anthropic", version, [{ body: claudeBody([SEARCH, FOUND, text("At noon.")]) }]);
    const { harness, run } = agent({ model, ...searching, toolChoice: "required" });
    const result = await run();
    expect(result).toMatchObject({ status: "accepted", value: "At noon." });
    const calls = (await harness.history(result.runId)).flatMap(({ call }) => call ?? []);
    expect(calls).toMatchObject([
      { tool: "web_search", risk: "read", status: "succeeded", args: { query: "tides" }, output: [{ title: "Tides" }] },
    ]);
  });

  test.each([
    ["what follows the search", [text("Let me search."), SEARCH, FOUND, text("At "), text("noon.")]],
    ["what precedes it, if nothing follows", [text("At noon."), SEARCH, FOUND]],
  ])("the answer is %s, and the turn stays whole for the next run", async (_, content) => {
    const { model } = await provider("Anthropic", version, [{ body: claudeBody(content) }]);
    const result = await agent({ model, ...searching }).run();
    expect(result).toMatchObject({ status: "accepted", value: "At noon." });
    expect(result.messages[0]!.content).toHaveLength(content.length);
  });

  test.each([
    ["as a write", () => webSearch_20250305({}), "write"],
    ["as a write, with an `execute` that would never run", () => webSearch_20250305({ execute: () => [] }), "write"],
    ["with an approval", () => webSearch_20250305({}), { risk: "read", approval: { role: "manager" } }],
    [
      "with the provider's own approvals",
      () => openai.openai.tools.mcp({ serverLabel: "s", requireApproval: "always" }),
      "read",
    ],
  ])("a tool that the provider runs is refused %s", (_, make, risk) => {
    expect(define(make(), risk)).toThrow(/"source" is not valid.*no gate can stop it/s);
  });

  test("one that turns up at run time without a risk is never offered", async () => {
    const { model, bodies } = await provider("Anthropic", version, ["Done"]);
    const { run } = agent({ model, dynamicTools: () => searching.tools, budget: { replays: 0 } });
    expect(await run()).toMatchObject({ reason: { message: expect.stringContaining("no gate can stop it") } });
    expect(bodies()).toEqual([]);
  });

  test.each([
    ["no `execute`", () => anthropic.anthropic.tools.textEditor_20250728({}), /execute/],
    ["free text for input", () => openai.openai.tools.customTool({ name: "sql", execute: () => "" }), /free text/],
    [
      "a context",
      () => ai.tool({ inputSchema: z.object({}), contextSchema: z.object({}), execute: () => "" }),
      /toolsContext/,
    ],
    [
      "deferred loading",
      () => ai.tool({ inputSchema: z.object({}), deferLoading: true, execute: () => "" }),
      /deferLoading/,
    ],
  ])("a tool with %s is refused with the reason", (_, make, reason) => {
    expect(define(make(), "read")).toThrow(reason);
  });

  test("an SDK tool's input callbacks are called before it runs", async () => {
    const heard: unknown[] = [];
    const look = ai.tool({
      inputSchema: z.object({ n: z.int() }),
      onInputStart: ({ toolCallId }: any) => void heard.push(toolCallId),
      onInputAvailable: ({ input }: any) => void heard.push(input),
      execute: () => heard.push("ran"),
    });
    const { model } = await provider("Anthropic", version, [{ call: "look", args: '{"n":1}' }, "Done"]);
    await agent({ model, tools: { look }, risks: { look: "read" } }).run();
    expect(heard).toEqual(["toolu_1", { n: 1 }, "ran"]);
  });

  test("the key of a server that the provider calls is sent, and is not stored", async () => {
    const server = {
      serverLabel: "s",
      serverUrl: "https://mcp.invalid",
      authorization: "hunter2",
      headers: { "X-Id": "hunter3" },
    };
    const { model, bodies } = await provider("OpenAI Responses", version, ["Done"]);
    const { store, run } = agent({ model, tools: { mcp: openai.openai.tools.mcp(server) }, risks: { mcp: "read" } });
    const { runId } = await run();
    expect(JSON.stringify(bodies())).toMatch(/hunter2.*hunter3|hunter3.*hunter2/);
    expect(JSON.stringify(await store.payloads(runId))).not.toContain("hunter");
  });

  test("a paused turn is continued, as often as it pauses", async () => {
    const pauses = [
      paused(text("Searching."), SEARCH),
      paused(FOUND),
      paused(text("Reading.")),
      paused(text("Reading.")),
    ];
    const { model, bodies } = await provider("Anthropic", version, [...pauses, "At noon."]);
    const { harness, run } = agent({ model, ...searching });
    const result = await run();
    expect(result).toMatchObject({ status: "accepted", value: "At noon.", usage: { modelCalls: 5 } });
    const [, { role, content }] = bodies()[4].messages;
    expect([role, content.map(({ type }: any) => type)]).toEqual([
      "assistant",
      ["text", "server_tool_use", "web_search_tool_result", "text", "text"],
    ]);
    expect((await callsOf(harness, result.runId)).map((call) => call.break)).toEqual(Array(5).fill(undefined));
  });

  test("a turn that pauses for ever ends with the budget", async () => {
    const { model } = await provider("Anthropic", version, [paused(text("Searching."))]);
    const { run } = agent({ model, ...searching, budget: { modelCalls: 4 } });
    expect(await run()).toMatchObject({ reason: { exhausted: "modelCalls" }, usage: { modelCalls: 4 } });
  });

  test("without the provider's tools, a paused turn is continued as a replay", async () => {
    const { model, bodies } = await provider("Anthropic", version, [paused(text("Thinking.")), "At noon."]);
    expect(await agent({ model, tools: undefined }).run()).toMatchObject({ status: "accepted", value: "At noon." });
    expect(bodies()[1].messages.at(-1)).toEqual({ role: "assistant", content: [text("Thinking.")] });
  });
});
