import { createHarness, memoryStore, ToolFailure, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import {
  deferred,
  denialCodes,
  eventually,
  never,
  openDesk,
  order,
  refundOf,
  standingPolicy,
  throwing,
} from "./desk.ts";

const read = (run: (args: { id: number }, info: { signal: AbortSignal }) => unknown, timeoutMs?: number) =>
  tool({ input: z.object({ id: z.number() }), risk: "read", timeoutMs, run });

eachStore((open) => {
  test("a run takes many turns, and the model sees every result in order", async () => {
    const { run, model, asked } = openDesk({
      store: open(),
      script: (_, turn) => (turn < 15 ? reply.call("lookup", { id: turn }) : "Done."),
      workflow: { tools: { lookup: read(({ id }) => `row-${id};`) } },
    });
    expect(await run()).toMatchObject({ status: "accepted", receipts: [], usage: { modelCalls: 16, toolCalls: 15 } });
    expect(model.calls.at(-1)!.text.match(/row-\d+/g)).toEqual(Array.from({ length: 15 }, (_, id) => `row-${id}`));
    expect(asked).toEqual([]);
  });

  test("a write leaves a receipt that reads the same after a restart", async () => {
    const { run, deploy, keys } = openDesk({
      store: open(),
      approver: standingPolicy,
      refund: { run: () => ({ paidAt: new Date(0) }) },
    });
    const { runId, receipts } = await run();
    expect(receipts).toEqual([
      {
        callId: "c1",
        tool: "refund",
        args: order("A"),
        output: { paidAt: new Date(0) },
        idempotencyKey: keys[0],
        approvalId: `${runId}.1`,
        at: "2030-01-01T00:00:00.000Z",
        reconciled: false,
      },
    ]);
    expect((await deploy().harness.get(runId)).receipts).toEqual(receipts);
  });

  test("a write is in the store as running before the tool is called", async () => {
    let seen: unknown;
    const desk = openDesk({
      store: open(),
      approver: standingPolicy,
      refund: { run: async (_, { runId }) => void (seen = (await desk.deploy().harness.history(runId)).at(-1)?.call) },
    });
    await desk.run();
    expect(seen).toMatchObject({ tool: "refund", status: "running" });
  });
});

test("the reads of one reply run together", async () => {
  const everyone = deferred();
  let arrived = 0;
  const lookup = read(async ({ id }) => {
    if (++arrived === 3) everyone.resolve();
    await everyone.promise;
    return `row-${id}`;
  });
  const { run, model } = openDesk({
    script: [reply.calls(["lookup", { id: 1 }], ["lookup", { id: 2 }], ["lookup", { id: 3 }]), "Done."],
    workflow: { tools: { lookup } },
  });
  await run();
  expect(model.calls[1]!.text).toContain("row-1\nrow-2\nrow-3");
});

test("writes run one at a time, in the model's order", async () => {
  const steps: string[] = [];
  const { run } = openDesk({
    script: [refundOf("C", "A", "B"), "Done."],
    approver: standingPolicy,
    refund: {
      async run({ orderId }) {
        steps.push(`start ${orderId}`);
        await new Promise(setImmediate);
        steps.push(`end ${orderId}`);
      },
    },
  });
  await run();
  expect(steps).toEqual(["start C", "end C", "start A", "end A", "start B", "end B"]);
});

test("a ToolFailure goes back to the model, and stops the later writes of that turn", async () => {
  const { run, model, effects } = openDesk({
    script: [refundOf("A", "B"), "Sorry."],
    approver: standingPolicy,
    refund: { run: throwing(new ToolFailure("The order is too old.")) },
  });
  const result = await run();
  expect(result).toMatchObject({ status: "accepted", receipts: [], unknownWrites: [] });
  expect(denialCodes(result)).toEqual(["earlier_call_failed"]);
  expect(effects).toEqual([order("A")]);
  expect(model.calls[1]!.text).toContain("The order is too old.");
});

test("a read that throws has failed, and the model is told why", async () => {
  const { run, model } = openDesk({
    script: [reply.call("lookup", { id: 1 }), "Sorry."],
    workflow: { tools: { lookup: read(throwing(new Error("Index offline"))) } },
  });
  expect(await run()).toMatchObject({ status: "accepted", usage: { toolCalls: 1 } });
  expect(model.calls[1]!.text).toContain("Index offline");
});

test("a read that hangs is aborted, replayed within the budget, and then reported to the model", async () => {
  const signals: AbortSignal[] = [];
  const lookup = read((_, { signal }) => {
    signals.push(signal);
    return never();
  }, 1_000);
  const { run, clock, model } = openDesk({
    script: [reply.call("lookup", { id: 1 }), "Sorry."],
    workflow: { tools: { lookup } },
  });
  const running = run();
  await eventually(() => signals.length).toBe(1);
  await clock.advance({ seconds: 3 });
  expect((await running).status).toBe("accepted");
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
  expect(model.calls[1]!.text).toContain("The tool did not answer.");
});

test("each call of each run has an idempotency key of its own", async () => {
  const { run, keys } = openDesk({
    script: ({ text }) => (text.includes("refunded") ? "Done." : refundOf("A", "B")),
    approver: standingPolicy,
  });
  await run();
  await run();
  expect(new Set(keys).size).toBe(4);
});

test("a tool is told whom the run is for", async () => {
  const { run } = openDesk({ approver: standingPolicy, refund: { run: (_, { tenant, actor }) => [tenant, actor] } });
  expect((await run({ tenant: "acme", actor: "sam" })).receipts[0]!.output).toEqual(["acme", "sam"]);
});

test("a write whose result can't be stored still has its receipt", async () => {
  const cyclic: Record<string, unknown> = {};
  cyclic.self = cyclic;
  const { run } = openDesk({ approver: standingPolicy, refund: { run: () => cyclic } });
  expect(await run()).toMatchObject({ status: "accepted", receipts: [{ args: order("A") }], unknownWrites: [] });
});

test("a turn that the budget can't cover asks nobody and runs nothing", async () => {
  const { run, asked, effects } = openDesk({ script: [refundOf("A", "B")], workflow: { budget: { toolCalls: 1 } } });
  const result = await run();
  expect(result).toMatchObject({ status: "failed", reason: { code: "budget_exhausted", exhausted: "toolCalls" } });
  expect(denialCodes(result)).toEqual(["call_abandoned", "call_abandoned"]);
  expect([asked, effects]).toEqual([[], []]);
});

test("a result's messages carry the conversation into the next run", async () => {
  const chat = workflow({
    id: "chat",
    input: z.array(z.any()),
    prompt: (messages) => messages,
    tools: { lookup: read(() => ({ state: "shipped" })) },
  });
  const model = scriptedModel([reply.calls(["lookup", { id: 7 }], ["missing", {}]), "It has shipped.", "Tomorrow."]);
  const harness = createHarness({ workflows: [chat], model, store: memoryStore() });
  const opening = [{ role: "user", content: "Where is order 7?" }];
  const { messages } = await harness.run(chat, opening);
  const stored = JSON.parse(JSON.stringify(messages));

  const next = await harness.run(chat, [...opening, ...stored, { role: "user", content: "When will it come?" }]);
  expect(next).toMatchObject({ value: "Tomorrow.", usage: { toolCalls: 0 }, messages: [{ role: "assistant" }] });
  const { prompt } = model.calls[2]!;
  expect(prompt.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant", "user"]);
  expect(prompt.slice(0, 3)).toEqual(model.calls[1]!.prompt);
});

test.each([
  [undefined, "failed"],
  [true, "degraded"],
])("after a write, a fallback with afterWrites: %s leaves the run %s", async (afterWrites, status) => {
  const { run } = openDesk({
    script: [refundOf("A"), reply.httpError(400)],
    approver: standingPolicy,
    workflow: { fallback: { label: "canned", lost: ["answer"], notice: "No answer.", afterWrites, run: () => "Hm." } },
  });
  expect(await run()).toMatchObject({ status, reason: { code: "provider_rejected" }, receipts: [{ tool: "refund" }] });
});

test("many reads at once print no warning", async () => {
  const warn = vi.spyOn(process, "emitWarning");
  const look = tool({ input: z.object({ n: z.int() }), risk: "read", run: async ({ n }) => n });
  const flow = workflow({ id: "many", input: z.string(), prompt: (text) => text, tools: { look } });
  const reads = Array.from({ length: 30 }, (_, n): [string, unknown] => ["look", { n }]);
  const model = scriptedModel([reply.calls(...reads), "Done"]);
  const result = await createHarness({ workflows: [flow], model, store: memoryStore() }).run(flow, "Go");
  expect(result).toMatchObject({ value: "Done", usage: { toolCalls: 30 } });
  expect(warn).not.toHaveBeenCalled();
});
