import { tool } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import { type DeskOptions, denialCodes, openDesk, order, standingPolicy, waitingDesk } from "../tools/desk.ts";

const planOf = (...orders: string[]) => reply.json({ orders });

interface Planning extends DeskOptions {
  argsFor?: (id: string) => unknown;
  isReviewed?: boolean;
}

/** Plan, review, refund, and then tell the customer. */
function planning({ argsFor = order, isReviewed = true, ...options }: Planning = {}): DeskOptions {
  return {
    script: ({ text }) => (text.includes("Plan the") ? planOf("A", "B") : "Refunded."),
    ...options,
    workflow: {
      ...options.workflow,
      stages: (stages) =>
        stages
          .model("plan", {
            prompt: () => "Plan the refunds.",
            output: z.object({ orders: z.array(z.string()) }),
            checks: (check) => [check.policy("sign_off", () => !isReviewed, { onFail: "review" })],
          })
          .calls("execute", ({ orders }) => orders.map((id) => ({ tool: "refund", args: argsFor(id) })))
          .model("report", { prompt: (_, { previous }) => `Report on ${JSON.stringify(previous)}` }),
    },
  };
}

eachStore((open) => {
  test("one approval runs exactly the reviewed calls, whatever deriving them again would give", async () => {
    let cents = 500;
    const desk = await waitingDesk(planning({ store: open(), argsFor: (id) => order(id, cents) }));
    expect(desk.request.calls).toMatchObject([
      { tool: "refund", args: order("A"), covered: true },
      { tool: "refund", args: order("B"), covered: true },
    ]);
    expect(desk.effects).toEqual([]);

    cents = 90_000;
    const { decide, harness } = desk.deploy();
    await decide(desk.request);
    const receipt = { approvalId: desk.request.id, reviewer: "maria" };
    expect(await harness.wait(desk.runId)).toMatchObject({ value: "Refunded.", receipts: [receipt, receipt] });
    expect(desk.effects).toEqual([order("A"), order("B")]);
    expect(desk.asked).toHaveLength(1);
    expect(desk.model.calls[1]!.text).toContain('"refunded":"B"');
  });

  test("a call that needs another role than the plan's asks for its own approval", async () => {
    const { request, decide, finish, effects, ...desk } = await waitingDesk(
      planning({
        store: open(),
        refund: { approval: { role: "controller" } },
        workflow: { approval: { role: "manager" } },
      }),
    );
    expect(request.calls).toMatchObject([{ covered: false }, { covered: false }]);
    await decide(request);
    await finish();
    const [first] = await desk.open();
    expect(await decide(first!)).toBe("forbidden");
    expect(effects).toEqual([]);
    await decide(first!, { reviewer: { id: "carl", roles: ["controller"] } });
    await finish();
    expect(effects).toEqual([order("A")]);
  });

  test("a plan whose tool has changed since it was shown is stale, and is shown anew", async () => {
    const { request, deploy, runId, effects } = await waitingDesk(planning({ store: open() }));
    const { decide, harness } = deploy({ refund: { version: 2 } });
    expect(await decide(request)).toBe("stale");
    expect(await harness.wait(runId)).toMatchObject({ status: "waiting", approvalIds: [`${runId}.2`] });
    expect(effects).toEqual([]);
  });
});

test("a refused plan runs nothing", async () => {
  const { request, decide, finish, effects } = await waitingDesk(planning());
  await decide(request, { decision: "reject" });
  expect((await finish()).status).toBe("rejected");
  expect(effects).toEqual([]);
});

test("after a revision, only the new plan's calls run", async () => {
  const desk = await waitingDesk(planning({ script: [planOf("A", "B"), planOf("C"), "Refunded."] }));
  await desk.decide(desk.request, { decision: "revise", note: "Only C." });
  await desk.finish();
  await desk.decide((await desk.open())[0]!);
  await desk.finish();
  expect(desk.effects).toEqual([order("C")]);
});

test("without a review of the plan, each write asks for its own approval", async () => {
  const { requests, effects } = await waitingDesk(planning({ isReviewed: false }));
  expect(requests.map(({ args }) => args)).toEqual([order("A"), order("B")]);
  expect(effects).toEqual([]);
});

test("the stages spend one budget", async () => {
  const { run } = openDesk(planning({ approver: standingPolicy, workflow: { budget: { modelCalls: 1 } } }));
  expect(await run()).toMatchObject({
    status: "failed",
    reason: { code: "budget_exhausted", exhausted: "modelCalls" },
    usage: { modelCalls: 1, toolCalls: 2 },
  });
});

test("a planning stage can't call a tool that it does not name", async () => {
  const lookup = tool({ input: z.object({}), risk: "read", run: () => "ok" });
  const script = [reply.call("refund", order("Z")), planOf("A")];
  const { finish, model, effects } = await waitingDesk(planning({ script, workflow: { tools: { lookup } } }));
  expect(model.calls[0]!.tools).toEqual([]);
  expect(denialCodes(await finish())).toEqual(["unknown_tool"]);
  expect(effects).toEqual([]);
});

test("requesters who confirm their own plan do not thereby approve its writes", async () => {
  const desk = await waitingDesk(planning({ workflow: { approval: { by: "requester" } } }), { actor: "sam" });
  await desk.decide(desk.request, { reviewer: { id: "sam" } });
  expect((await desk.finish()).status).toBe("waiting");
  expect(desk.effects).toEqual([]);
});

test("a standing policy can't run a write twice by way of a plan", async () => {
  const { run, effects } = openDesk(planning({ script: [planOf("A", "A"), "Refunded."], approver: standingPolicy }));
  await run();
  expect(effects).toEqual([order("A")]);
});

test("a plan with a call that could never run is repaired before any reviewer sees it", async () => {
  const { asked, model } = await waitingDesk(
    planning({ script: [planOf("A", "mia@example.org"), planOf("A")], refund: { risk: "external" } }),
  );
  expect(model.calls[1]!.text).toContain("Personal data may not go to a third party");
  expect(asked).toMatchObject([{ candidate: { orders: ["A"] } }]);
});
