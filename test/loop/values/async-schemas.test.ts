import { tool as sdkTool } from "ai";
import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";

// Vitest fails the file on an unhandled rejection, which would end a user's process.

function harnessWith(options, script = ["Done"]) {
  const flow = workflow({ id: "flow", input: z.string(), prompt: (text) => text, ...options });
  return createHarness({ workflows: [flow], model: scriptedModel(script), store: memoryStore(), clock: manualClock() });
}

const down = async () => {
  throw new Error("The directory is down.");
};

test("an async refinement of the input runs once", async () => {
  const isKnown = vi.fn(async () => true);
  expect(await harnessWith({ input: z.string().refine(isKnown) }).run("flow", "Go")).toMatchObject({ value: "Done" });
  expect(isKnown).toHaveBeenCalledTimes(1);
});

test("an input schema that rejects makes no run", async () => {
  const harness = harnessWith({ input: z.string().refine(down) });
  await expect(harness.run("flow", "Go")).rejects.toMatchObject({ code: "admission_unavailable" });
  expect(await harness.runs.list()).toEqual([]);
});

test("an output schema that rejects has not passed", async () => {
  const harness = harnessWith({ output: z.object({ n: z.int() }).refine(down), budget: { repairs: 0 } }, [
    reply.json({ n: 1 }),
  ]);
  expect(await harness.run("flow", "Go")).toMatchObject({ status: "failed", reason: { code: "schema_mismatch" } });
});

const input = z.object({}).refine(down);

test.each([
  ["Pawl's", (run) => tool({ input, risk: "read", run })],
  ["the AI SDK's", (execute) => sdkTool({ inputSchema: input, execute })],
])("a schema that rejects denies the call of %s tool", async (_, make) => {
  const run = vi.fn();
  const harness = harnessWith({ tools: { look: make(run) }, risks: { look: "read" } }, [
    reply.call("look", {}),
    "Done",
  ]);
  expect((await harness.run("flow", "Go")).denials).toMatchObject([{ code: "invalid_call" }]);
  expect(run).not.toHaveBeenCalled();
});

test("a write whose arguments can't be rebuilt once it is dispatched has failed, and is not unknown", async () => {
  class Account {}
  const [store, run] = [memoryStore(), vi.fn()];
  let isDispatched = false;
  const account = z.string().transform(() => (isDispatched ? down() : new Account()));
  const tools = { pay: tool({ input: z.object({ account }), risk: "write", run }) };
  const flow = workflow({ id: "flow", input: z.string(), prompt: (text) => text, tools });
  const harness = createHarness({
    workflows: [flow],
    model: scriptedModel([reply.call("pay", { account: "a" }), "Not paid"]),
    store: { ...store, commit: (commit) => ((isDispatched ||= commit.durable), store.commit(commit)) },
    approver: () => "approve",
  });
  expect(await harness.run(flow, "Go")).toMatchObject({ value: "Not paid", receipts: [], unknownWrites: [] });
  expect(run).not.toHaveBeenCalled();
});
