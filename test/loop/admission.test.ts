import { workflow } from "pawl";
import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type CountingOptions, counting, counts, guess, isEven, latch, never, rig } from "./rig.ts";

const boom = (): never => {
  throw new Error("The directory is down.");
};

describe("input", () => {
  const order = workflow({
    id: "order",
    input: z.object({ lines: z.array(z.object({ cents: z.int() })) }),
    prompt: () => "Go",
  });

  test("that is invalid is rejected, with the field named", async () => {
    const { run, model, path } = rig(order);
    const result = await run({ lines: [{ cents: 1 }, { cents: 1.5 }] });
    expect(result).toMatchObject({
      status: "rejected",
      reason: { code: "invalid_input", message: expect.stringContaining("lines.1.cents") },
    });
    expect([model.calls, await path(result)]).toEqual([[], ["refuseRequest"]]);
  });

  test.each([[null], [undefined], [0], [""], [() => 1], [Symbol("s")], [new (class Order {})()]])(
    "%s is rejected, not thrown at",
    async (input) => {
      const { harness } = rig(order);
      expect(await harness.run("order", input)).toMatchObject({
        status: "rejected",
        reason: { code: "invalid_input" },
      });
    },
  );

  test.each([[""], [0], [false], [null], [undefined]])(
    "%j reaches the prompt if the schema takes it",
    async (input) => {
      const { harness, model } = rig(
        workflow({ id: "any", input: z.unknown(), prompt: (given) => `<${String(given)}>` }),
        ["ok"],
      );
      await harness.run("any", input);
      expect(model.calls[0]?.text).toBe(`<${String(input)}>`);
    },
  );
});

describe("an admission guard", () => {
  const staffOnly = counting({
    admission: { not_staff: (_, { roles }) => roles.includes("staff") || "Staff only." },
    fallback: guess,
  });

  test("rejects under its own code, whatever fallback is declared", async () => {
    const { run, model } = rig(staffOnly, counts(2));
    expect(await run()).toMatchObject({ status: "rejected", reason: { code: "not_staff", message: "Staff only." } });
    expect(model.calls).toEqual([]);
    expect((await run("sheep", { roles: ["staff"] })).status).toBe("accepted");
  });

  test.each([
    ["throws", boom],
    ["hangs", never],
    ["gives no verdict", () => 1 as never],
  ])("that %s creates no run", async (_, guard) => {
    const { run, harness, skipAhead } = rig(counting({ admission: { known: guard } }));
    await expect(skipAhead(run("sheep", { key: "k" }))).rejects.toMatchObject({ code: "admission_unavailable" });
    expect(await harness.runs.list()).toEqual([]);
  });
});

describe("a requirement", () => {
  const needsField = {
    no_field: (_: string, { answers }: { answers: { answer: string }[] }) =>
      answers.some(({ answer }) => answer === "north") || "Which field?",
  };

  test("asks the requester before any model call, and the model is given the answer", async () => {
    const { run, harness, model } = rig(counting({ requires: needsField }), counts(2));
    const waiting = await run();
    expect(waiting).toMatchObject({
      status: "waiting",
      on: "clarification",
      question: "Which field?",
      expiresAt: "2030-01-02T00:00:00.000Z",
    });
    expect(model.calls).toEqual([]);
    expect(await harness.answer(waiting.runId, "north")).toBe("recorded");
    expect((await harness.wait(waiting.runId)).status).toBe("accepted");
    expect(model.calls[0]?.text).toMatch(/Count sheep\s+Which field\?\s+north$/);
    expect(await harness.answer(waiting.runId, "south")).toBe("not_waiting");
  });

  test("does not take an answer that comes twice for the next question's", async () => {
    const { run, harness } = rig(counting({ requires: needsField }));
    const { runId } = await run();
    await harness.answer(runId, "that one", { questionNumber: 1 });
    expect(await harness.wait(runId)).toMatchObject({ status: "waiting", questionNumber: 2 });
    expect(await harness.answer(runId, "that one", { questionNumber: 1 })).toBe("stale");
    await expect(harness.answer(runId, " ")).rejects.toMatchObject({ code: "invalid_argument" });
  });

  test("that nobody answers in time cancels the run", async () => {
    const { run, harness, clock } = rig(counting({ requires: needsField, clarification: { expiresInMs: 1_000 } }));
    const { runId } = await run();
    await clock.advance(1_000);
    expect(await harness.answer(runId, "north")).toBe("expired");
    expect(await harness.get(runId)).toMatchObject({ status: "cancelled", reason: { code: "clarification_expired" } });
  });

  test("that throws fails the run, and the error is not put as a question", async () => {
    const { run, skipAhead } = rig(counting({ requires: { known: boom } }));
    expect(await skipAhead(run())).toMatchObject({
      status: "failed",
      reason: { code: "user_code_fault" },
    });
  });
});

describe("an input guard", () => {
  test.each([
    [true, "accepted", 1],
    [false, "rejected", 0],
  ])("that is slow to say %s lets nothing be sent before it has", async (verdict, status, calls) => {
    const slow = latch<boolean>();
    const { run, model, clock } = rig(counting({ inputGuards: { unsafe: slow.wait } }), counts(2));
    const running = run();
    await clock.advance({ seconds: 20 });
    expect(model.calls).toEqual([]);
    slow.release(verdict);
    expect((await running).status).toBe(status);
    expect(model.calls).toHaveLength(calls);
  });

  test.each([
    ["throws", boom],
    ["hangs", never],
  ])("that %s blocks the request", async (_, unsafe) => {
    const { run, model, skipAhead } = rig(counting({ inputGuards: { unsafe }, fallback: guess }));
    expect(await skipAhead(run())).toMatchObject({ status: "rejected", reason: { code: "unsafe" } });
    expect(model.calls).toEqual([]);
  });

  test("sees every request: the router's, a repair and the judge's", async () => {
    const seen: [string, boolean][] = [];
    const flow = counting({
      inputGuards: { unsafe: ({ purpose, text }) => seen.push([purpose, text.includes("1 is odd.")]) > 0 },
      routes: { a: {}, b: {} },
      router: true,
      checks: (check) => [check.constraint("odd", isEven), check.judge("fair", { criteria: "Fair." })],
    });
    await rig(flow, [reply.json({ route: "a" }), ...counts(1, 2), reply.json({ pass: true })]).run();
    expect(seen).toEqual([
      ["router", false],
      ["answer", false],
      ["answer", true],
      ["judge", false],
    ]);
  });
});

describe("a context package", () => {
  const withContext = (context: CountingOptions["context"]) =>
    counting({
      context,
      prompt: (text, scope) => `${text} in ${scope.context}`,
      checks: (check) => [check.constraint("odd", isEven)],
    });

  test("is loaded once for a prompt and its repairs, and its id is recorded", async () => {
    let loads = 0;
    const { run, model, harness } = rig(
      withContext(() => ({ id: `index-${++loads}`, data: "the meadow" })),
      counts(1, 2),
    );
    const { runId } = await run();
    expect(model.calls.map(({ text }) => text.includes("sheep in the meadow"))).toEqual([true, true]);
    expect((await harness.history(runId)).at(-1)?.context).toBe("index-1");
  });

  test("that is incomplete is never sent, and is built again with the reason", async () => {
    const flow = withContext((_, { reason }) =>
      reason ? { id: "b", data: reason.code } : { id: "a", data: "half", missing: ["map"] },
    );
    const { run, model } = rig(flow, counts(2));
    expect((await run()).status).toBe("accepted");
    expect(model.calls.map(({ text }) => text)).toEqual([expect.stringContaining("sheep in context_incomplete")]);
  });

  test("that stays incomplete ends the run, and says what is missing", async () => {
    const { run, model } = rig(withContext(() => ({ id: "a", data: "", missing: ["map"] })));
    expect(await run()).toMatchObject({
      status: "failed",
      reason: { code: "no_progress", cause: "context_incomplete", message: expect.stringContaining("map") },
    });
    expect(model.calls).toEqual([]);
  });

  test.each([
    ["throws", boom],
    ["hangs", never],
  ])("whose loader %s is unavailable", async (_, load) => {
    const { run, skipAhead } = rig(withContext(load));
    expect(await skipAhead(run())).toMatchObject({
      status: "failed",
      reason: { code: "context_unavailable", exhausted: "reprepares" },
    });
  });
});

test.each([
  ["throws", boom],
  ["hangs", never],
  ["returns nothing", () => undefined as never],
])("a prompt that %s fails the run, with no fallback", async (_, prompt) => {
  const { run, skipAhead } = rig(counting({ prompt, fallback: guess }));
  expect(await skipAhead(run())).toMatchObject({ status: "failed", reason: { code: "user_code_fault" } });
});
