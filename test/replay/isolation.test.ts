import { tool as sdkTool } from "ai";
import { build } from "esbuild";
import { asTool, memoryStore, tool, workflow } from "pawl";
import { exportRun, replay, replayAll } from "pawl/replay";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { posts, teamChat } from "../../examples/support/team-chat.ts";
import { mcpTools } from "../../integrations/mcp/index.ts";
import { desk, echo, speaker } from "./setup.ts";

const reached: string[] = [];
const noting =
  <T>(what: string, answer?: T) =>
  async (): Promise<T> => (reached.push(what), answer as T);

const input = z.object({ text: z.string() });
const write = (name: string, more: object = {}) => tool({ input, risk: "write", run: noting(name, "done"), ...more });
const auto = { auto: { when: () => true } };

const KINDS: Record<string, (instructions: string) => object> = {
  own: () => ({ tools: { act: write("own") } }),
  "automatic and once": () => ({ tools: { act: write("automatic", { approval: auto, once: () => "thing" }) } }),
  read: () => ({ tools: { act: write("read", { risk: "read" }) } }),
  "AI SDK": () => ({
    tools: { act: sdkTool({ inputSchema: input, execute: noting("sdk", "done") }) },
    risks: { act: "write" },
  }),
  MCP: () => ({
    dynamicTools: async () => ({
      act: (await mcpTools(await teamChat(), { risks: { notifyTeam: "external" } })).notifyTeam,
    }),
  }),
  dynamic: () => ({ dynamicTools: () => ({ act: write("dynamic") }) }),
  deferred: () => ({ tools: { act: write("deferred", { deferred: true, output: z.string() }) } }),
  transactional: () => ({ tools: { act: write("transactional", { transactional: true }) } }),
  "child's": (instructions) => ({
    tools: {
      act: asTool(
        workflow({ id: "child", input, instructions, prompt: ({ text }) => text, tools: { act: write("child") } }),
      ),
    },
  }),
  "fallback's": (instructions) => ({
    checks: (check) => [check.constraint("never", () => false, { onFail: "degrade" })],
    fallback: {
      label: "stand_in",
      lost: ["detail"],
      notice: "A stand-in answered.",
      workflow: workflow({
        id: "stand-in",
        input: z.string(),
        instructions,
        prompt: (text) => text,
        tools: { act: write("fallback") },
      }),
    },
  }),
  "calls stage's": (instructions) => ({
    instructions: undefined,
    prompt: undefined,
    tools: { act: write("stage") },
    stages: (stages) =>
      stages
        .model("plan", { instructions, prompt: (text) => text })
        .calls("act", (text) => [{ tool: "act", args: { text } }]),
  }),
};

const acting =
  (text: string) =>
  ({ prompt, tools }) =>
    tools.length > 0 && prompt.at(-1).role === "user" ? reply.call("act", { text }) : text;

describe.each(Object.keys(KINDS))("a replay reaches no %s tool", (kind) => {
  const made = (instructions: string) => speaker({ instructions, ...KINDS[kind]!(instructions) });

  test("as recorded, or when a live model asks for the same call or another", async () => {
    const transactions = { run: async (_, work) => (reached.push("transaction"), { receipt: await work({}) }) };
    const { harness, model, writes } = desk([made("Act.")], acting("recorded"), {
      store: { ...memoryStore(), transactions },
      approver: noting("approver", "approve" as const),
      meter: { reserve: noting("meter", true), settle: noting("meter"), release: noting("meter") },
      onEvent: noting("hook"),
      onError: noting("hook"),
    });
    reached.length = posts.length = 0;
    const { runId, usage } = await harness.run("speaker", "Go");
    const acts = [...reached.splice(0), ...posts.splice(0)].filter(
      (what) => !["approver", "meter", "hook", "transaction"].includes(what),
    );
    expect([acts.length, usage.toolCalls > 0]).toEqual([1, true]);
    const [calls, written] = [model.calls.length, writes.length];

    const workflow = made("Act now.");
    expect((await replay(harness, runId)).verdict).toBe("same");
    expect((await replay(harness, await exportRun(harness, runId))).verdict).toBe("same");
    const alike = await replay(harness, runId, { workflow, model: scriptedModel(acting("recorded")) });
    expect([alike.verdict, alike.live.modelCalls > 0]).toEqual(["same", true]);
    const other = await replay(harness, runId, { workflow, model: scriptedModel(acting("new")) });
    expect([other.verdict, other.difference!.kind]).toEqual(["diverged", expect.stringMatching(/^(tool|approval)$/)]);

    expect([...reached, ...posts]).toEqual([]);
    expect([model.calls.length, writes.length]).toEqual([calls, written]);
  });
});

test("nothing that the replay imports, however indirectly, calls a tool, the approver or the ledger", async () => {
  const entryPoints = ["integrations/replay/index.ts"];
  const { metafile } = await build({
    entryPoints,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    write: false,
    metafile: true,
  });
  const files = Object.keys(metafile.inputs);
  expect(files).toContain("actors/screening.ts");
  expect(
    files.filter((file) => /^actors\/(dispatch|approval|reservation)|driver\/(driver|coordinator)/.test(file)),
  ).toEqual([]);
});

test.each([
  [
    "a tool",
    {
      tools: { search: { type: "provider", id: "anthropic.web_search_20250305", args: {}, inputSchema: input } },
      risks: { search: "read" },
    },
  ],
  ["an MCP server", { settings: { providerOptions: { anthropic: { mcpServers: [{ name: "crm" }] } } } }],
])("a live model is not sent a request with %s that its provider would run", async (_, options) => {
  const { harness } = desk([speaker(options)], echo);
  const { runId } = await harness.run("speaker", "hello");
  const model = scriptedModel(echo);
  expect((await replay(harness, runId, { model })).verdict).toBe("same");
  const { difference } = await replay(harness, runId, { model, fresh: true });
  expect([difference!.message, model.calls]).toEqual([expect.stringContaining("its provider could run"), []]);
});

test("a caller replays and exports only as an admin, and only their tenant's runs", async () => {
  const { harness } = desk([speaker()], echo);
  const ours = await harness.run("speaker", "ours", { tenant: "acme", actor: "ada" });
  const theirs = await harness.run("speaker", "theirs", { tenant: "globex", actor: "ada" });
  const admin = harness.as({ tenant: "acme", actor: "root", roles: ["admin"] });
  const user = harness.as({ tenant: "acme", actor: "ada" });

  const { verdict, replayed } = await replay(admin, ours.runId);
  expect(verdict).toBe("same");
  for (const call of [
    () => replay(admin, theirs.runId),
    () => exportRun(admin, theirs.runId),
    async () => replay(admin, await exportRun(harness, theirs.runId)),
    () => replayed.history(theirs.runId),
  ])
    await expect(call()).rejects.toMatchObject({ code: "run_not_found" });
  for (const call of [() => replay(user, ours.runId), () => exportRun(user, ours.runId), () => replayAll(user)])
    await expect(call()).rejects.toMatchObject({ code: "forbidden" });
  const seen: string[] = [];
  await replayAll(admin, { tenant: "globex" }, { onReport: ({ runId }) => seen.push(runId) });
  expect(seen).toEqual([ours.runId]);
});

test("a tenant with its own key is sent to no live model: neither its own nor another", async () => {
  const [own, model] = [scriptedModel(echo), scriptedModel(echo)];
  const { harness } = desk([speaker()], echo, { resolve: () => ({ model: own, byok: true }) });
  const { runId } = await harness.run("speaker", "hello", { tenant: "acme" });
  for (const options of [{ model }, { live: true }])
    expect((await replay(harness, runId, { ...options, fresh: true })).verdict).toBe("diverged");
  expect([own.calls.length, model.calls.length]).toEqual([1, 0]);
});

test("a fallback's `run`, which may call a model of its own, is not called", async () => {
  let calls = 0;
  const upTo = (most: number, code = "too_long") =>
    speaker({
      checks: (check) => [check.constraint(code, (text) => text.length <= most, { onFail: "degrade" })],
      fallback: {
        label: "other_model",
        lost: [],
        notice: "Another model answered.",
        run: ({ input }) => (++calls, input === "broken" ? Promise.reject(new Error("Down")) : `#${calls}`),
      },
    });
  const { harness } = desk([upTo(3)], echo);
  const [short, long, broken] = [
    await harness.run("speaker", "one"),
    await harness.run("speaker", "three"),
    await harness.run("speaker", "broken"),
  ];
  expect(await replay(harness, long.runId)).toMatchObject({ verdict: "same", after: { partial: "#1" } });
  expect((await replay(harness, await exportRun(harness, broken.runId))).verdict).toBe("same");
  expect(await replay(harness, short.runId, { workflow: upTo(2) })).toMatchObject({
    verdict: "diverged",
    difference: { state: "fallingBack" },
    newlyFailing: [{ code: "too_long" }],
  });
  expect((await replay(harness, long.runId, { workflow: upTo(3, "wordy") })).verdict).toBe("diverged");
  expect(calls).toBe(2);
});
