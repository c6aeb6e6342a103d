// What people say to a tree of runs, and a tree in a thread.

import { asTool, memoryStore } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { latch, rig } from "../loop/rig.ts";
import { agent, byTurn, task } from "./setup.ts";

const echo = ({ text }: { text: string }) => text;

test("an answer reaches the child whose question it names, and no other, however often it comes", async () => {
  const requires = { unsure: (input: string, { answers }: any) => answers.length > 0 || `May I ${input}?` };
  const asking = asTool(agent("asking", byTurn(echo), undefined, { requires }));
  const middle = agent("middle", byTurn(reply.calls(task("asking", "read"), task("asking", "drop")), echo), { asking });
  const { run, harness } = rig(agent("root", byTurn(reply.calls(task("middle")), echo), { middle: asTool(middle) }));
  const { runId, ...first }: any = await run();
  expect(first.question).toBe("May I read?");
  expect(await harness.answer(runId, "yes", { questionNumber: first.questionNumber })).toBe("recorded");
  const second: any = await harness.wait(runId);
  expect(second.question).toBe("May I drop?");

  for (const questionNumber of [first.questionNumber, 1, undefined])
    expect(await harness.answer(runId, "yes", { questionNumber })).toBe("stale");
  expect(await harness.answer(second.askedBy, "yes", { questionNumber: first.questionNumber })).toBe("stale");
  expect(await harness.answer(runId, "yes", { questionNumber: second.questionNumber })).toBe("recorded");
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted" });
});

test("a message is taken while a child holds all of the budget", async () => {
  const gate = latch<string>();
  const child = asTool(agent("child", scriptedModel(gate.wait)), { budget: { modelCalls: 20 } });
  const { start, harness } = rig(agent("root", byTurn(reply.calls(task("child")), echo), { child }));
  const runId = await start();
  await gate.entered;
  expect(await harness.steer(runId, "Be brief.")).toBe("recorded");
  gate.release("Seen.");
  expect(await harness.wait(runId)).toMatchObject({ value: expect.stringContaining("Be brief.") });
});

/** Steers a run during its first model call. */
async function steered(afterwards: ReturnType<typeof reply.text> | Error, more: object) {
  const gate = latch<string>();
  const model = scriptedModel((_, at) => (at === 0 ? gate.wait() : afterwards));
  const { start, harness } = rig(agent("trip", model, undefined, more));
  const runId = await start("A trip to Paris.");
  await gate.entered;
  await harness.steer(runId, "Make it Rome.");
  gate.release("Paris.");
  return harness.wait(runId);
}

test("a judge and a check know that the requester has changed the task", async () => {
  const model = scriptedModel(({ text }) => reply.json({ reason: "Not Paris.", pass: text.includes("Make it Rome.") }));
  const checks = (check: any) => [
    check.constraint("heard", (_: string, { steers }: any) => steers.join() === "Make it Rome."),
    check.judge("fits", { criteria: "It fits the request.", model }),
  ];
  expect(await steered(reply.text("Rome."), { checks })).toMatchObject({ status: "accepted", value: "Rome." });
});

test("so does the child that a run falls back on", async () => {
  const fallback = { workflow: agent("spare", byTurn(echo)), label: "spare", lost: ["care"], notice: "A spare." };
  expect(await steered(reply.httpError(400), { fallback })).toMatchObject({
    status: "degraded",
    partial: expect.stringMatching(/Paris[^]*Make it Rome/),
  });
});

test("a parked child lets its thread go on, and its tree ends when its workflow is back", async () => {
  const [store, clock, gate] = [memoryStore(), manualClock(), latch<string>()];
  const deploy = (version: number, answer: () => string | Promise<string>, own = clock) => {
    const child = asTool(agent("child", scriptedModel(answer), undefined, { version }));
    const model = scriptedModel(({ text }) => (text.includes("Hello") ? "Hi." : reply.calls(task("child"))));
    return rig(agent("lead", model, { child }), [], { store, clock: own });
  };
  // Its clock stands still, so it renews no lease.
  const lost = deploy(1, gate.wait, manualClock());
  const { runId } = await lost.harness.start("lead", "Look into it.", { thread: "t" });
  await gate.entered;

  const newer = deploy(2, () => "Seen.");
  const startedAtMs = clock.now();
  expect(await newer.skipAhead(newer.run("Hello.", { thread: "t" }))).toMatchObject({ value: "Hi." });
  expect(clock.now() - startedAtMs).toBeLessThan(600_000);

  const older = deploy(1, () => "Seen.");
  expect(await older.skipAhead(older.harness.wait(runId))).toMatchObject({ status: "accepted" });
});
