import { jsonSchema, tool as sdkTool } from "ai";
import { tool, unclassifiedTools, workflow } from "pawl";
import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { denialCodes, openDesk, standingPolicy, throwing, waitingDesk } from "./desk.ts";

const city = z.object({ city: z.string() });
const askWeather = [reply.call("weather", { city: "Oslo" }), "Done."];

test("a tool without a risk can't be defined", () => {
  expect(() => tool({ input: city, run: () => 1 })).toThrow(/`risk` is not declared/);
});

test("a name that nothing can run goes back to the model, and holds back the writes after it", async () => {
  const { run, asked } = openDesk({
    script: [reply.calls(["constructor", {}], ["refund", { orderId: "A", cents: 5 }]), "Sorry."],
  });
  expect(denialCodes(await run())).toEqual(["unknown_tool", "earlier_call_failed"]);
  expect(asked).toEqual([]);
});

describe("AI SDK tools", () => {
  const weather = sdkTool({ inputSchema: city, execute: ({ city }) => `Rain in ${city}` });

  test("one that is missing from the risks table can't be part of a workflow", () => {
    expect(() => workflow({ id: "w", input: z.string(), prompt: String, tools: { weather } })).toThrow(/weather/);
  });

  test.each([
    ["zod", city],
    ["jsonSchema()", jsonSchema({ type: "object", properties: { city: { type: "string" } }, required: ["city"] })],
  ])("one with a %s input is validated, and runs with the SDK's options", async (_, inputSchema) => {
    const calls: unknown[] = [];
    const weather = sdkTool({ inputSchema: inputSchema as typeof city, execute: (...given) => calls.push(given) });
    const { run, model } = openDesk({
      script: [reply.call("weather", { city: 5 }), ...askWeather],
      workflow: { tools: { weather }, risks: { weather: "read" } },
    });
    expect(denialCodes(await run())).toEqual(["invalid_call"]);
    expect(model.calls[0]!.tools[1]).toMatchObject({ name: "weather", inputSchema: { required: ["city"] } });
    const options = { toolCallId: "call_2_1", abortSignal: expect.any(AbortSignal) };
    expect(calls).toMatchObject([[{ city: "Oslo" }, options]]);
  });

  test("`execute` is given the messages that led to its call, earlier tool turns included", async () => {
    const seen: string[][] = [];
    const weather = sdkTool({
      inputSchema: city,
      execute: (_, { messages }) => seen.push(messages.map(({ role }) => role)),
    });
    await openDesk({
      script: [reply.call("weather", { city: "Rome" }), ...askWeather],
      workflow: { tools: { weather }, risks: { weather: "read" } },
    }).run();
    expect(seen).toEqual([["user"], ["user", "assistant", "tool"]]);
  });

  test("the last value of an async generator is the result", async () => {
    const weather = sdkTool({
      inputSchema: city,
      async *execute() {
        yield "Loading";
        yield "Rain";
      },
    });
    const { run } = openDesk({
      script: askWeather,
      approver: standingPolicy,
      workflow: { tools: { weather }, risks: { weather: "write" } },
    });
    expect((await run()).receipts).toMatchObject([{ output: "Rain" }]);
  });

  test.each([true, () => false])("needsApproval: %s gates even a read", async (needsApproval) => {
    const { request } = await waitingDesk({
      script: askWeather,
      workflow: { tools: { weather: { ...weather, needsApproval } }, risks: { weather: "read" } },
    });
    expect(request).toMatchObject({ tool: "weather", args: { city: "Oslo" } });
  });

  test("needsApproval: false does not open a write, and the table can name its role", async () => {
    const { request } = await waitingDesk({
      script: askWeather,
      workflow: {
        tools: { weather: { ...weather, needsApproval: false } },
        risks: { weather: { risk: "write", approval: { role: "manager" } } },
      },
    });
    expect(request).toMatchObject({ tool: "weather", role: "manager" });
  });

  test.each([
    ["what it gives", () => ({ type: "text", value: "Wet" }), "Wet"],
    ["nothing of the result if it throws", throwing(new Error("Oops")), "could not be shown"],
  ])("toModelOutput shows the model %s, and the receipt keeps the result", async (_, toModelOutput, shown) => {
    const { run, model } = openDesk({
      script: askWeather,
      approver: standingPolicy,
      workflow: { tools: { weather: { ...weather, toModelOutput } }, risks: { weather: "write" } },
    });
    expect((await run()).receipts).toMatchObject([{ output: "Rain in Oslo" }]);
    expect(model.calls[1]!.text).toContain(shown);
    expect(model.calls[1]!.text).not.toContain("Rain");
  });
});

describe("dynamic tools", () => {
  const skill = { input: { type: "object" }, run: () => "Rain" };
  const dynamicTools = ({ tenant }: { tenant?: string }): Record<string, typeof skill> =>
    tenant === "acme" ? { weather: skill } : {};

  test("an unclassified one counts as external, and runs once a person approves", async () => {
    const { request, decide, finish, harness, runId } = await waitingDesk(
      { script: askWeather, workflow: { dynamicTools } },
      { tenant: "acme" },
    );
    await decide(request, { reviewer: { id: "ana", roles: ["approver"], tenant: "acme" } });
    expect((await finish()).receipts).toMatchObject([{ tool: "weather", reviewer: "ana" }]);
    expect((await harness.history(runId)).find(({ call }) => call)?.call?.risk).toBe("external");
  });

  test("a standing policy can't approve an unclassified one", async () => {
    const { run } = openDesk({ script: askWeather, approver: standingPolicy, workflow: { dynamicTools } });
    expect(await run({ tenant: "acme" })).toMatchObject({ receipts: [], denials: [{ code: "approver_error" }] });
  });

  test("one tenant's tool is unknown to another", async () => {
    const { run } = openDesk({ script: askWeather, workflow: { dynamicTools } });
    expect(denialCodes(await run({ tenant: "globex" }))).toEqual(["unknown_tool"]);
  });

  test("one that is classified as a read runs unasked, but is still a third party", async () => {
    const { run } = openDesk({
      script: [reply.call("weather", { city: "mia@example.org" }), ...askWeather],
      workflow: { dynamicTools, risks: { weather: "read" } },
    });
    expect(await run({ tenant: "acme" })).toMatchObject({
      usage: { toolCalls: 1 },
      denials: [{ code: "guardrail_blocked" }],
    });
  });

  test("one can't take the name of a declared tool", async () => {
    const { request, decide, finish } = await waitingDesk({
      workflow: { dynamicTools: () => ({ refund: { ...skill, risk: "read" } }) },
    });
    await decide(request);
    expect((await finish()).receipts).toMatchObject([{ output: { refunded: "A" } }]);
  });

  test("unclassifiedTools names what a caller could be offered without a declared risk", async () => {
    const { support, deploy } = openDesk({ workflow: { dynamicTools } });
    expect(await unclassifiedTools(support, { tenant: "acme" })).toEqual(["weather"]);
    expect(await unclassifiedTools(support, { tenant: "globex" })).toEqual([]);
    const classified = deploy({ workflow: { dynamicTools, risks: { weather: "read" } } }).support;
    expect(await unclassifiedTools(classified, { tenant: "acme" })).toEqual([]);
  });
});
