import { workflow } from "pawl";
import { runLogic } from "pawl/xstate";
import { expect, test } from "vitest";
import { createActor, waitFor } from "xstate";
import { z } from "zod";
import { site } from "../http/site.ts";
import { rig } from "./rig.ts";

const requires = { more: (_, { answers }) => answers.length >= 3 || `Question ${answers.length + 1}?` };
const asking = { requires, budget: { clarifications: 3 } };
const flow = workflow({ id: "ask", input: z.string(), prompt: (text) => text, ...asking });

async function asked() {
  const { harness, run } = rig(flow, ["Done"]);
  const { runId } = await run();
  async function answer(text: string, questionNumber?: number) {
    const outcome = await harness.answer(runId, text, { questionNumber });
    const view = await harness.wait(runId);
    return [outcome, view.questionNumber ?? view.status];
  }
  return answer;
}

test("an answer that comes again is stale, however late, and different answers need no number", async () => {
  const answer = await asked();
  expect(await answer("Ghent")).toEqual(["recorded", 2]);
  expect(await answer(" Ghent ")).toEqual(["stale", 2]);
  expect(await answer("Friday")).toEqual(["recorded", 3]);
  expect(await answer("Ghent")).toEqual(["stale", 3]);
  expect(await answer("By train")).toEqual(["recorded", "accepted"]);
  expect(await answer("By train")).toEqual(["stale", "accepted"]);
  expect(await answer("By bus")).toEqual(["not_waiting", "accepted"]);
});

test("two questions can have the same answer if it names them", async () => {
  const answer = await asked();
  expect(await answer("Yes")).toEqual(["recorded", 2]);
  expect(await answer("Yes", 2)).toEqual(["recorded", 3]);
});

test("of one answer that is sent twice at once, one counts", async () => {
  const answer = await asked();
  const outcomes = await Promise.all([answer("Ghent"), answer("Ghent")]);
  expect(new Set(outcomes.map(([outcome]) => outcome))).toEqual(new Set(["recorded", "stale"]));
});

test("an answer that is posted twice gets a 409", async () => {
  const { run, send, harness } = await site({ workflow: asking });
  const { runId } = await run("Plan a trip");
  expect((await send("user", `/runs/${runId}/answer`, { answer: "Ghent" })).status).toBe(200);
  await harness.wait(runId);
  expect((await send("user", `/runs/${runId}/answer`, { answer: "Ghent" })).body).toMatchObject({
    status: 409,
    code: "stale",
  });
});

test("an actor stays at its question when the last one's answer comes again", async () => {
  const { harness } = rig(flow);
  const actor = createActor(runLogic(harness, flow), { input: { input: "Plan a trip" } }).start();
  const at = (number: number) => waitFor(actor, ({ context }) => context.result?.questionNumber === number);
  const { runId } = (await at(1)).context;
  await harness.answer(runId, "Ghent");
  await at(2);
  expect(await harness.answer(runId, "Ghent")).toBe("stale");
  await harness.answer(runId, "Friday");
  expect((await at(3)).context.result).toMatchObject({ question: "Question 3?" });
  actor.stop();
});
