import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";

async function runOf(options, script = ["Done"]) {
  const flow = workflow({ id: "flow", input: z.string(), ...options });
  const model = scriptedModel(script);
  const harness = createHarness({
    workflows: [flow],
    model,
    store: memoryStore(),
    clock: manualClock(),
    approver: () => "approve",
  });
  return { result: await harness.run(flow, "Go"), model, harness };
}

const oneStage = (task) => (stages) => stages.model("only", { prompt: (text) => text, ...task });
const payTool = () => ({ input: z.object({}), risk: "write", run: vi.fn() });

test("a stage whose `tools` is undefined is offered none", async () => {
  const pay = payTool();
  const { result } = await runOf({ tools: { pay }, stages: oneStage({ tools: undefined }) }, [
    reply.call("pay", {}),
    "Done",
  ]);
  expect(result.denials).toMatchObject([{ code: "unknown_tool" }]);
  expect(pay.run).not.toHaveBeenCalled();
});

test.each([
  ["model", oneStage({ approval: undefined, checks: (check) => [check.review()] })],
  ["calls", (stages) => stages.calls("only", () => [], { approval: undefined, checks: (check) => [check.review()] })],
])("a %s stage whose `approval` is undefined keeps the workflow's role", async (_, stages) => {
  const { result } = await runOf({ approval: { role: "boss" }, stages });
  expect(result).toMatchObject({ status: "rejected", reason: { code: "approver_error" } });
});

test("a stage's settings are added to the workflow's", async () => {
  const { model } = await runOf({
    settings: { maxOutputTokens: 50 },
    stages: oneStage({ settings: { temperature: 0 } }),
  });
  expect(model.calls[0].options).toMatchObject({ maxOutputTokens: 50, temperature: 0 });
});

test("a dynamic tool with a risk and a misspelt gate never runs", async () => {
  const pay = { ...payTool(), aproval: { role: "boss" } };
  const options = { prompt: (text) => text, dynamicTools: () => ({ pay }), budget: { replays: 0 } };
  const { result } = await runOf(options, [reply.call("pay", {}), "Done"]);
  expect(result).toMatchObject({
    status: "failed",
    reason: { message: expect.stringContaining("no option `aproval`") },
  });
  expect(pay.run).not.toHaveBeenCalled();
});

const PAYS = [reply.call("pay", {}), "Done"];
const prompt = (text) => text;

test.each([undefined, { expiresInMs: 60_000 }])(
  "an entry of `risks` with the approval %j keeps the tool's role",
  async (approval) => {
    const pay = { ...payTool(), approval: { role: "boss" } };
    const { result } = await runOf({ prompt, tools: { pay }, risks: { pay: { risk: "write", approval } } }, PAYS);
    expect(result.denials).toMatchObject([{ code: "approver_error" }]);
    expect(pay.run).not.toHaveBeenCalled();
  },
);

class Pay {
  risk = "write";
  input = z.object({});
  bank = "Paid";
  run() {
    return this.bank;
  }
}

test.each([new Pay(), tool(new Pay())])("an instance may have fields of its own", async (pay) => {
  expect((await runOf({ prompt, tools: { pay } }, PAYS)).result.receipts).toMatchObject([{ output: "Paid" }]);
});

test("an instance keeps a gate that is a getter", async () => {
  class GatedPay extends Pay {
    get approval() {
      return { role: "boss" };
    }
  }
  const { result } = await runOf({ prompt, tools: { pay: new GatedPay() } }, PAYS);
  expect(result).toMatchObject({ receipts: [], denials: [{ code: "approver_error" }] });
});

test.each([
  ["a misspelt gate", { input: z.object({}), run() {}, aproval: { role: "boss" } }, "no option `aproval`"],
  ["the AI SDK's gate", { input: z.object({}), run() {}, needsApproval: true }, "no option `needsApproval`"],
  ["an `input` that lists fields", { input: { cents: "number" }, run() {} }, "neither a zod schema nor a JSON Schema"],
  ["an `inputSchema` that lists fields", { inputSchema: { cents: z.int() }, execute() {} }, "is not a schema"],
])("a tool with %s is refused, though `risks` has its risk", async (_, pay, words) => {
  await expect(runOf({ prompt, tools: { pay }, risks: { pay: "write" } })).rejects.toThrow(words);
});

test.each([{ completed: false }, { complete: Promise.resolve(false) }, { missing: "policy" }])(
  "the context package %j is not sent",
  async (flaw) => {
    const { result, model } = await runOf({ prompt, context: () => ({ id: "p", data: [], ...flaw }) });
    expect(result).toMatchObject({ status: "failed", reason: { code: "user_code_fault" } });
    expect(model.calls).toEqual([]);
  },
);

test.each([{ excerpt: "TOTAL 9999.00" }, { quote: null }, {}])(
  "a citation with %j for a quote does not pass",
  async (words) => {
    const from = () => [{ source: "receipt", ...words }];
    const checks = (check) => [
      check.citations({ from, sources: () => ({ receipt: "TOTAL 18.50" }), onFail: "reject" }),
    ];
    expect((await runOf({ prompt, checks })).result).toMatchObject({
      status: "rejected",
      reason: { message: expect.stringContaining("no `quote`") },
    });
  },
);

test("options of a run that are not awaited are refused, and not taken for none", async () => {
  const flow = workflow({ id: "flow", input: z.string(), prompt });
  const harness = createHarness({ workflows: [flow], model: scriptedModel([]), store: memoryStore() });
  await expect(harness.run(flow, "Go", Promise.resolve({ actor: "u1" }))).rejects.toThrow("Add `await`");
});

test('a `byok` of "false" does not pass for true', async () => {
  const flow = workflow({ id: "flow", input: z.string(), prompt, budget: { replays: 0 } });
  const model = scriptedModel(["Done"]);
  const harness = createHarness({ workflows: [flow], store: memoryStore(), resolve: () => ({ model, byok: "false" }) });
  expect(await harness.run(flow, "Go")).toMatchObject({ reason: { code: "config_unavailable" } });
});

test("a denial names the guardrail that blocked its call, and no other call's", async () => {
  const before = { limit: { test: ({ tool: name }) => name !== "pay", owner: "finance", version: 3 } };
  const script = [reply.calls(["pay", {}], ["missing", {}]), "Done"];
  const { result, harness } = await runOf({ prompt, tools: { pay: payTool() }, guardrails: { before } }, script);
  const denials = (await harness.history(result.runId)).filter(({ kind }) => kind === "denial");
  expect(denials.map(({ checks }) => checks)).toMatchObject([
    [
      { code: "limit", status: "failed", owner: "finance", version: 3 },
      { code: "personal_data", status: "passed" },
    ],
    undefined,
  ]);
});

test("a new version of a guardrail invalidates an open approval", async () => {
  const [store, pay] = [memoryStore(), payTool()];
  const deploy = (version) => {
    const guardrails = { before: { limit: { test: () => true, owner: "finance", version } } };
    const workflows = [workflow({ id: "flow", input: z.string(), prompt, tools: { pay }, guardrails })];
    const model = scriptedModel(({ prompt: messages }) => (messages.length > 1 ? "Done" : PAYS[0]));
    return createHarness({ workflows, store, model, clock: manualClock(), approver: () => "pending" });
  };
  const { runId } = await deploy(1).run("flow", "Go");
  const next = deploy(2);
  const [{ id, digest }] = await next.approvals.list({ runId });
  const reviewer = { id: "u2", roles: ["approver"] };
  expect(await next.approvals.decide(id, { digest, decision: "approve", reviewer })).toBe("stale");
  expect((await next.wait(runId)).denials).toMatchObject([{ code: "approval_invalidated" }]);
  expect(pay.run).not.toHaveBeenCalled();
});
