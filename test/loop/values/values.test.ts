import { stringify } from "devalue";
import { findPersonalData, redact, tool, workflow } from "pawl";
import { reply } from "pawl/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import * as encoding from "../../../run/stored/encoding.ts";
import { openDesk, standingPolicy } from "../../tools/desk.ts";
import { rig } from "../rig.ts";

function nest(levels: number, wrap: (inner: unknown) => unknown): unknown {
  let value: unknown = "core";
  for (let level = 0; level < levels; level++) value = wrap(value);
  return value;
}

function circularOrder() {
  const order = { id: "A-17", refunds: new Set<unknown>() };
  order.refunds.add({ cents: 500, order });
  return order;
}

const deepMap = () => nest(1_500, (inner) => new Map([["next", inner]]));
const sparse = () => Object.assign([], { 30_000_000: { id: 1 } });
const sharedMaps = () => nest(40, (inner) => new Map(Object.entries({ left: inner, right: inner })));
const endless = (): unknown => ({
  get next() {
    return endless();
  },
});
const branching = (levels: number): unknown => ({
  get left() {
    return levels && branching(levels - 1);
  },
  get right() {
    return levels && branching(levels - 1);
  },
});

const HUGE: [string, () => unknown][] = [
  ["an array with one row at index 30,000,000", sparse],
  ["an array with a huge length", () => Object.assign([], { length: 2 ** 32 - 1 })],
  ["one list shared 2^40 times", () => nest(39, (inner) => [inner, inner])],
  ["one map shared 2^40 times", sharedMaps],
  ["getters that branch 2^30 times", () => branching(30)],
];
const BEYOND_LIMITS: [string, () => unknown][] = [
  ...HUGE,
  ["a set that points back at its order", circularOrder],
  ["a map nested 1,500 deep", deepMap],
  ["an endless getter", endless],
];

const declined = () => new TypeError("card declined", { cause: new Error("no funds") });
const DECLINED = { name: "TypeError", message: "card declined", cause: { name: "Error", message: "no funds" } };
const asJson = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
const rough = { label: "rough", lost: ["all"], notice: "Rough." };

/** A write returns `output`. Gives what each of its readers gets. */
async function written(output: () => unknown) {
  const desk = openDesk({ approver: standingPolicy, refund: { run: output } });
  const { runId } = await desk.run();
  const view = await desk.deploy().harness.get(runId);
  expect(view).toMatchObject({ status: "accepted", receipts: [{ tool: "refund" }], unknownWrites: [] });
  const history = await desk.harness.history(runId);
  const audited = history.findLast(({ call }) => call?.output !== undefined)?.call?.output;
  return { kept: view.receipts[0]!.output, told: JSON.stringify(desk.model.calls[1]), audited };
}

describe("an error in a value", () => {
  test("keeps its name, message and cause for the model, the receipt and the audit trail", async () => {
    const { kept, told, audited } = await written(() => ({ error: declined() }));
    expect(asJson(kept)).toEqual({ error: DECLINED });
    expect((kept as { error: unknown }).error).toBeInstanceOf(Error);
    expect(audited).toEqual({ error: DECLINED });
    expect(told).toContain("no funds");
  });

  test("keeps its code, and loses its stack and its other properties", async () => {
    const error = Object.assign(declined(), { code: "E402", request: "the prompt", toJSON: () => error.stack });
    const { kept, told } = await written(() => error);
    expect(asJson(kept)).toEqual({ ...DECLINED, code: "E402" });
    expect((kept as Error).stack).toBeUndefined();
    expect(told).not.toMatch(/values\.test|the prompt/);
  });

  test("survives in a map, in an instance, in an aggregate and as its own cause", async () => {
    const own = new Error("own cause");
    own.cause = own;
    const failed = new (class Failed {
      error = new Error("in an instance");
    })();
    const { told } = await written(() => [
      new Map([[1, new Error("in a map")]]),
      failed,
      new AggregateError([new Error("in an aggregate")]),
      own,
    ]);
    for (const message of ["in a map", "in an instance", "in an aggregate", "own cause"])
      expect(told).toContain(message);
  });

  test("survives in an input, in context data, in evidence and in a fallback's value", async () => {
    const seen: unknown[] = [];
    const flow = workflow({
      id: "errors",
      input: z.object({ error: z.instanceof(Error) }),
      output: z.unknown(),
      context: () => ({ id: "1", data: { error: declined() } }),
      prompt: (input, { context }) => (seen.push(input, context), "Go"),
      checks: (check) => [check.review()],
      approval: { evidence: () => ({ error: declined() }) },
      fallback: { ...rough, run: () => ({ error: declined() }) },
    });
    const { run, request } = rig(flow, [reply.httpError(400)]);
    await run({ error: declined() });
    const { evidence, candidate } = await request();
    expect(asJson([...seen, evidence, candidate])).toEqual(Array(4).fill({ error: DECLINED }));
  });

  test("that a schema's transform makes keeps its class", async () => {
    class Complaint extends Error {}
    const output = z.object({ why: z.string().transform((why) => new Complaint(why)) });
    const flow = workflow({ id: "classy", input: z.string(), output, prompt: String });
    expect(await rig(flow, [reply.json({ why: "late" })]).run()).toMatchObject({
      value: { why: expect.any(Complaint) },
    });
  });
});

describe("a write's result that can't be stored whole", () => {
  test("keeps all but the link that points back, and the model sees the mark", async () => {
    const { kept, told, audited } = await written(circularOrder);
    expect(kept).toEqual({ id: "A-17", refunds: new Set([{ cents: 500, order: "[circular]" }]) });
    expect(audited).toEqual({ id: "A-17", refunds: [{ cents: 500, order: "[circular]" }] });
    expect(told).toContain("[circular]");
  });

  test.each([
    ["a map nested 1,500 deep", deepMap, "[too deep]"],
    ["an endless getter", endless, "[too deep]"],
    ["an array with one row at index 30,000,000", sparse, "[too large]"],
    ["a text of 33 MB", () => "x".repeat(33 * 2 ** 20), "[too large]"],
  ])("keeps the fields beside %s", async (_, part, mark) => {
    const { kept, told } = await written(() => ({ id: "R-1", part: part() }));
    expect(kept).toMatchObject({ id: "R-1" });
    expect(told).toContain(mark);
  });

  test("keeps the fields beside a getter that throws", async () => {
    const broken = Object.defineProperty({ id: "R-1" }, "total", { enumerable: true, get: () => JSON.parse("") });
    expect((await written(() => broken)).kept).toEqual({ id: "R-1", total: "[unreadable]" });
  });

  test("keeps each object once where all point at each other", async () => {
    const people = Array.from({ length: 15 }, (_, id) => ({ id, knows: [] as unknown[] }));
    for (const person of people) person.knows.push(...people);
    const { kept } = await written(() => people);
    expect(JSON.stringify(kept).match(/"id"/g)).toHaveLength(15);
  });

  test.each(HUGE)("is refused, with its receipt kept, if it is %s", async (_, output) => {
    const { kept, told } = await written(output);
    expect(kept).toMatch(/^The call succeeded, but its result could not be stored/);
    expect(told).toContain("could not be stored");
  });

  test.each(BEYOND_LIMITS)("is recorded when an operator reconciles with %s", async (_, output) => {
    const desk = openDesk({ approver: standingPolicy, refund: { run: () => Promise.reject(new Error("Reset")) } });
    const { runId, unknownWrites } = await desk.run();
    await desk.harness.reconcile(runId, { callId: unknownWrites[0]!.callId, happened: true, output: output() });
    expect(await desk.harness.wait(runId)).toMatchObject({ status: "accepted", receipts: [{ reconciled: true }] });
  });

  test.each([
    ["a set that points back at its order", circularOrder, "[circular]"],
    ["a map nested 1,200 deep", () => nest(1_200, (inner) => new Map([[1, inner]])), "[too deep]"],
    ["an array with one row at index 30,000,000", sparse, "[too large]"],
    ["one map shared 2^40 times", sharedMaps, "[too large]"],
  ])("can be read where 0.1.0 stored %s", async (_, output, mark) => {
    const asReleased = vi.spyOn(encoding, "encodeWhatFits").mockImplementationOnce((value) => `~${stringify(value)}`);
    const { told } = await written(output);
    expect(asReleased).toHaveBeenCalledOnce();
    asReleased.mockRestore();
    expect(told).toContain(mark);
  });

  test("does not fail the calls stage that it is part of", async () => {
    const fetch = tool({ input: z.object({}), risk: "read", run: deepMap });
    const flow = workflow({
      id: "staged",
      input: z.string(),
      tools: { fetch },
      stages: (stages) => stages.calls("fetch", () => [{ tool: "fetch", args: {} }]),
    });
    expect((await rig(flow).run()).status).toBe("accepted");
  });
});

test("a short payload that stands for a long value gets no audit copy", async () => {
  const { audited } = await written(() => [new Date(0), nest(12, (inner) => [inner, inner])]);
  expect(audited).toMatch(/^\[\d+ characters\]$/);
});

describe.each(BEYOND_LIMITS)("%s", (_, make) => {
  const base = { id: "any", input: z.unknown(), output: z.unknown(), prompt: () => "Go" };
  const limit = expect.stringMatching(/32 MB|100 levels|empty slots|getters/);

  test("is rejected as an input", async () => {
    const result = await rig(workflow(base)).run({ part: make() });
    expect(result).toMatchObject({ status: "rejected", reason: { code: "invalid_input", message: limit } });
  });

  test("fails the run as context data", async () => {
    const flow = workflow({ ...base, context: () => ({ id: "1", data: make() }) });
    expect(await rig(flow).run()).toMatchObject({ status: "failed", reason: { message: limit } });
  });

  test("fails the run as evidence, and nobody is asked", async () => {
    const flow = workflow({ ...base, checks: (check) => [check.review()], approval: { evidence: make } });
    const { run, request } = rig(flow, [reply.json({ value: 1 })]);
    expect(await run()).toMatchObject({ status: "failed", reason: { message: limit } });
    expect(await request()).toBeUndefined();
  });

  test("is not given as a fallback's value", async () => {
    const flow = workflow({ ...base, fallback: { ...rough, run: make } });
    expect((await rig(flow, [reply.httpError(400)]).run()).status).toBe("failed");
  });

  test("is cut short for a judge", async () => {
    const flow = workflow({ ...base, checks: (check) => [check.judge("apt", { criteria: "Apt.", show: make })] });
    const { run, model } = rig(flow, [reply.json({ value: 1 }), reply.httpError(400)]);
    await run();
    expect(model.calls[1]?.text).toMatch(/\[(too large|too deep|circular)\]/);
  });

  test("is cut short by the redactor", () => {
    expect(JSON.stringify(redact(make()))).toMatch(/\[(too large|too deep|circular)\]/);
  });
});

test.each(HUGE)("%s is refused by the personal-data check, not passed", (_, make) => {
  expect(() => findPersonalData(make())).toThrow("was not checked");
});
