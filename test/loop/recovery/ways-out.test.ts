import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type CountingOptions, counting, counts, guess, isEven, never, rig, ruling } from "../rig.ts";

/** A workflow with no repairs, so that one odd reply is the end of its normal path. */
const stuck = (options: Partial<CountingOptions>) =>
  counting({
    checks: (check) => [check.constraint("odd", isEven), check.policy("negative", ({ n }) => n >= 0)],
    budget: { repairs: 0 },
    ...options,
  });

describe("a fallback", () => {
  test("ends a run whose budget is spent as degraded, with its label, notice and losses", async () => {
    const told: unknown[] = [];
    const flow = stuck({
      budget: {},
      fallback: {
        ...guess,
        preserves: ["sign"],
        run: ({ input, reason }) => (told.push(input, reason.code), { n: 1 }),
      },
    });
    const result = await rig(flow, counts(1, 3, 5)).run();
    expect(result).toMatchObject({
      status: "degraded",
      partial: { n: 1 },
      label: "guess",
      notice: "This is a guess.",
      lost: ["accuracy", "odd"],
      preserves: ["sign"],
      reason: { code: "odd", exhausted: "repairs" },
      messages: [],
    });
    expect(JSON.stringify(result)).not.toMatch(/"value"|accepted/);
    expect(told).toEqual(["sheep", "odd"]);
  });

  test("is held to the workflow's hard checks", async () => {
    const flow = stuck({ fallback: { ...guess, run: () => ({ n: -2 }) } });
    expect(await rig(flow, counts(1)).run()).toMatchObject({ status: "rejected", reason: { code: "negative" } });
  });

  test.each([
    ["throws", () => Promise.reject(new Error("No."))],
    ["hangs", never],
    ["breaks the schema", () => ({ n: "many" })],
    ["returns nothing", () => {}],
  ])("that %s runs once, and the run fails with its original cause", async (_, produce) => {
    let runs = 0;
    const { run, skipAhead } = rig(
      stuck({ budget: { repairs: 1 }, fallback: { ...guess, run: () => (runs++, produce()) } }),
      counts(1, 3),
    );
    expect(await skipAhead(run())).toMatchObject({
      status: "failed",
      reason: { code: "odd" },
      usage: { modelCalls: 2 },
    });
    expect(runs).toBe(1);
  });

  test.each([
    ["2030-05-01", { status: "degraded", partial: { since: new Date("2030-05-01") } }],
    ["1930-05-01", { status: "rejected" }],
  ])("with a schema of its own is parsed by it, and held to the restated check (%s)", async (since, outcome) => {
    const flow = stuck({
      fallback: {
        ...guess,
        output: z.object({ since: z.coerce.date() }),
        checks: (check) => [check.policy("negative", (value) => value.since.getTime() >= 0)],
        run: () => ({ since }),
      },
    });
    expect(await rig(flow, counts(1)).run()).toMatchObject(outcome);
  });

  test("applies only to the reasons that it names", async () => {
    const flow = stuck({ fallback: { ...guess, on: ["quota_exhausted"] } });
    expect((await rig(flow, counts(1)).run()).status).toBe("failed");
    expect((await rig(flow, [reply.httpError(402)]).run()).status).toBe("degraded");
  });

  test("gets no candidate past a review, and is still degraded once approved", async () => {
    const { run, harness, request } = rig(counting({ checks: (check) => [check.review()], fallback: guess }), [
      reply.httpError(401),
    ]);
    const { runId } = await run();
    const open = await request();
    expect(open).toMatchObject({ kind: "fallback", candidate: { n: 0 } });
    await harness.approvals.decide(open.id, ruling(open));
    expect(await harness.wait(runId)).toMatchObject({ status: "degraded", label: "guess" });
  });
});

describe("a waiver", () => {
  test.each([
    ["approve", { status: "degraded", label: "waived", partial: { n: 1 }, lost: ["odd"] }],
    ["reject", { status: "rejected", reason: { code: "approval_refused" } }],
    ["revise", { status: "failed", reason: { code: "odd" } }],
  ])("is asked for once, with the failed checks, and a reviewer may %s", async (decision, outcome) => {
    const { run, harness, request } = rig(stuck({ waiver: true }), counts(1));
    const { runId } = await run();
    const open = await request();
    expect(open).toMatchObject({
      kind: "waiver",
      candidate: { n: 1 },
      findings: [{ code: "odd", message: "1 is odd." }],
    });
    await harness.approvals.decide(open.id, ruling(open, decision, { note: "Seen." }));
    expect(await harness.wait(runId)).toMatchObject(outcome);
  });

  test.each<[string, Partial<CountingOptions>, unknown]>([
    ["a malformed candidate", {}, { n: "x" }],
    [
      "a check that it does not cover",
      {
        checks: (check) => [check.constraint("odd", isEven), check.constraint("big", () => false)],
        waiver: { covers: ["odd"] },
      },
      { n: 1 },
    ],
    [
      "a policy, even a repairable one",
      { checks: (check) => [check.policy("odd", isEven, { onFail: "repair" })] },
      { n: 1 },
    ],
  ])("is not asked for %s", async (_, options, candidate) => {
    expect((await rig(stuck({ waiver: true, ...options }), [reply.json(candidate)]).run()).status).toBe("failed");
  });

  test("comes after a fallback that failed, and before the owner", async () => {
    const flow = stuck({
      waiver: true,
      transfer: { owner: "desk" },
      fallback: { ...guess, output: z.string(), notApplicable: ["negative"] },
    });
    const { run, harness, request } = rig(flow, counts(1));
    const { runId } = await run();
    const open = await request();
    await harness.approvals.decide(open.id, ruling(open));
    expect(await harness.wait(runId)).toMatchObject({ status: "degraded", label: "waived", partial: { n: 1 } });
  });
});

describe("a transfer", () => {
  test("names the owner, the decision, the evidence and a due time, and a new run carries it on", async () => {
    const flow = counting({
      checks: (check) => [check.policy("odd", isEven, { onFail: "transfer", owner: "shepherd" })],
      transfer: { owner: "desk", decision: "Count by hand.", dueInMs: 3_600_000 },
    });
    const { run, harness, clock } = rig(flow, counts(1, 2));
    const result = await run();
    expect(result).toMatchObject({
      status: "transferred",
      owner: "shepherd",
      decision: "Count by hand.",
      reason: { code: "odd" },
      evidence: { input: "sheep", candidate: { n: 1 } },
      dueAt: "2030-01-01T01:00:00.000Z",
    });
    await clock.advance({ hours: 2 });
    const next = await run("sheep", result.status === "transferred" ? result.continueWith : {});
    expect((await harness.history(next.runId))[0]?.supersedes).toBe(result.runId);
    expect(await harness.get(result.runId)).toEqual({ ...result, input: expect.anything() });
  });

  test("of a run with no attempt left shows the owner the last candidate", async () => {
    expect(await rig(stuck({ transfer: { owner: "desk" } }), counts(1)).run()).toMatchObject({
      status: "transferred",
      owner: "desk",
      reason: { code: "odd" },
      evidence: { input: "sheep", candidate: { n: 1 } },
    });
  });
});
