import { tool, workflow } from "pawl";
import { reply, type Script } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { rig, ruling } from "../loop/rig.ts";

/** A run that waits under version 1, and a process that has only version 2. */
async function deployed(options: object, script: Script, migration = (text: string) => `${text} twice`) {
  const common = { id: "errand", input: z.string(), ...options };
  const old = rig(workflow(common), script);
  const { runId } = await old.run("Pay");
  const next = rig(workflow({ ...common, version: 2, migrations: { 1: migration } }), script, { store: old.store });
  const approve = (request, { harness } = next) => harness.approvals.decide(request.id, ruling(request));
  return { ...next, old, runId, approve, requests: await old.harness.approvals.list() };
}

/** With a queue, a decision is only stored, and whichever worker comes next goes on from it. */
function withQueue({ harness, store }) {
  return rig(harness.workflows[0], [], { store, queue: { enqueue: async () => {} } as never });
}

const prompt = (text: string) => `Do this: ${text}.`;
const reviewed = { prompt, checks: (check) => [check.review()] };
const echo: Script = ({ text }) => text.split("\n")[0];

function paying() {
  const paid: unknown[] = [];
  const approval = { evidence: (_, { input }) => input };
  const pay = tool({ input: z.object({ n: z.int() }), risk: "write", approval, run: ({ n }) => paid.push(n) });
  return { paid, tools: { pay } };
}

test("a candidate's approval is stale once a migration changes the input, and the model starts from the new one", async () => {
  const context = (text: string) => ({ id: text, data: text });
  const options = { ...reviewed, context, prompt: (text, scope) => `${prompt(text)} ${scope.context}` };
  const { approve, requests, harness, runId, request } = await deployed(options, echo);
  expect(await approve(requests[0])).toBe("stale");
  await harness.wait(runId);
  expect(await approve(requests[0])).toBe("stale");
  expect(await approve(await request())).toBe("recorded");
  expect(await harness.wait(runId)).toMatchObject({ value: "Do this: Pay twice. Pay twice" });
});

test("a migration that leaves the input as it is leaves the approval valid", async () => {
  const { approve, requests, harness, runId } = await deployed(reviewed, echo, String);
  expect(await approve(requests[0])).toBe("recorded");
  expect(await harness.wait(runId)).toMatchObject({ value: "Do this: Pay.", usage: { modelCalls: 1 } });
});

test("a request that a migration has voided can still be refused", async () => {
  const { requests, harness, runId } = await deployed(reviewed, echo);
  expect(await harness.approvals.decide(requests[0].id, ruling(requests[0], "reject"))).toBe("recorded");
  expect(await harness.wait(runId)).toMatchObject({ status: "rejected" });
});

test("a waiver is stale once a migration changes the input", async () => {
  const checks = (check) => [check.constraint("poor", () => false)];
  const { approve, requests, harness, runId } = await deployed({ prompt, checks, waiver: true }, echo);
  expect(await approve(requests[0])).toBe("stale");
  expect(await harness.wait(runId)).toMatchObject({ status: "failed" });
});

test("a call's approval is stale once a migration changes the input", async () => {
  const { paid, tools } = paying();
  const script: Script = ({ text }) => (text.includes("twice") ? "Not paid." : reply.call("pay", { n: 1 }));
  const { approve, requests, harness, runId } = await deployed({ prompt, tools }, script);
  expect(await approve(requests[0])).toBe("stale");
  expect(await harness.wait(runId)).toMatchObject({ value: "Not paid.", denials: [{ code: "approval_invalidated" }] });
  expect(paid).toEqual([]);
});

test("a plan's approval is stale once a migration changes the input", async () => {
  const { paid, tools } = paying();
  const stages = (chain) =>
    chain.model("plan", reviewed).calls("act", (_, { input }) => [{ tool: "pay", args: { n: input.length } }]);
  const { approve, requests, harness, runId, request } = await deployed({ stages, tools }, echo);
  expect(await approve(requests[0])).toBe("stale");
  await harness.wait(runId);
  await approve(await request());
  await harness.wait(runId);
  expect(paid).toEqual(["Pay twice".length]);
});

test("a plan that was approved and has not started gives way to the calls that follow from the new input", async () => {
  const stages = (chain) =>
    chain.model("plan", reviewed).calls("act", (_, { input }) => [{ tool: "pay", args: { n: input.length } }]);
  const { old, approve, requests, harness, request } = await deployed({ stages, tools: paying().tools }, ["A plan"]);
  await approve(requests[0], withQueue(old));
  await harness.work({ once: true });
  expect(await request()).toMatchObject({ tool: "pay", args: { n: "Pay twice".length } });
});

test.each([
  ["call", { prompt }, [reply.call("pay", { n: 1 })]],
  [
    "plan",
    { stages: (chain) => chain.model("plan", reviewed).calls("act", () => [{ tool: "pay", args: { n: 1 } }]) },
    ["A plan"],
  ],
])(
  "a %s that was approved and has not started when the input changes is asked about again",
  async (_, task, script) => {
    const { paid, tools } = paying();
    const { old, approve, requests, harness, request } = await deployed({ ...task, tools }, script);
    expect(await approve(requests[0], withQueue(old))).toBe("recorded");
    await harness.work({ once: true });
    expect(paid).toEqual([]);
    expect(await request()).toMatchObject({ tool: "pay", evidence: "Pay twice" });
  },
);
