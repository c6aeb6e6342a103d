import { workflow } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { counting, counts, guess, isEven, rig, ruling } from "../rig.ts";

const budget = { repairs: 0 };
const down = () => Promise.reject(new Error("The database is away."));

test("a fallback that gives the value which failed a check has lost that check, whatever it says it preserves", async () => {
  const flow = counting({
    budget,
    checks: (check) => [check.constraint("odd", isEven), check.constraint("negative", ({ n }) => n >= 0)],
    fallback: { ...guess, lost: [], preserves: ["odd", "negative"], run: () => ({ n: 1 }) },
  });
  expect(await rig(flow, counts(1)).run()).toMatchObject({ lost: ["odd"], preserves: ["negative"] });
});

test("a fallback has lost a check that throws and a judge that is not asked, but no check that it passes", async () => {
  const flow = counting({
    budget,
    checks: (check) => [
      check.constraint("odd", isEven),
      check.referential("unknown", down),
      check.judge("kind", { criteria: "It is kind." }),
    ],
    fallback: guess,
  });
  const result = await rig(flow, counts(1)).run();
  expect(result).toMatchObject({ lost: ["accuracy", "unknown", "kind"], usage: { modelCalls: 1 } });
});

test("a weaker check under the same code does not hide the loss", async () => {
  const flow = counting({
    budget,
    checks: (check) => [check.constraint("odd", isEven)],
    fallback: { ...guess, checks: (check) => [check.constraint("odd", () => true)], run: () => ({ n: 1 }) },
  });
  expect(await rig(flow, counts(1)).run()).toMatchObject({ lost: ["accuracy", "odd"] });
});

test("a fallback with its own schema has lost every check that it does not restate", async () => {
  const flow = counting({
    budget,
    checks: (check) => [
      check.constraint("odd", isEven),
      check.policy("large", () => true),
      check.policy("rude", () => true),
    ],
    fallback: {
      ...guess,
      output: z.string(),
      notApplicable: ["large"],
      checks: (check) => [check.policy("rude", () => true)],
      run: () => "Many",
    },
  });
  expect(await rig(flow, counts(1)).run()).toMatchObject({ partial: "Many", lost: ["accuracy", "odd", "large"] });
});

test("a fallback has lost the checks of the stages that the run did not finish", async () => {
  const stage = (code: string) => ({
    prompt: () => code,
    checks: (check) => [check.constraint(code, (text) => text === "Good")],
  });
  const flow = workflow({
    id: "staged",
    input: z.string(),
    budget,
    stages: (stages) =>
      stages
        .model("a", stage("first"))
        .model("b", stage("second"))
        .model("c", stage("third"))
        .model("d", stage("last")),
    fallback: { ...guess, run: () => "Good" },
  });
  expect(await rig(flow, ["Good", "Bad"]).run()).toMatchObject({ lost: ["accuracy", "second", "third"] });
});

test("a fallback's reviewer is shown what it has lost, and the result still says so", async () => {
  const flow = counting({
    budget,
    checks: (check) => [check.constraint("odd", isEven), check.review()],
    fallback: { ...guess, run: () => ({ n: 3 }) },
  });
  const { run, request, harness } = rig(flow, counts(1));
  const { runId } = await run();
  const asked = await request();
  expect(asked.findings).toContainEqual({ code: "odd", message: "3 is odd." });
  await harness.approvals.decide(asked.id, ruling(asked));
  expect(await harness.wait(runId)).toMatchObject({ status: "degraded", lost: ["accuracy", "odd"] });
});

test("a waiver has lost what failed, what threw and the judge that was not asked, and its event says so", async () => {
  const flow = counting({
    budget,
    checks: (check) => [
      check.constraint("odd", isEven),
      check.completion("unknown", down),
      check.judge("kind", { criteria: "It is kind." }),
    ],
    waiver: true,
  });
  const { run, harness } = rig(flow, counts(1), { approver: () => "approve" });
  const result = await run();
  const degraded = { label: "waived", lost: ["odd", "unknown", "kind"] };
  expect(result).toMatchObject(degraded);
  expect((await harness.history(result.runId)).at(-1)).toMatchObject({ outcome: "degraded", degraded });
});

test("the last event of a run that fell back has its label and its losses", async () => {
  const flow = counting({ checks: (check) => [check.judge("kind", { criteria: "It is kind." })], fallback: guess });
  const { run, harness } = rig(flow, [reply.httpError(401)]);
  const events = await harness.history((await run()).runId);
  expect(events.flatMap(({ degraded }) => degraded ?? [])).toEqual([
    { label: "guess", notice: "This is a guess.", lost: ["accuracy", "kind"], preserves: [] },
  ]);
});
