import { createHarness, memoryStore } from "pawl";
import { scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { script } from "../../examples/plan-review/script.ts";
import { cleanUp } from "../../examples/plan-review/workflow.ts";
import { runScript, scratchFile } from "./support-processes.ts";

test("main.ts repairs the plan, and then makes exactly the calls that were reviewed", async () => {
  const output = await runScript("examples/plan-review/main.ts", [], { PAWL_DB: scratchFile("plan.db") });
  const names = (pattern: RegExp) => [...output.matchAll(pattern)].map(([, name]) => name);
  expect(names(/to review stopServer {"name":"(.+)"}/g)).toEqual(["staging-2", "old-demo"]);
  expect(names(/stopped (.+)/g)).toEqual(["staging-2", "old-demo"]);
  expect(output).toMatch(/waiting, model calls: 2.*recorded.*accepted, model calls: 2, writes: 2/s);
});

test("a reviewer's note makes a new plan, and a rejected plan stops nothing", async () => {
  const model = scriptedModel(script);
  const harness = createHarness({ workflows: [cleanUp], model, store: memoryStore(), approver: () => "pending" });
  const servers = ["one", "two"].map((name) => ({ name, idleDays: 99, production: false }));
  const { runId } = await harness.run(cleanUp, servers);
  async function review(ruling) {
    const [{ id, digest, calls }] = await harness.approvals.list({ runId });
    await harness.approvals.decide(id, { digest, reviewer: { id: "u1", roles: ["on-call"] }, ...ruling });
    return { shown: calls.map(({ args }) => args), ...(await harness.wait(runId)) };
  }
  expect((await review({ decision: "revise", note: "Leave out one" })).shown).toHaveLength(2);
  expect(await review({ decision: "reject" })).toMatchObject({
    shown: [{ name: "two" }],
    status: "rejected",
    receipts: [],
  });
  expect(model.calls.flatMap(({ tools }) => tools)).toEqual([]);
});
