import { createHarness, memoryStore, workflow } from "pawl";
import { scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { counting, guess } from "./rig.ts";

const ok = () => true;
const checks = (...builds: ((check: any) => unknown)[]) => ({
  checks: (check: any) => builds.map((build) => build(check)),
});
const reviewed = checks((check) => check.review());
const pay = { input: z.object({}), risk: "write", run: ok };
const paying = (change: object) => ({ tools: { pay: { ...pay, ...change } } });
const staged = (task: object) => ({
  prompt: undefined,
  output: undefined,
  checks: undefined,
  stages: (stages: any) => stages.model("only", { prompt: () => "Go", ...task }),
});
const refusal = (fix: string) =>
  expect.objectContaining({ name: "PawlError", code: "invalid_definition", message: expect.stringContaining(fix) });

test.each<[string, object, string]>([
  ["an id with a space", { id: "my flow" }, "Start with a letter"],
  ["a misspelt option", { check: () => [] }, "no option `check`"],
  ["a version of zero", { version: 0 }, "from 1"],
  ["no input schema", { input: undefined }, "such as z.string()"],
  ["a shape in place of a schema", { output: { n: z.int() } }, "Pass a zod schema"],
  ["a string as the prompt", { prompt: "Count" }, "Add prompt: (input) =>"],
  ["a model's name in place of a model", { model: "gpt-5" }, "Pass a provider's object"],
  ["a misspelt setting", { settings: { maxTokens: 100 } }, "maxOutputTokens"],
  ["a context that is not a function", { context: { id: "a", data: 1 } }, "context"],
  ["an unknown budget", { budget: { retries: 3 } }, "no option `retries`. Its options are modelCalls"],
  ["an endless budget", { budget: { repairs: Infinity } }, "Give a whole number"],
  ["checks as a list", { checks: [] }, "checks: (check) =>"],
  ["one guard in place of named ones", { admission: ok }, "{ my_code:"],
  ...["admission", "requires", "inputGuards", "guardrails", "tools", "risks", "budget", "routes", "settings"].map(
    (name): [string, object, string] => [
      `${name} that are not awaited`,
      { [name]: Promise.resolve({}) },
      "Add `await`",
    ],
  ),
  ["guards in a map", { admission: new Map([["closed", ok]]) }, "plain object"],
  [
    "a check's options that are not awaited",
    checks((check) => check.policy("a", ok, Promise.resolve({}))),
    "Add `await`",
  ],
  [
    "options after those of citations",
    checks((check) => check.citations({ from: ok, sources: ok }, { onFail: "reject" })),
    "one object",
  ],
  [
    "no number of citations",
    checks((check) => check.citations({ from: ok, sources: ok, atLeast: NaN })),
    "whole number",
  ],
  ["a gate that is not awaited", paying({ approval: Promise.resolve({ role: "boss" }) }), "Add `await`"],
  ["a gate whose role is undefined", paying({ approval: { role: undefined } }), "Is a variable unset?"],
  [
    "evidence that is not a function",
    paying({ approval: { evidence: "why" } }),
    "`approval.evidence` must be a function",
  ],
  ["a flag as text", paying({ repeatable: "false" }), "true or false"],
  ["a shape as a tool's input", paying({ input: { cents: z.int() } }), "z.object"],
  ["bare fields as a tool's input", paying({ input: { cents: { type: "integer" } } }), "z.object"],
  ["zod inside a JSON Schema", paying({ input: { type: "object", properties: { cents: z.int() } } }), "z.object"],
  [
    "a gate on an AI SDK tool",
    { tools: { pay: { inputSchema: z.object({}), execute: ok, approval: { role: "boss" } } }, risks: { pay: "write" } },
    "Put it in the workflow's `risks`",
  ],
  ["an undefined risk", { ...paying({}), risks: { pay: undefined } }, "risks.pay"],
  ["a number as the budget", { budget: 4 }, "such as { modelCalls"],
  ["a function as the guardrails", { guardrails: ok }, "must be an object"],
  ["one guardrail in place of named ones", { guardrails: { before: ok } }, "{ my_code:"],
  [
    "a redactor that is not a function",
    { guardrails: { after: { hide: true } } },
    "`guardrails.after.hide` must be a function",
  ],
  [
    "a plain tool with a misspelt option",
    { tools: { pay: { ...pay, aproval: { role: "boss" } } } },
    "no option `aproval`",
  ],
  [
    "a stage that must call a tool that it is not offered",
    { ...staged({ toolChoice: { tool: "pay" } }), tools: { pay } },
    "Add it to the stage's `tools`",
  ],
  [
    "two checks with one code",
    checks(
      (check) => check.policy("a", ok),
      (check) => check.constraint("a", ok),
    ),
    "Give each its own",
  ],
  ["an unknown disposition", checks((check) => check.policy("a", ok, { onFail: "retry" })), "Use one of repair"],
  ["a misspelt option of a check", checks((check) => check.constraint("a", ok, { onfail: "reject" })), "onFail"],
  [
    "a misspelt option of citations",
    checks((check) => check.citations({ from: ok, sources: ok, onfail: "reject" })),
    "onFail",
  ],
  ["citations with no sources", checks((check) => check.citations({ from: ok })), "sources"],
  [
    "a misspelt option of a judge",
    checks((check) => check.judge("a", { criteria: "Fair.", onfail: "review" })),
    "onFail",
  ],
  [
    "a judge that rejects",
    checks((check) => check.judge("a", { criteria: "Fair.", onFail: "reject" })),
    'Use "review"',
  ],
  ["a transfer to nobody", checks((check) => check.policy("a", ok, { onFail: "transfer" })), "Give it an `owner`"],
  ["re-preparing with no context", checks((check) => check.policy("a", ok, { onFail: "reprepare" })), "Add one"],
  ["rerouting with one route", checks((check) => check.policy("a", ok, { onFail: "reroute" })), "Declare `routes`"],
  ["a router with one route", { router: true }, "two routes or more"],
  ["an unknown safe route", { routes: { a: {}, b: {} }, router: true, safeRoute: "c" }, "Use one of a, b"],
  ["a gate for a role and the requester", { ...reviewed, approval: { role: "a", by: "requester" } }, "Keep one"],
  ["a misspelt option of a gate", { ...reviewed, approval: { roles: ["manager"] } }, "`roles`"],
  ["a gate that nothing leads to", { approval: { role: "manager" } }, "check.review()"],
  ["a misspelt option of a waiver", { waiver: { cover: ["a"] } }, "covers"],
  ["a misspelt option of a transfer", { transfer: { owner: "desk", dueMs: 5 } }, "dueInMs"],
  ["a fallback with no notice", { fallback: { ...guess, notice: "" } }, "`fallback.notice`"],
  ["a fallback for an unknown reason", { fallback: { ...guess, on: ["timeout"] } }, "Fix its spelling"],
  [
    "a fallback whose schema drops a hard check",
    { ...checks((check) => check.policy("a", ok)), fallback: { ...guess, output: z.string() } },
    'restate the check "a"',
  ],
  [
    "a fallback that softens a hard check",
    {
      ...checks((check) => check.policy("a", ok)),
      fallback: { ...guess, output: z.string(), ...checks((check) => check.constraint("a", ok)) },
    },
    'with onFail "reject"',
  ],
  ["stages beside a prompt", { stages: (stages: any) => stages.model("a", { prompt: () => "" }) }, "into a stage"],
])("a workflow with %s throws when it is defined, and names the fix", (_, options, fix) => {
  expect(() => counting(options)).toThrow(refusal(fix));
});

test.each<[string, object, string]>([
  ["no store", { store: undefined }, "memoryStore()"],
  ["no model", { model: undefined }, "Add `model`"],
  ["a misspelt option", { aprover: ok }, "approver"],
  ["an approver that is not a function", { approver: "approve" }, "approver"],
  ["two workflows with one id and version", { workflows: [counting(), counting()] }, "another id or version"],
  ["a cost budget and no prices", { workflows: [counting({ budget: { cost: 5 } })] }, "Add a `price`"],
  ["one guardrail in place of named ones", { guardrails: { before: ok } }, "{ my_code:"],
  ["a duration as the retention", { retention: 86_400_000 }, "payloadsMs"],
  ["a lease of no length", { leaseMs: 0 }, "above zero"],
])("a harness with %s throws when it is made, and names the fix", (_, options, fix) => {
  expect(() =>
    createHarness({ workflows: [counting()], model: scriptedModel([]), store: memoryStore(), ...options }),
  ).toThrow(refusal(fix));
});

test("no options at all is a mistake like any other", () => {
  expect(() => workflow(undefined as never)).toThrow(refusal("id"));
  expect(() => createHarness(undefined as never)).toThrow(refusal("store"));
});

test("every field at fault is named at once, by its path", () => {
  expect(() => counting({ version: 0, routes: { a: { settings: { maxOutputTokens: "9" } } } })).toThrow(
    /`version` is 0\..*\n`routes\.a\.settings\.maxOutputTokens` is "9"\./,
  );
});

test.each([false, null])("an option that is switched off with %s counts as left out", (off) => {
  expect(() => counting({ waiver: off, transfer: off, fallback: off, router: off, guardrails: off })).not.toThrow();
});
