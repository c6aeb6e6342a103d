import { memoryStore, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { approve, counted, member } from "./fleet.ts";

const BEFORE = {
  field: "The order",
  answer: "The plan",
  description: "Refund",
  toolName: "refund",
  policy: {} as object,
  guardrails: { limit: () => true } as Record<string, any>,
  isAllowed: true,
  checkVersion: 1,
  role: "approver",
};

/** Waits with a call, a candidate or a plan, and has the tool through `dynamicTools` in "dynamic". */
function deploy(changes: Partial<typeof BEFORE> = {}) {
  const { field, answer, description, toolName, policy, guardrails, isAllowed, checkVersion, role } = {
    ...BEFORE,
    ...changes,
  };
  const input = z.object({ order: z.string().describe(field) });
  const tools = { [toolName]: tool({ description, input, risk: "write", run: () => "Refunded", ...policy }) };
  const shared = { input: z.string(), guardrails: { before: guardrails } };
  const task = {
    prompt: () => "Plan",
    output: z.object({ order: z.string().describe(answer) }),
    approval: { role },
    checks: (check: any) => [check.policy("allowed", () => isAllowed, { version: checkVersion }), check.review()],
  };
  const stages = (all: any) => all.model("plan", task).calls("run", (args: unknown) => [{ tool: "refund", args }]);
  return [
    workflow({ id: "call", ...shared, prompt: () => "Call", tools }),
    workflow({ id: "dynamic", ...shared, prompt: () => "Call", dynamicTools: () => tools }),
    workflow({ id: "candidate", ...shared, ...task }),
    workflow({ id: "plan", ...shared, tools, stages }),
  ];
}

async function waiting() {
  const store = { ...memoryStore(), close: async () => {} };
  const args = { order: "A-17" };
  const model = scriptedModel(({ text }) => (text.includes("Call") ? reply.call("refund", args) : reply.json(args)));
  const old = member({ store, model, workflows: deploy() });
  for (const { id } of old.workflows) await old.run(id, "Refund A-17", { tenant: "acme" });
  return { store, requests: await old.approvals.list() };
}

const ofCalls = (problem: string) => ({ call: problem, dynamic: problem, plan: problem });
const ofCandidates = (problem: string) => ({ candidate: problem, plan: problem });

test.each<[string, Partial<typeof BEFORE>, Record<string, string>]>([
  ["nothing", {}, {}],
  ["a tool's description and timeout", { description: "Pay back", policy: { timeoutMs: 5 } }, {}],
  ["the description of an argument", { field: "The order's id" }, ofCalls("changed_tool")],
  ["a tool's version", { policy: { version: 2 } }, ofCalls("changed_tool")],
  ["a tool's name", { toolName: "repay" }, ofCalls("missing_tool")],
  ["the list of guardrails", { guardrails: {} }, ofCalls("changed_tool")],
  ["a guardrail's code", { guardrails: { limit: () => false } }, ofCalls("fails_guardrail")],
  ["the description of an output's field", { answer: "The order" }, ofCandidates("changed_rules")],
  ["a check's version", { checkVersion: 2 }, ofCandidates("changed_rules")],
  ["the reviewer's role", { role: "manager" }, ofCandidates("changed_rules")],
  ["a hard check's code", { isAllowed: false }, ofCandidates("fails_check")],
])(
  "after a deploy that changes %s, the doctor names just the requests whose approval fails",
  async (_, changes, wanted) => {
    const { store, requests } = await waiting();
    const watched = counted(store);
    const harness = member({ store: watched, workflows: deploy(changes), model: scriptedModel(() => "Done") });
    const { ok, requests: found } = await harness.doctor({ models: false });

    expect(Object.fromEntries(found.invalidated.map(({ workflow, problem }) => [workflow, problem]))).toEqual(wanted);
    expect({ ok, open: found.open }).toEqual({ ok: found.invalidated.length === 0, open: 4 });
    expect([watched.counts.commit, watched.counts.note]).toEqual([undefined, undefined]);

    for (const { id, runId, kind } of requests) {
      await approve(harness, runId);
      const { status, receipts } = await harness.wait(runId);
      const wentThrough = kind === "call" ? receipts.length === 1 : status === "accepted";
      expect(found.invalidated.some(({ requestId }) => requestId === id)).toBe(!wentThrough);
    }
  },
);

test("the doctor says when it can't list a request's tools, and leaves out requests that have expired", async () => {
  const { store } = await waiting();
  const harness = member({ store, workflows: deploy(), resolve: () => Promise.reject(new Error("No vault here.")) });
  const unchecked = {
    problem: "tools_unavailable",
    tenant: "acme",
    message: expect.stringContaining("No vault here."),
  };
  expect((await harness.doctor({ models: false })).requests.invalidated).toMatchObject([
    unchecked,
    unchecked,
    unchecked,
  ]);
  await harness.clock.advance(72 * 3_600_000);
  expect(await harness.doctor({ models: false })).toMatchObject({ ok: true, requests: { open: 0, invalidated: [] } });
});
