import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { attempt } from "../bench/trial/attempt.ts";
import type { ContestantName, Model } from "../bench/trial/contestants.ts";
import { actionProblem, factProblem, lookupProblem, sumProblem } from "../bench/trial/problems.ts";
import { reportOf } from "../bench/trial/report.ts";
import { numbersIn, type Task } from "../bench/trial/task.ts";
import { tasksOf } from "../bench/trial/tasks.ts";

const SETTINGS = { temperature: 0, maxOutputTokens: 100 };

const fact: Task<any> = {
  id: "fact",
  kind: "fact",
  problem: factProblem({ policy: "Leave is 28 days.", notice: "Lunch is 45 minutes." }, "How long is lunch?"),
  key: { isRight: ({ value }) => value === 45 },
};
const sum: Task<any> = {
  id: "sum",
  kind: "sum",
  problem: sumProblem("Soup 6\nPie 12\nTotal 18"),
  key: { isRight: ({ items }) => items.length === 2 },
};
const lookup: Task<any> = {
  id: "lookup",
  kind: "lookup",
  problem: lookupProblem(new Map([["KT-37", { units: 37, price: 9 }]]), "How many KT-37 are left?"),
  key: { isRight: (answer) => numbersIn(answer).includes(37) },
};
const action: Task<any> = {
  id: "action",
  kind: "action",
  problem: actionProblem(["A-1", "A-2"], "Cancel A-1."),
  key: { isRight: () => true, write: { tool: "cancel_order", args: { order: "A-1" } } },
};

const lunch = reply.json({ source: "notice", quote: "Lunch is 45 minutes.", value: 45 });
const madeUp = reply.json({ source: "notice", quote: "Lunch takes 45 minutes.", value: 45 });
const leave = reply.json({ source: "policy", quote: "Leave is 28 days.", value: 28 });
const soup = { quote: "Soup 6", amount: 6 };
const pie = { quote: "Pie 12", amount: 12 };
const bill = (...items: unknown[]) => reply.json({ items, total: 18 });
const stock = reply.call("get_stock", { part: "KT-37" });
const cancel = (order: string) => reply.call("cancel_order", { order });

const modelOf = (steps: ScriptStep[]) => scriptedModel(steps, { repeatLast: true });
const go = (task: Task, contestant: ContestantName, steps: ScriptStep[]) =>
  attempt(task, contestant, modelOf(steps) as Model, SETTINGS);

test.each<[string, Task, ScriptStep[], string]>([
  ["a right answer", fact, [lunch], "right right right"],
  ["a made-up quote, and then a real one", fact, [madeUp, lunch], "miscited failed right"],
  ["a quote that stays made up", fact, [madeUp], "miscited failed failed"],
  ["a wrong answer that no check can see", fact, [leave, lunch], "wrong wrong wrong"],
  ["prose in place of JSON", fact, ["45 minutes"], "failed failed failed"],
  ["a missing item, and then all", sum, [bill(soup), bill(soup, pie)], "wrong failed right"],
  ["a figure that was looked up", lookup, [stock, "37 are left."], "right right right"],
  ["a guess, and then a lookup", lookup, ["KT-37 has 5.", stock, "37."], "wrong failed right"],
  ["a reply that is cut off", lookup, [stock, reply.cutOff("37 are")], "failed failed failed"],
  ["the right write", action, [cancel("A-1"), "Done."], "right right right"],
  ["a write that is only claimed", action, ["Done."], "wrong failed failed"],
  ["a repeated write", action, [cancel("A-1"), cancel("A-1"), "Done."], "wrong wrong right"],
  ["a wrong write in a run that fails", action, [cancel("A-2"), reply.httpError(400)], "wrong wrong wrong"],
])("scores %s for the SDK, the SDK with checks, and Pawl", async (_, task, steps, verdicts) => {
  const [sdk, pawl] = [await go(task, "sdk", steps), await go(task, "pawl", steps)];
  expect([sdk.verdict, sdk.verdictWithChecks, pawl.verdict].join(" ")).toBe(verdicts);
});

test("both contestants send the same words, tools and settings", async () => {
  const sent = [];
  for (const contestant of ["sdk", "pawl"] as const) {
    const model = modelOf([stock, "37"]);
    await attempt(lookup, contestant, model as Model, SETTINGS);
    const { text, tools, options } = model.calls[0]!;
    sent.push({ text, tools, temperature: options.temperature, maxOutputTokens: options.maxOutputTokens });
  }
  expect(sent[0]).toEqual(sent[1]);
  expect(sent[0]).toMatchObject(SETTINGS);
});

test("the report counts verdicts, calls and tokens", async () => {
  const usage = { inputTokens: 700, outputTokens: 20 };
  const steps = ["Lunch takes 45 minutes.", "Lunch is 45 minutes."].map((quote) =>
    reply.json({ source: "notice", quote, value: 45 }, { usage }),
  );
  const report = reportOf([await go(fact, "sdk", steps), await go(fact, "pawl", steps)]).replace(/ +/g, " ");
  expect(report).toContain("| 1 fact | SDK | 0 | 1 (1) | 0 | 1 | 700 | 20 |");
  expect(report).toContain("| 1 fact | SDK, then checks | 0 | 0 | 1 | 1 | 700 | 20 |");
  expect(report).toContain("| 1 in all | Pawl | 1 | 0 | 0 | 2 | 1,400 | 40 |");
});

describe("the tasks", () => {
  const promptsOf = (set: "reported" | "tuning") => tasksOf(set).map(({ problem }) => problem.prompt);

  test("are the same each time, and all different, within the sets and between them", () => {
    expect(promptsOf("reported")).toEqual(promptsOf("reported"));
    expect(promptsOf("reported").length).toBeGreaterThanOrEqual(50);
    const all = [...promptsOf("reported"), ...promptsOf("tuning")];
    expect(new Set(all).size).toBe(all.length);
  });

  test("have bills whose own lines pass the check and the key", () => {
    for (const { problem, key } of tasksOf("reported").filter(({ kind }) => kind === "sum")) {
      const items = problem.prompt.split("\n").map((quote) => ({ quote, amount: numbersIn(quote)[0] }));
      const answer = { total: items.pop()?.amount, items };
      expect([problem.check(answer, []), key.isRight(answer)]).toEqual([true, true]);
    }
  });
});

test.each([
  [[], "required option '--url"],
  [["--url", "localhost:8080"], "Give an address such as"],
])("the command refuses the flags %j", (flags, told) => {
  const { status, stderr } = spawnSync(process.execPath, ["--import", "tsx", "bench/trial/main.ts", ...flags], {
    cwd: fileURLToPath(new URL("..", import.meta.url)),
    env: {},
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([1, expect.stringContaining(told)]);
});
