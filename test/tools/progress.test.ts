import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";

const prompt = (text) => text;
const readTool = (run) => tool({ input: z.object({}), risk: "read", run });

function setUp(options, script, harnessOptions = {}) {
  const [model, store] = [scriptedModel(script), memoryStore()];
  const flow = workflow({ id: "flow", input: z.string(), ...options });
  return {
    model,
    store,
    harness: createHarness({ workflows: [flow], model, store, clock: manualClock(), ...harnessOptions }),
  };
}

test("a later stage may make the read that an earlier stage made", async () => {
  const task = { prompt, tools: ["look"] };
  const options = {
    tools: { look: readTool(() => "same") },
    stages: (stages) => stages.model("one", task).model("two", task),
  };
  const { harness } = setUp(options, [reply.call("look"), "One", reply.call("look"), "Two"]);
  expect(await harness.run("flow", "Go")).toMatchObject({ status: "accepted", value: "Two" });
});

test("a repeated write that a person approved is progress, whatever it returns", async () => {
  const set = tool({ input: z.object({ on: z.boolean() }), risk: "write", run: () => "ok" });
  const approver = () => ({ decision: "approve", reviewer: { id: "u1", roles: ["approver"] } });
  const script = [...[true, false, true].map((on) => reply.call("set", { on })), "Done"];
  const { harness } = setUp({ prompt, tools: { set } }, script, { approver });
  expect(await harness.run("flow", "Go")).toMatchObject({ status: "accepted", receipts: { length: 3 } });
});

test("a repair's defects stay in their place when the model then calls a tool", async () => {
  const checks = (check) => [check.constraint("currency", (text) => text.includes("EUR") || "Name the currency.")];
  const { harness, model } = setUp({ prompt, checks, tools: { look: readTool(() => "in euros") } }, [
    "12",
    reply.call("look"),
    "12 EUR",
  ]);
  await harness.run("flow", "Price?");
  expect(model.calls[2].text).toMatch(/Price\?.*12.*Name the currency.*look.*in euros/s);
});

test("the model is shown a result's maps and sets, and only the size of its bytes", async () => {
  const look = readTool(() => ({ stock: new Map([["a", 3]]), tags: new Set(["x"]), photo: new Uint8Array(5_000) }));
  const { harness, model } = setUp({ prompt, tools: { look } }, [reply.call("look"), "Done"]);
  await harness.run("flow", "Go");
  expect(model.calls[1].text).toContain('{"stock":[["a",3]],"tags":["x"],"photo":"[5000 bytes]"}');
});

test("a view of a shared buffer is stored without its neighbours", async () => {
  const view = new TextEncoder().encode("mine|another tenant's").subarray(0, 4);
  const write = tool({ input: z.object({}), risk: "write", run: () => view });
  const { harness } = setUp({ prompt, tools: { write } }, [reply.call("write"), "Done"], { approver: () => "approve" });
  const [{ output }] = (await harness.run("flow", "Go")).receipts;
  expect(new TextDecoder().decode(output.buffer)).toBe("mine");
});

test("a cancellation does not wait for a read that ignores its signal", async () => {
  let started;
  const running = new Promise((resolve) => (started = resolve));
  const look = readTool((_, { runId }) => new Promise(() => started(runId)));
  const { harness } = setUp({ prompt, tools: { look } }, [reply.call("look")]);
  const result = harness.run("flow", "Go");
  await harness.cancel(await running);
  expect(await result).toMatchObject({ status: "cancelled" });
});

test("a plain object that a tool throws is reported by its message", async () => {
  const look = readTool(() => Promise.reject({ code: 42, message: "No such row" }));
  const { harness, model } = setUp({ prompt, tools: { look } }, [reply.call("look"), "Done"]);
  await harness.run("flow", "Go");
  expect(model.calls[1].text).toContain("No such row");
});

test.each([
  ["transfer", "failed"],
  ["repair", "waiting"],
])("with an unheard judge that would %s, a candidate up for a waiver leaves the run %s", async (onFail, status) => {
  const checks = (check) => [
    check.constraint("style", () => false),
    check.judge("libel", { criteria: "It is fair.", onFail, owner: "legal" }),
  ];
  const { harness } = setUp({ prompt, checks, waiver: true, budget: { repairs: 0 } }, ["Draft"], {
    approver: () => "pending",
  });
  const { runId, status: found } = await harness.run("flow", "Go");
  expect(found).toBe(status);
  for (const { id, digest } of await harness.approvals.list())
    await harness.approvals.decide(id, { digest, decision: "approve", reviewer: { id: "u1", roles: ["approver"] } });
  expect((await harness.get(runId)).lost).toEqual(status === "waiting" ? ["style", "libel"] : undefined);
});
