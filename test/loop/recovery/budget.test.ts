import { tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { counting, counts, isEven, never, rig, ruling } from "../rig.ts";

const alwaysOdd = (_: unknown, index: number) => reply.json({ n: 2 * index + 1 });
const spent = (exhausted: string, modelCalls: number) => ({
  status: "failed",
  reason: { exhausted },
  usage: { modelCalls },
});

test.each([
  ["repairs", "repair", 3],
  ["regenerations", "regenerate", 2],
  ["reprepares", "reprepare", 2],
  ["replans", "replan", 2],
  ["reroutes", "reroute", 2],
] as const)("%s run out by default, and the run fails with its original cause", async (line, onFail, calls) => {
  let loads = 0;
  const flow = counting({
    context: () => ({ id: "index", data: ++loads }),
    prompt: (_, { context }) => `Use ${context}`,
    routes: { a: {}, b: {}, c: {} },
    checks: (check) => [check.constraint("odd", isEven, { onFail })],
  });
  expect(await rig(flow, alwaysOdd).run()).toMatchObject({
    ...spent(line, calls),
    reason: { code: "odd", exhausted: line },
  });
});

test("replays run out", async () => {
  const { run, skipAhead } = rig(counting(), () => reply.httpError(503));
  expect(await skipAhead(run())).toMatchObject(spent("replays", 3));
});

test("clarifications run out", async () => {
  const { run, harness } = rig(counting({ requires: { vague: () => "Which?" }, budget: { clarifications: 1 } }));
  const { runId } = await run();
  await harness.answer(runId, "That one");
  expect(await harness.wait(runId)).toMatchObject(spent("clarifications", 0));
});

test("approvals run out, and the candidate is not let through for want of one", async () => {
  const { run, harness, request } = rig(
    counting({ checks: (check) => [check.review()], budget: { approvals: 1 } }),
    counts(1, 2),
  );
  const { runId } = await run();
  const open = await request();
  await harness.approvals.decide(open.id, ruling(open, "revise", { note: "Again." }));
  expect(await harness.wait(runId)).toMatchObject(spent("approvals", 2));
});

test("takeovers run out", async () => {
  const flow = counting({ budget: { takeovers: 0 } });
  const first = rig(flow, never);
  const runId = await first.start();
  const { harness } = rig(flow, [], { store: first.store, clock: manualClock(first.clock.now() + 15_000) });
  expect(await harness.wait(runId)).toMatchObject(spent("takeovers", 1));
});

test("toolCalls run out", async () => {
  const look = tool({ input: z.object({ at: z.int() }), risk: "read", run: ({ at }) => at });
  const result = await rig(counting({ tools: { look }, budget: { toolCalls: 2 } }), (_, at) =>
    reply.call("look", { at }),
  ).run();
  expect(result).toMatchObject({ ...spent("toolCalls", 3), usage: { toolCalls: 2 } });
});

describe("modelCalls", () => {
  test("of zero sends nothing", async () => {
    expect(await rig(counting({ budget: { modelCalls: 0 } })).run()).toMatchObject({
      ...spent("modelCalls", 0),
      reason: { code: "budget_exhausted" },
    });
  });

  test("bound replays, repairs and regenerations together", async () => {
    const flow = counting({ checks: (check) => [check.constraint("odd", isEven)], budget: { modelCalls: 4 } });
    const { run, skipAhead } = rig(flow, [reply.httpError(503), ...counts(1), reply.cutOff(), ...counts(3, 2)]);
    expect(await skipAhead(run())).toMatchObject(spent("modelCalls", 4));
  });

  test("are shared by all stages", async () => {
    const flow = workflow({
      id: "staged",
      input: z.string(),
      stages: (stages) => stages.model("draft", { prompt: () => "Draft" }).model("polish", { prompt: () => "Polish" }),
      budget: { modelCalls: 1 },
    });
    expect(await rig(flow, ["A draft"]).run()).toMatchObject(spent("modelCalls", 1));
  });
});

describe("tokens", () => {
  const flow = counting({ checks: (check) => [check.constraint("odd", isEven)], budget: { tokens: 1_000 } });

  test("that are left bound the reply, and stop the next call", async () => {
    const { run, model } = rig(flow, [reply.json({ n: 1 }, { usage: { inputTokens: 100, outputTokens: 890 } })]);
    expect(await run()).toMatchObject({
      ...spent("tokens", 1),
      reason: { code: "odd" },
      usage: { inputTokens: 100, outputTokens: 890 },
    });
    expect(model.calls[0]?.options.maxOutputTokens).toBeLessThan(1_000);
  });

  test("too few for the prompt send nothing", async () => {
    expect(await rig(flow).run("sheep ".repeat(2_000))).toMatchObject(spent("tokens", 0));
  });
});

test("cost bounds the reply, and stops the next call", async () => {
  const flow = counting({ checks: (check) => [check.constraint("odd", isEven)], budget: { cost: 50 } });
  const { run, model } = rig(flow, [reply.json({ n: 1 }, { usage: { outputTokens: 5 } })], {
    price: ({ outputTokens }) => 10 * outputTokens,
  });
  expect(await run()).toMatchObject({ ...spent("cost", 1), usage: { cost: 50 } });
  expect(model.calls[0]?.options.maxOutputTokens).toBe(5);
});

describe("activeMs", () => {
  const budget = { activeMs: 5_000 };

  test("cut a slow call short", async () => {
    const { run, skipAhead } = rig(counting({ budget }), [reply.hang()]);
    expect(await skipAhead(run())).toMatchObject({ ...spent("activeMs", 1), usage: { activeMs: 5_000 } });
  });

  test("are not spent by waiting", async () => {
    const { run, harness, clock } = rig(
      counting({ budget, requires: { vague: (_, { answers }) => answers.length > 0 || "Which?" } }),
      counts(2),
    );
    const { runId } = await run();
    await clock.advance({ hours: 20 });
    await harness.answer(runId, "That one");
    expect(await harness.wait(runId)).toMatchObject({ status: "accepted", usage: { activeMs: 0 } });
  });
});

describe("lifetimeMs", () => {
  const budget = { lifetimeMs: 5_000 };
  const outlived = { status: "failed", reason: { code: "lifetime_exceeded" } };

  test("end a wait that would last longer", async () => {
    const { run, harness, clock } = rig(counting({ budget, checks: (check) => [check.review()] }), counts(2));
    const waiting = await run();
    expect(waiting).toMatchObject({ expiresAt: "2030-01-01T00:00:05.000Z" });
    await clock.advance(5_000);
    expect(await harness.wait(waiting.runId)).toMatchObject(outlived);
    expect(await harness.approvals.list()).toEqual([]);
  });

  test("beat a reply that comes after them", async () => {
    const clock = manualClock();
    const model = scriptedModel(() => new Promise((resolve) => clock.after(6_000, () => resolve('{"n":2}'))));
    const { run, skipAhead } = rig(counting({ budget }), [], { clock, model });
    expect(await skipAhead(run())).toMatchObject(outlived);
  });

  test("end a run in a model call on time, with no worker", async () => {
    const { run, clock, skipAhead } = rig(counting({ budget }), [reply.hang()]);
    const startMs = clock.now();
    expect(await skipAhead(run())).toMatchObject(outlived);
    expect(clock.now() - startMs).toBe(5_000);
  });
});
