// A compaction is there to help, so a run that would do well without one must do no worse with it.

import { asTool } from "pawl";
import { reply, type ScriptedCall, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { latch, rig } from "../loop/rig.ts";
import { agent, byTurn, isSummary, reader, task, till } from "./setup.ts";

const THREAD = { thread: "t" };
const WORDY = "Answer. ".repeat(250);
const EARLY = { compaction: { atTokens: 5_000 } };
const ROOMY = { ...EARLY, budget: { modelCalls: 99, toolCalls: 99, approvals: 99 } };

/** Takes the steps in order, whatever it is sent, and then says that it is done. */
function inOrder(steps: (ScriptStep | (() => Promise<ScriptStep>))[]) {
  const left = [...steps];
  return scriptedModel((call) => {
    const step = isSummary(call) ? "A summary." : (left.shift() ?? "Done.");
    return typeof step === "function" ? step() : step;
  });
}

const reads = (...pages: number[]) => pages.map((n) => reply.call("read", { n }));
const upTo = (count: number) => Array.from({ length: count }, (_, at) => at + 1);

test("reading again what was left out is not going in circles, but doing so at once still is", async () => {
  const outcomeOf = (...pages: number[]) =>
    rig(agent("a", inOrder(reads(...pages)), { read: reader(3_000) }, ROOMY)).run();
  expect(await outcomeOf(...upTo(9), 1, 2, 3)).toMatchObject({ status: "accepted" });
  expect(await outcomeOf(...upTo(9), 9, 9, 9)).toMatchObject({ reason: { code: "no_progress" } });
});

const isShort = ({ messages }: any) =>
  messages.every((each: any) => each.role !== "user" || JSON.stringify(each).length < 3_000);

test.each<[string, ScriptStep, object, string]>([
  ["is refused", reply.httpError(400), {}, "forgoSummary"],
  ["meets an outage", reply.httpError(500), {}, "forgoSummary"],
  ["is blocked by a guard", "A summary.", { inputGuards: { short: isShort } }, "forgoBlockedSummary"],
])("a thread whose summary %s goes on with all that was said", async (_, summary, more, edge) => {
  const model = scriptedModel((call) => (isSummary(call) ? summary : WORDY));
  const { run, skipAhead, path } = rig(agent("chat", model, undefined, { ...EARLY, ...more }));
  const results = [];
  for (const n of upTo(14)) results.push(await skipAhead(run(`Question ${n}.`, THREAD)));
  expect(results.filter(({ status }) => status !== "accepted")).toEqual([]);
  expect((await path(results.at(-1)!)).filter((taken) => taken === edge)).toHaveLength(1);
  expect(model.calls.at(-1)!.text).toContain("Question 1.");
});

test("a summary that could wait does not take a model call that the turn needs", async () => {
  const step = (call: ScriptedCall) => (call.prompt.at(-1)!.role === "tool" ? WORDY : reply.call("read", { n: 1 }));
  const model = scriptedModel((call) => (isSummary(call) ? "A summary." : step(call)));
  const { run } = rig(agent("chat", model, { read: reader(40) }, { budget: { modelCalls: 2, tokens: 30_000 } }));
  for (const n of upTo(40)) expect(await run(`Question ${n}.`, THREAD)).toMatchObject({ status: "accepted" });
});

test.each([
  [20_000, true],
  [9_000, false],
])("under a budget of %i tokens, a fresh result of 44 KB is sent whole: %s", async (tokens, isWhole) => {
  const model = inOrder(reads(1));
  expect(await rig(agent("a", model, { read: reader(44_000) }, { budget: { tokens } })).run()).toMatchObject({
    status: "accepted",
  });
  const { text } = model.calls.at(-1)!;
  expect([text.includes("end of 1."), text.length > 12_000]).toEqual([isWhole, true]);
});

test("later writes never push out a steering message", async () => {
  const refunds = upTo(45).map((n) => reply.call("refund", { order: `${n}`.padEnd(600, "x") }));
  const gate = latch<ScriptStep>();
  const model = inOrder([gate.wait, ...refunds]);
  const { start, harness } = rig(agent("a", model, { refund: till().refund, read: reader(40) }, ROOMY), [], {
    approver: () => "approve",
  });
  const runId = await start();
  await gate.entered;
  await harness.steer(runId, "Leave the tests alone.");
  gate.release("Stale.");
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted" });
  expect(model.calls.at(-1)!.text).toMatch(/earlier ones[^]*Leave the tests alone/);
});

test("what a child wrote stays in the conversation, as a write of the run's own does", async () => {
  const refunds = upTo(12).map((n): [string, unknown] => ["refund", { order: `Order ${n} of the day` }]);
  const clerk = agent("clerk", byTurn(reply.calls(...refunds), reply.httpError(400)), { refund: till().refund }, ROOMY);
  const model = inOrder([reply.calls(task("clerk")), ...reads(...upTo(12))]);
  const flow = agent(
    "lead",
    model,
    { clerk: asTool(clerk), read: reader(3_000) },
    { ...ROOMY, compaction: { atTokens: 6_000 } },
  );
  expect((await rig(flow, [], { approver: () => "approve" }).run()).receipts).toHaveLength(12);
  expect(model.calls.at(-1)!.text).toMatch(/Order 12 of the day[^]*pawl_recall/);
});

test("erasing a turn erases the copy of it that a later turn recalled", async () => {
  const model = scriptedModel((call) => {
    if (isSummary(call)) return "A summary.";
    const id = /the id "([\w-]+)"/.exec(call.text)?.[1];
    return JSON.stringify(call.prompt.at(-1)).includes("Look back")
      ? reply.call("pawl_recall", { id, length: 500 })
      : WORDY;
  });
  const { run, harness, store } = rig(agent("chat", model, { read: reader(40) }, { compaction: { atTokens: 6_000 } }));
  const first = await run("My PIN is 47-11.", THREAD);
  for (const n of upTo(12)) await run(`Question ${n}.`, THREAD);
  const { runId } = await run("Look back.", THREAD);
  const traces = async () => {
    const places = [
      model.calls.at(-1)!.text,
      await store.payloads(runId),
      await harness.threads.messages("t"),
      (await harness.get(runId)).messages,
    ];
    return places.map((place) => JSON.stringify(place).includes("47-11"));
  };
  expect(await traces()).toEqual([true, true, true, true]);
  await harness.erase(first.runId);
  expect(await run("Go on.", THREAD)).toMatchObject({ status: "accepted" });
  expect(await traces()).toEqual([false, false, false, false]);
});
