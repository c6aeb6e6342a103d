import { createHash } from "node:crypto";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { reply } from "pawl/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { chatReply, startProviderServer } from "../support/provider-server.ts";
import { desk } from "./setup.ts";

const KEY = "sk-proj-0123456789abcdefghijklmnopqrstuvwxyzABCD";
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

test.each([
  ["text", {}],
  ["an output schema", { output: z.object({ done: z.boolean() }) }],
])("with %s, the model, tools and prompt hash are those of the request on the wire", async (_, more) => {
  const server = await startProviderServer(() => chatReply({ content: '{"done":true}' }));
  onTestFinished(server.stop);
  const provider = createOpenAICompatible({ name: "loopback", baseURL: server.baseURL, apiKey: KEY });
  const tenants = {
    acme: { model: provider("large"), byok: true, instructions: "Sei höflich.", domains: ["billing"] },
    globex: { model: provider("small"), tools: ["clock"] },
  };
  const { harness, flow, run } = desk({ resolve: ({ tenant }) => tenants[tenant] }, [], more);

  const configs = [];
  for (const tenant of Object.keys(tenants)) {
    const config = await harness.resolvedConfig(flow, { tenant });
    expect(server.requests.length).toBe(configs.push(config) - 1);
    expect((await run(tenant)).status).toBe("accepted");
    const { model, tools, messages } = server.requests.at(-1).body;
    expect(config.model.modelId).toBe(model);
    expect(config.tools.map(({ alias }) => alias)).toEqual(tools.map((tool) => tool.function.name));
    expect(config.promptHash).toBe(sha256(messages.find(({ role }) => role === "system").content));
  }
  expect(configs).toMatchObject([
    { byok: true, caveats: [], tools: [{ needsApproval: false }, { name: "orders.refund", needsApproval: true }] },
    { byok: false, tools: [{ name: "clock" }] },
  ]);
  expect(configs[0].promptHash).not.toBe(configs[1].promptHash);
  expect(JSON.stringify(configs)).not.toMatch(new RegExp(`${KEY}|127\\.0\\.0\\.1|Be brief|höflich`));
});

test("it starts no run and holds no credit, and says who is metered and what they may spend", async () => {
  const meter = { reserve: vi.fn(), settle: vi.fn(), release: vi.fn() };
  const budget = { modelCalls: 3, toolCalls: 1_000 };
  const { harness, model } = desk({ meter, resolve: ({ tenant }) => ({ model, byok: tenant === "acme", budget }) });
  expect((await harness.resolvedConfig("desk", { tenant: "acme" })).metered).toBe(false);
  expect(await harness.resolvedConfig("desk", { tenant: "globex" })).toMatchObject({
    metered: true,
    budget: { modelCalls: 3, toolCalls: 40 },
  });
  expect([model.calls, meter.reserve.mock.calls, await harness.runs.list()]).toEqual([[], [], []]);
});

test("a route and a stage can be named, and match their own requests", async () => {
  const stages = (chain) =>
    chain.model("first", { prompt: () => "Go" }).model("second", {
      prompt: () => "Go",
      tools: ["track"],
      routes: { closed: { when: () => false }, open: { instructions: "Track it." } },
    });
  const { harness, model, run } = desk({}, () => reply.text("Done"), { prompt: undefined, stages });
  const first = await harness.resolvedConfig("desk");
  const second = await harness.resolvedConfig("desk", { stage: "second", route: "open" });
  await run();
  expect([first, second].map(({ promptHash, tools }) => [promptHash, tools.map(({ alias }) => alias)])).toEqual(
    model.calls.map(({ prompt, tools }) => [sha256(prompt[0].content as string), tools.map(({ name }) => name)]),
  );
  expect(second.caveats.map(({ code }) => code)).toEqual(["curated_tools", "other_routes", "other_stages"]);
  await expect(harness.resolvedConfig("desk", { stage: "third" })).rejects.toThrow("no such stage");
});

test("dynamic tools are not asked for, and a caveat says so", async () => {
  const dynamicTools = vi.fn();
  const { caveats } = await desk({}, [], { dynamicTools }).harness.resolvedConfig("desk");
  expect([caveats.map(({ code }) => code), dynamicTools.mock.calls]).toEqual([["dynamic_tools"], []]);
});

test("an error from resolve is passed on without its key", async () => {
  const { harness } = desk({ resolve: () => Promise.reject(new Error(`The vault refused ${KEY}`)) });
  const error = await harness.resolvedConfig("desk").catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "config_unavailable", message: expect.stringContaining("The vault refused") });
  expect(error.message).not.toContain(KEY);
});

test("only an admin may read it, and only for their own tenant", async () => {
  const resolve = vi.fn(() => ({}));
  const { harness } = desk({ resolve });
  for (const caller of [{ tenant: "acme" }, { tenant: "acme", actor: "u1", roles: ["approver"] }])
    await expect(harness.as(caller).resolvedConfig("desk")).rejects.toMatchObject({ code: "forbidden" });
  await harness.as({ tenant: "acme", actor: "u1", roles: ["admin"] }).resolvedConfig("desk", { tenant: "globex" });
  expect(resolve.mock.calls).toMatchObject([[{ tenant: "acme" }]]);
});
