import { memoryStore, tool, workflow } from "pawl";
import { manualClock, reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { counting, counts, isEven, never, rig, ruling } from "../loop/rig.ts";

/** A database that is away for the first second, or for as long as a test says. */
function database(awayMs = 1_000, fail: () => any = () => Promise.reject(new Error("ECONNREFUSED"))) {
  const clock = manualClock();
  const state = { untilMs: clock.now() + awayMs, asked: 0 };
  const ask = (): any => (state.asked++, clock.now() < state.untilMs ? fail() : true);
  return { clock, state, ask };
}

const act = (options: object = {}) => tool({ input: z.object({}), risk: "write", run: () => "done", ...options });
const approver = () => "approve" as const;
const CALL = [reply.calls(["act", {}]), ...counts(2)];

describe("is asked again, with no new model call", () => {
  test.each<[string, (ask: () => any) => object, any[]?]>([
    ["a policy", (ask) => ({ checks: (check) => [check.policy("allowed", ask)] })],
    ["a constraint", (ask) => ({ checks: (check) => [check.constraint("fits", ask)] })],
    [
      "a check that transfers",
      (ask) => ({ checks: (c) => [c.policy("ours", ask, { onFail: "transfer", owner: "x" })] }),
    ],
    ["an input guard", (ask) => ({ inputGuards: { clean: ask } })],
    ["`requires`", (ask) => ({ requires: { known: ask } })],
    ["a route's `when`", (ask) => ({ routes: { only: { when: ask } } })],
    ["a review's evidence", (ask) => ({ checks: (check) => [check.review()], approval: { evidence: ask } })],
    ["a guardrail", (ask) => ({ tools: { act: act() }, guardrails: { before: { allowed: ask } } }), CALL],
    ["a tool's evidence", (ask) => ({ tools: { act: act({ approval: { evidence: ask } }) } }), CALL],
  ])("%s", async (_, optionsFor, script = counts(2)) => {
    const { clock, ask } = database();
    const { run, skipAhead, path } = rig(counting(optionsFor(ask)), script, { clock, approver });
    const result = await skipAhead(run());
    expect(result).toMatchObject({ status: "accepted", usage: { modelCalls: script.length }, denials: [] });
    expect((await path(result)).filter((edge) => edge === "retryCheck")).toHaveLength(2);
  });

  test("a guardrail on a plan's calls", async () => {
    const { clock, ask } = database();
    const flow = workflow({
      id: "plan",
      input: z.string(),
      tools: { act: act() },
      guardrails: { before: { allowed: ask } },
      stages: (stages) =>
        stages
          .model("plan", { prompt: (text) => text, checks: (check) => [check.review()] })
          .calls("act", () => [{ tool: "act", args: {} }]),
    });
    const { run, skipAhead } = rig(flow, ["Act."], { clock, approver });
    expect(await skipAhead(run())).toMatchObject({ status: "accepted", receipts: [{ output: "done" }] });
  });

  test("a check that hangs", async () => {
    const { clock, ask } = database(1_000, never);
    const { run, skipAhead } = rig(counting({ checks: (check) => [check.policy("allowed", ask)] }), counts(2), {
      clock,
    });
    expect(await skipAhead(run())).toMatchObject({ status: "accepted" });
  });

  test("a hard check at the moment that the approver approves", async () => {
    const { clock, ask, state } = database(0);
    const flow = counting({ checks: (check) => [check.policy("allowed", ask), check.review()] });
    const away = { untilMs: clock.now() + 1_000 };
    const { run, skipAhead } = rig(flow, counts(2), { clock, approver: () => (Object.assign(state, away), "approve") });
    expect(await skipAhead(run())).toMatchObject({ status: "accepted" });
  });

  test("by another process, if this one is gone", async () => {
    const { clock, ask } = database(300);
    const [store, flow] = [memoryStore(), counting({ checks: (check) => [check.policy("allowed", ask)] })];
    const first = rig(flow, counts(2), { store, clock });
    const runId = await first.start();
    await clock.advance(0);
    await first.harness.close();
    const { harness } = rig(flow, [], { store, clock });
    await clock.advance(500);
    await harness.work({ once: true });
    expect(await harness.get(runId)).toMatchObject({ status: "accepted", value: { n: 2 } });
  });
});

test("a reviewer's approval waits for a hard check that is away, and the request stays open", async () => {
  const { clock, ask, state } = database(0);
  const flow = counting({ checks: (check) => [check.policy("allowed", ask), check.review()] });
  const { run, harness, request } = rig(flow, counts(2), { clock });
  const { runId } = await run();
  const asked = await request();
  state.untilMs = Infinity;
  await expect(harness.approvals.decide(asked.id, ruling(asked))).rejects.toMatchObject({ code: "check_unavailable" });
  state.untilMs = 0;
  expect(await harness.approvals.decide(asked.id, ruling(asked))).toBe("recorded");
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted" });
});

test("a check that never answers has not passed", async () => {
  const { clock, ask, state } = database(Infinity);
  const { run, skipAhead } = rig(counting({ checks: (check) => [check.policy("allowed", ask)] }), counts(2), { clock });
  expect(await skipAhead(run())).toMatchObject({ status: "rejected", reason: { code: "allowed" } });
  expect(state.asked).toBe(6);
});

test("a hard check that says no is not kept waiting by one that is away", async () => {
  const { clock, ask, state } = database(Infinity);
  const flow = counting({ checks: (check) => [check.policy("allowed", ask), check.policy("odd", isEven)] });
  expect(await rig(flow, counts(1), { clock }).run()).toMatchObject({ status: "rejected" });
  expect(state.asked).toBe(1);
});
