import { workflow } from "pawl";
import { manualClock, reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../../support/stores.ts";
import { type CountingOptions, counting, counts, eventually, isEven, rig } from "../rig.ts";

const onOdd = (onFail: any, more: Partial<CountingOptions> = {}) =>
  counting({ checks: (check) => [check.constraint("odd", isEven, { onFail })], ...more });

describe("replay", () => {
  test("sends the same request as a new attempt, after a growing backoff", async () => {
    const sentAtMs: number[] = [];
    const { run, model, harness, clock, skipAhead } = rig(counting(), () =>
      sentAtMs.push(clock.now()) < 3 ? reply.httpError(503) : reply.json({ n: 2 }),
    );
    const { runId, status } = await skipAhead(run());
    expect(status).toBe("accepted");
    expect(model.calls[2]?.prompt).toEqual(model.calls[0]?.prompt);
    const [first, second, third] = sentAtMs as [number, number, number];
    expect(second - first).toBeGreaterThan(300);
    expect(third - second).toBeGreaterThan(second - first);
    const attempts = (await harness.history(runId))
      .filter(({ to }) => to === "invoking")
      .map(({ attempt }) => attempt!);
    expect(attempts.map(({ type }) => type)).toEqual(["first", "replay", "replay"]);
    expect(new Set(attempts.map(({ id }) => id)).size).toBe(3);
  });

  test.each([20, 300])("waits as long as Retry-After: %i asks", async (seconds) => {
    const { run, model, clock } = rig(counting(), [
      reply.httpError(429, { headers: { "Retry-After": `${seconds}` } }),
      ...counts(2),
    ]);
    const running = run();
    await clock.advance(seconds * 1_000 - 1);
    expect(model.calls).toHaveLength(1);
    await clock.advance(1);
    expect((await running).status).toBe("accepted");
  });

  test("is not waited for if Retry-After is longer than the run has left", async () => {
    const result = await rig(counting(), [reply.httpError(429, { headers: { "Retry-After": "3600" } })]).run();
    expect(result).toMatchObject({ status: "failed", reason: { code: "rate_limited", exhausted: "activeMs" } });
  });

  test("follows a short timeout", async () => {
    const transport = { timeoutMs: 120_000 };
    const { run, model, skipAhead } = rig(counting(), [reply.hang(), ...counts(2)], { transport });
    expect(await skipAhead(run())).toMatchObject({ status: "accepted", usage: { activeMs: 120_000 } });
    expect(model.calls[0]?.signal?.aborted).toBe(true);
  });

  eachStore((open) => {
    test("keeps its backoff in the store, for another process", async () => {
      const first = rig(counting(), [reply.httpError(429, { headers: { "Retry-After": "30" } })], { store: open() });
      const runId = await first.start();
      await eventually(() => expect(first.commits).toHaveLength(2));
      const { harness, clock } = rig(counting(), counts(2), {
        store: first.store,
        clock: manualClock(first.clock.now() + 29_999),
      });
      expect((await harness.work({ once: true })).woken).toBe(0);
      await clock.advance(1);
      await harness.work({ once: true });
      expect((await harness.get(runId)).status).toBe("accepted");
      expect((await harness.history(runId)).at(-1)?.budget.after).not.toHaveProperty("takeovers");
    });
  });
});

test.each([
  ["provider_unauthorized", reply.httpError(401)],
  ["provider_rejected", reply.httpError(400, { body: '{"n":2}' })],
  ["quota_exhausted", reply.httpError(429, { body: { error: { code: "insufficient_quota" } } })],
  ["request_too_large", reply.httpError(413)],
])("%s fails the run at once, and the error never becomes an answer", async (code, error) => {
  const result = await rig(workflow({ id: "text", input: z.string(), prompt: (text) => text }), [error, "More"]).run();
  expect(result).toMatchObject({ status: "failed", reason: { code }, usage: { modelCalls: 1 }, messages: [] });
  expect(result).not.toHaveProperty("value");
});

describe("repair", () => {
  test("of a broken schema constraint happens once, and names the field", async () => {
    const flow = workflow({
      id: "age",
      input: z.string(),
      output: z.object({ person: z.object({ age: z.int().min(0) }) }),
      prompt: (text) => text,
    });
    const { run, model } = rig(
      flow,
      [-1, 7].map((age) => reply.json({ person: { age } })),
    );
    expect(await run()).toMatchObject({ status: "accepted", value: { person: { age: 7 } }, usage: { modelCalls: 2 } });
    expect(JSON.stringify(model.calls[1]?.prompt.at(-1))).toContain("person.age: ");
  });

  test("shows the last candidate with all its defects, and nothing older", async () => {
    const flow = counting({
      checks: (check) => [check.constraint("odd", isEven), check.constraint("big", ({ n }) => n < 100 || "Too big.")],
    });
    const { run, model } = rig(flow, counts(111, 333, 2));
    const { messages } = await run();
    expect(model.calls[2]?.text).toMatch(/\{"n":333\}[^]*333 is odd\.\nToo big\./);
    expect(model.calls[2]?.text).not.toContain("111");
    expect(JSON.stringify(messages)).not.toContain("333");
  });
});

describe("regeneration", () => {
  test("sends the same request again, with no feedback", async () => {
    const { run, model } = rig(onOdd("regenerate"), counts(1, 2));
    expect((await run()).status).toBe("accepted");
    expect(model.calls[1]?.prompt).toEqual(model.calls[0]?.prompt);
  });

  test("is all that a reply at the length limit gets: no parsing, no repair and no growing prompt", async () => {
    const { run, model, path } = rig(counting(), () => reply.cutOff('{"n":2}'));
    const result = await run();
    expect(result).toMatchObject({ status: "failed", reason: { code: "reply_cut_off" } });
    expect(await path(result)).not.toContain("repair");
    expect(model.calls.map(({ prompt }) => prompt)).toEqual([model.calls[0]?.prompt, model.calls[0]?.prompt]);
  });
});

describe("re-preparing", () => {
  const prompt: CountingOptions["prompt"] = (_, { context }) => `Use ${context}`;
  const context: CountingOptions["context"] = (_, { reason }) => ({ id: "index", data: reason?.code ?? "everything" });

  test.each([
    ["odd", reply.json({ n: 1 })],
    ["request_too_large", reply.httpError(413)],
  ])("after %s builds the context and the prompt anew", async (code, first) => {
    const { run, model } = rig(onOdd("reprepare", { context, prompt }), [first, ...counts(2)]);
    expect((await run()).status).toBe("accepted");
    expect(model.calls[1]?.text).toMatch(new RegExp(`Use ${code}$`));
  });

  test("that changes nothing sends nothing", async () => {
    const flow = onOdd("reprepare", { context: () => ({ id: "index", data: "the same" }), prompt });
    expect(await rig(flow, counts(1)).run()).toMatchObject({
      status: "failed",
      reason: { code: "no_progress", cause: "odd" },
      usage: { modelCalls: 1 },
    });
  });
});

test("re-planning asks for another approach, not for a patch", async () => {
  const { run, model } = rig(onOdd("replan"), counts(1, 2));
  expect((await run()).status).toBe("accepted");
  expect(model.calls[1]?.text).toMatch(/1 is odd\.[^]*different approach/);
});

test("clarifying puts the check's words to the requester, and the answer to the model", async () => {
  const { run, harness, model } = rig(onOdd("clarify"), counts(1, 2));
  const waiting = await run();
  expect(waiting).toMatchObject({ on: "clarification", question: "1 is odd." });
  await harness.answer(waiting.runId, "Count the lamb too");
  expect(await harness.wait(waiting.runId)).toMatchObject({ status: "accepted", value: { n: 2 } });
  expect(model.calls[1]?.text).toContain("Count the lamb too");
});

describe("progress", () => {
  const budget = { repairs: 10 };

  test.each([
    ["the same defect twice", counts(1, 1), "odd"],
    ["two defects in turn", [reply.json({ n: 1 }), reply.json({ n: "x" }), reply.json({ n: 1 })], "odd"],
    [
      "the same bad field among changing ones",
      [reply.json({ n: "x", m: 1 }), reply.json({ n: "x", m: 2 })],
      "schema_mismatch",
    ],
  ])("is not made by %s, and the run stops before its budget is gone", async (_, script, cause) => {
    const result = await rig(onOdd("repair", { budget }), script).run();
    expect(result).toMatchObject({
      status: "failed",
      reason: { code: "no_progress", cause },
      usage: { modelCalls: script.length },
    });
  });

  test("is made by new values under one code", async () => {
    expect((await rig(onOdd("repair", { budget }), counts(9, 7, 5, 3, 1, 0)).run()).status).toBe("accepted");
  });

  test("is not lost to a passing fault between two attempts", async () => {
    const { run, skipAhead } = rig(onOdd("repair"), [
      reply.httpError(503),
      ...counts(1),
      reply.httpError(503),
      ...counts(2),
    ]);
    expect((await skipAhead(run())).status).toBe("accepted");
  });
});
