import { workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { counting, counts, guess, isEven, never, rig } from "./rig.ts";

describe("the layers", () => {
  test("run in their own order, whatever the order of declaration, and judges come last", async () => {
    const flow = counting({
      checks: (check) => [
        check.judge("j", { criteria: "Fair." }),
        check.completion("d", () => true),
        check.policy("c", () => true),
        check.constraint("b", () => true),
        check.referential("a", () => true),
      ],
    });
    const { run, harness } = rig(flow, [...counts(2), reply.json({ pass: true })]);
    const { checks } = (await harness.history((await run()).runId)).at(-1)!;
    expect(checks?.map(({ code, layer }) => `${code} ${layer}`)).toEqual([
      "a referential",
      "b constraint",
      "c admissibility",
      "d completion",
      "j completion",
    ]);
  });

  test("invocation: a refusal is rejected, and no fallback answers in its place", async () => {
    expect(await rig(counting({ fallback: guess }), [reply.refusal()]).run()).toMatchObject({
      status: "rejected",
      reason: { code: "model_refused" },
    });
  });

  test.each([
    ["invalid_json", '{"n": 2', "repair"],
    ["schema_mismatch", '{"n": "two"}', "repair"],
    ["empty_reply", " \n", "regenerate"],
  ])("structural: %s reaches none of the workflow's checks", async (reason, text, transition) => {
    const seen: unknown[] = [];
    const { run, harness } = rig(
      counting({ checks: (check) => [check.policy("p", (value) => seen.push(value) > 0)] }),
      [text, ...counts(2)],
    );
    expect(await harness.history((await run()).runId)).toContainEqual(expect.objectContaining({ transition, reason }));
    expect(seen).toEqual([{ n: 2 }]);
  });
});

test.each([
  ["repair", "repair", "accepted"],
  ["regenerate", "regenerate", "accepted"],
  ["reprepare", "reprepare", "accepted"],
  ["replan", "replan", "accepted"],
  ["reroute", "reroute", "accepted"],
  ["clarify", "clarify", "waiting"],
  ["review", "requestReview", "waiting"],
  ["degrade", "fallBack", "degraded"],
  ["transfer", "transferCandidate", "transferred"],
  ["reject", "rejectCandidate", "rejected"],
] as const)("onFail %s takes the edge %s, and the run is %s", async (onFail, edge, status) => {
  let loads = 0;
  const flow = counting({
    context: () => ({ id: "index", data: ++loads }),
    prompt: (_, { context, route }) => `${route} ${context}`,
    routes: { a: {}, b: {} },
    checks: (check) => [check.constraint("odd", isEven, { onFail })],
    fallback: guess,
    transfer: { owner: "desk" },
  });
  const { run, path } = rig(flow, counts(1, 2));
  const result = await run();
  expect(result.status).toBe(status);
  const taken = await path(result);
  expect(taken.slice(taken.indexOf("receiveReply") + 1).find((id) => id !== "findDefect")).toBe(edge);
});

describe("a hard check", () => {
  test("outranks a soft failure, a review and a transfer, and no fallback or waiver gets round it", async () => {
    const flow = counting({
      checks: (check) => [
        check.referential("soft", () => false),
        check.constraint("handed", () => false, { onFail: "transfer" }),
        check.review(),
        check.completion("hard", () => "Never.", { onFail: "reject" }),
      ],
      fallback: guess,
      waiver: true,
      transfer: { owner: "desk" },
    });
    const result = await rig(flow, counts(1)).run();
    expect(result).toMatchObject({ status: "rejected", reason: { code: "hard", message: "Never." }, messages: [] });
    expect(result).not.toHaveProperty("value");
  });

  test.each([
    [
      "throws",
      () => {
        throw new Error("No.");
      },
    ],
    ["rejects", () => Promise.reject(new Error("No."))],
    ["hangs", never],
    ["returns nothing", () => undefined],
    ["returns something truthy", () => 1],
    ["returns an empty string", () => ""],
  ])("that %s has not passed", async (_, verdict) => {
    const { run, skipAhead } = rig(
      counting({ checks: (check) => [check.policy("allowed", verdict as never)] }),
      counts(2),
    );
    expect(await skipAhead(run())).toMatchObject({ status: "rejected", reason: { code: "allowed" } });
  });

  test("is given up on at its own timeout", async () => {
    const { run, skipAhead } = rig(
      counting({
        checks: (check) => [check.policy("allowed", never, { timeoutMs: 250 })],
        budget: { checkRetries: 1 },
      }),
      counts(2),
    );
    expect((await skipAhead(run())).usage.activeMs).toBe(2 * 250);
  });

  test("sees the value that would be accepted, whatever an earlier check did to its own", async () => {
    const flow = workflow({
      id: "payees",
      input: z.string(),
      output: z.array(z.string()),
      prompt: (text) => text,
      checks: (check) => [
        check.constraint("none", (payees) => payees.pop() !== undefined),
        check.policy("blocked", (payees) => !payees.includes("mallory")),
      ],
    });
    expect(await rig(flow, [reply.json(["ada", "mallory"])]).run()).toMatchObject({ status: "rejected" });
  });
});

test("a soft check that throws has not passed", async () => {
  const flow = counting({ checks: (check) => [check.constraint("known", () => Promise.reject(new Error("Down.")))] });
  const { run, skipAhead } = rig(flow, () => reply.json({ n: 2 }));
  expect((await skipAhead(run())).status).toBe("failed");
});

test("a review waits until nothing else fails", async () => {
  const { run, request } = rig(
    counting({ checks: (check) => [check.review(), check.completion("odd", isEven)] }),
    counts(1, 2),
  );
  expect((await run()).status).toBe("waiting");
  expect((await request()).candidate).toEqual({ n: 2 });
});

test("a check sees the input, the context and the caller", async () => {
  const seen: unknown[] = [];
  const flow = counting({
    context: () => ({ id: "a", data: [7] }),
    checks: (check) => [check.constraint("c", (_, scope) => seen.push(scope) > 0)],
  });
  await rig(flow, counts(2)).run("goats", { tenant: "acme", actor: "ada" });
  expect(seen).toMatchObject([{ input: "goats", context: [7], tenant: "acme", actor: "ada", receipts: [] }]);
});

describe("citations", () => {
  const cited = workflow({
    id: "cited",
    input: z.record(z.string(), z.string()),
    output: z.array(z.object({ source: z.string(), quote: z.string().optional() })),
    prompt: () => "Cite",
    checks: (check) => [check.citations({ from: (citations) => citations, sources: (docs) => docs })],
  });
  const docs = { memo: "The café opens\r\n  at nine.", note: "Closed on Sunday." };

  test.each([
    ["none", [], "Cite at least 1"],
    ["an unknown source", [{ source: "letter" }], 'no source "letter"'],
    ["a source that every object has", [{ source: "constructor" }], 'no source "constructor"'],
    ["another source's words", [{ source: "memo", quote: "Closed" }], 'The source of "Closed" is "note", not "memo"'],
    ["words that no source has", [{ source: "memo", quote: "Shut" }], '"Shut" is not in "memo" or in any other source'],
    ["a blank quote", [{ source: "memo", quote: " " }], 'The quote from "memo" is empty'],
  ])("%s is repaired, and a quote that is only wrapped differently passes", async (_, citations, told) => {
    const { run, model } = rig(cited, [
      reply.json(citations),
      reply.json([{ source: "memo", quote: "cafe\u0301 opens at nine" }]),
    ]);
    expect((await run(docs)).status).toBe("accepted");
    expect(model.calls[1]?.text).toContain(told);
  });

  test("a repair ends with its defects, which show nothing of the source", async () => {
    const { run, model } = rig(cited, [
      reply.json([{ source: "note", quote: "Shut on Sunday." }]),
      reply.json([{ source: "note", quote: "Closed" }]),
    ]);
    await run({ note: docs.note });
    expect(model.calls[1]?.text).toMatch(/is not in "note"\. Copy the words exactly as the source has them\.$/);
    expect(model.calls[1]?.text).not.toContain("Closed");
  });
});

describe("a judge", () => {
  const judged = (...verdicts: unknown[]) => {
    const judge = scriptedModel(verdicts.map((verdict) => (verdict instanceof Error ? verdict : reply.json(verdict))));
    const flow = counting({
      checks: (check) => [
        check.judge("plausible", { criteria: "The count is plausible.", model: judge }),
        check.constraint("odd", isEven),
      ],
    });
    return { judge, flow };
  };

  test("is asked only about a candidate that passed the rest, and its reason is the repair", async () => {
    const { judge, flow } = judged({ pass: false, reason: "Too few." }, { pass: true });
    const { run, model } = rig(flow, counts(1, 2, 40));
    expect(await run()).toMatchObject({ status: "accepted", value: { n: 40 }, usage: { modelCalls: 5 } });
    expect(judge.calls.map(({ text }) => /"n":(\d+)/.exec(text)?.[1])).toEqual(["2", "40"]);
    expect(model.calls[2]?.text).toContain("Too few.");
  });

  test("whose verdict can't be read has not passed the candidate", async () => {
    const { flow } = judged({ pass: "true" }, {}, "yes");
    expect(await rig(flow, counts(2, 4, 6)).run()).toMatchObject({ status: "failed", reason: { code: "plausible" } });
  });

  test("is replayed without the answer being paid for again", async () => {
    const { flow } = judged(reply.httpError(503), { pass: true });
    const { run, model, skipAhead } = rig(flow, counts(2));
    expect((await skipAhead(run())).status).toBe("accepted");
    expect(model.calls).toHaveLength(1);
  });

  test("that the budget can't pay for has not passed the candidate", async () => {
    const flow = counting({
      checks: (check) => [check.judge("fair", { criteria: "Fair." })],
      budget: { modelCalls: 1 },
    });
    expect(await rig(flow, counts(2)).run()).toMatchObject({ status: "failed", reason: { exhausted: "modelCalls" } });
  });
});
