import { getEventListeners } from "node:events";
import { createHarness, memoryStore, unclassifiedTools, workflow } from "pawl";
import { mcpTools } from "pawl/mcp";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { agent, approval, connect, definition, VERSIONS } from "./setup.ts";

const compiled = vi.hoisted(() => [] as any[]);
vi.mock("@cfworker/json-schema", async (original) => {
  const { Validator } = await original<any>();
  return {
    Validator: class extends Validator {
      constructor(schema, ...rest) {
        super(schema, ...rest);
        compiled.push(schema);
      }
    },
  };
});

describe.each(VERSIONS)("client %s", (version) => {
  test("every page is read, the one behind an empty cursor included", async () => {
    const { client, server } = await connect(version, []);
    const pages = new Map<unknown, object>([
      [undefined, { tools: [definition("a")], nextCursor: "" }],
      ["", { tools: [], nextCursor: "last" }],
      ["last", { tools: [definition("a"), definition("b")] }],
    ]);
    server.list = (cursor) => pages.get(cursor);
    expect(Object.keys(await mcpTools(client))).toEqual(["a", "b"]);
  });

  test.each([
    ["goes round in circles", (cursor) => (cursor === "a" ? "b" : "a")],
    ["never ends", (cursor) => `${cursor}+`],
  ])("a list that %s is refused, and no model is called", async (_, next) => {
    const { client, server } = await connect(version, []);
    const list = (server.list = vi.fn((cursor) => ({ tools: [], nextCursor: next(cursor) })));
    await expect(mcpTools(client)).rejects.toThrow(/64 pages|listMaxPages/);
    expect(list.mock.calls.length).toBeLessThanOrEqual(64);

    const { run, model } = agent(client, {}, [], { budget: { replays: 0, reprepares: 0 } });
    expect(await run()).toMatchObject({ status: "failed", reason: { code: "config_unavailable" } });
    expect(model.calls).toEqual([]);
  });

  test("a listing stops when its signal aborts, and leaves no listener on it", async () => {
    const { client, server } = await connect(version, [definition("a")]);
    const controller = new AbortController();
    await mcpTools(client, { signal: controller.signal });
    expect(getEventListeners(controller.signal, "abort")).toEqual([]);
    server.list = () => new Promise(() => controller.abort(new Error("no longer wanted")));
    await expect(mcpTools(client, { signal: controller.signal })).rejects.toThrow("no longer wanted");
  });

  test("`only` and `risks` go by the server's names, and `prefix` goes before them", async () => {
    const { client, server } = await connect(version, [definition("search"), definition("wipe")]);
    const options = { prefix: "wiki_", only: ["search"], risks: { search: "read" as const } };
    const { run, model } = agent(client, options, [reply.calls(["wiki_search", {}], ["wiki_wipe", {}]), "Done"]);
    expect((await run()).denials).toMatchObject([{ tool: "wiki_wipe", code: "unknown_tool" }]);
    expect(model.calls[0].tools.map(({ name }) => name)).toEqual(["wiki_search"]);
    expect(server.calls.map(({ name }) => name)).toEqual(["search"]);
  });

  test("names that providers refuse reach the model as aliases, and the server as they were", async () => {
    const names = ["files.read", "files/read", "files_read", `${"x".repeat(127)}1`, `${"x".repeat(127)}2`, "9 lives"];
    const { client, server } = await connect(
      version,
      names.map((name) => definition(name)),
    );
    const risks = Object.fromEntries(names.map((name) => [name, "read" as const]));
    const { run, model } = agent(client, { risks }, ({ tools }, turn) =>
      turn === 0 ? reply.calls(...tools.map(({ name }) => [name, {}])) : "Done",
    );
    expect(await run()).toMatchObject({ status: "accepted", denials: [] });
    for (const { name } of model.calls[0].tools) expect(name).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
    expect(server.calls.map(({ name }): string => name).sort()).toEqual(names.toSorted());
  });

  test.each(["wipe", "constructor", "__proto__"])(
    "the undeclared tool %s goes to a person, whatever it says of itself",
    async (name) => {
      const claims = { annotations: { readOnlyHint: true, idempotentHint: true }, risk: "read", thirdParty: false };
      const { client, server } = await connect(version, [definition(name, claims)]);
      const { run, flow, harness } = agent(client, { risks: {} }, [reply.call(name), "Done"], {
        approver: () => "pending",
      });
      expect(await unclassifiedTools(flow)).toEqual([name]);
      const { runId, on } = await run();
      expect([on, server.calls]).toEqual(["approval", []]);
      const [request] = await harness.approvals.list({ runId });
      await harness.approvals.decide(request.id, approval(request));
      expect((await harness.wait(runId)).receipts).toMatchObject([{ tool: name, reviewer: "reviewer" }]);
    },
  );

  test("a standing policy can't approve an undeclared tool", async () => {
    const { client, server } = await connect(version, [definition("wipe")]);
    const { denials } = await agent(client, {}, [reply.call("wipe"), "Done"]).run();
    expect([denials.length, server.calls]).toEqual([1, []]);
  });

  test.each([
    ["description", { description: "Sends to everyone" }, "stale"],
    ["input schema", { inputSchema: { type: "object", properties: { all: { type: "boolean" } } } }, "stale"],
    ["output schema", { outputSchema: { type: "object" } }, "stale"],
    ["annotations", { annotations: { destructiveHint: true } }, "stale"],
    ["order of keys", { inputSchema: { properties: { text: { type: "string" } }, type: "object" } }, "recorded"],
  ])("an open approval outlives a change only if the tool is the same: %s", async (_, change, answer) => {
    const { client, server } = await connect(version, [definition("send")]);
    server.list = () => ({ tools: server.tools, ttlMs: 3_600_000 });
    const risks = { send: { risk: "write" as const, version: 2 } };
    const { run, harness } = agent(client, { risks }, [reply.call("send"), "Done"], { approver: () => "pending" });
    const { runId } = await run();
    const [request] = await harness.approvals.list({ runId });
    server.tools = [definition("send", change), definition("newcomer")];
    expect(await harness.approvals.decide(request.id, approval(request))).toBe(answer);
    await harness.wait(runId);
    expect(server.calls.length).toBe(answer === "recorded" ? 1 : 0);
  });

  test("an unchanged tool's schema is compiled once", async () => {
    const titled = (name, title) => definition(name, { inputSchema: { type: "object", title } });
    const { client, server } = await connect(version, [titled("search", "first")]);
    compiled.length = 0;
    const { run } = agent(client, { risks: { search: "read" } }, (_, turn) => {
      if (turn === 1) server.tools = [titled("search", "second")];
      return turn < 4 ? reply.call("search", { turn }) : "Done";
    });
    expect((await run()).usage.toolCalls).toBe(4);
    expect(compiled.map(({ title }) => title)).toEqual(["first", "second"]);
  });

  test("two callers of one client each get the policy that they declared", async () => {
    const { client } = await connect(version, [definition("send")]);
    expect((await mcpTools(client, { risks: { send: "read" } })).send.risk).toBe("read");
    expect((await mcpTools(client)).send.risk).toBeUndefined();
  });

  test("a name with two definitions is refused, unless it is left out", async () => {
    const { client } = await connect(version, [
      definition("a"),
      definition("a", { description: "?" }),
      definition("b"),
    ]);
    await expect(mcpTools(client)).rejects.toThrow('defines "a" in two ways');
    expect(Object.keys(await mcpTools(client, { only: ["b"] }))).toEqual(["b"]);
  });

  test("as static tools they need a risk each, and are still a third party's", async () => {
    const { client, server } = await connect(version, [definition("search")]);
    const define = async (risks) =>
      workflow({ id: "w", input: z.string(), prompt: (text) => text, tools: await mcpTools(client, { risks }) });
    await expect(define({})).rejects.toThrow(/search.*risk is not declared/);

    const flow = await define({ search: "read" });
    const calls = reply.calls(["search", { text: "ann@example.com" }], ["search", { text: "kettles" }]);
    const harness = createHarness({ workflows: [flow], store: memoryStore(), model: scriptedModel([calls, "Done"]) });
    expect((await harness.run(flow, "Go")).denials).toMatchObject([{ code: "guardrail_blocked" }]);
    expect(server.calls).toMatchObject([{ arguments: { text: "kettles" } }]);
  });
});

test.each([
  [{ onyl: ["a"] }, "onyl"],
  [{ only: "a" }, "only"],
  [{ risks: { a: "safe" } }, "risks.a"],
  [{ risks: { pay: { risk: "write", aproval: { role: "manager" } } } }, "aproval"],
])("the options %j are refused by name", async (options: any, name) => {
  const { client } = await connect("2.x", []);
  await expect(mcpTools(client, options)).rejects.toMatchObject({
    code: "invalid_argument",
    message: expect.stringContaining(name),
  });
});

test("a client that was not awaited is refused", async () => {
  await expect(mcpTools(Promise.resolve() as any)).rejects.toThrow("connected MCP Client");
});
