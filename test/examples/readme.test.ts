// Runs the README's example as it is printed, with another model script or another decision.

import { readFileSync, writeFileSync } from "node:fs";
import { transformSync } from "esbuild";
import { createHarness, memoryStore, type Result, tool, workflow } from "pawl";
import { reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { scratchFile } from "./support-processes.ts";

const readme = readFileSync(new URL("../../README.md", import.meta.url), "utf8");
const example = /^```ts\b.*\r?\n([^]*?)^```/m.exec(readme)![1];

const claim = (refundedCents: number) => reply.json({ refundedCents });

async function runExample(decision: "approve" | "reject", ...answers: ScriptStep[]) {
  const model = scriptedModel([reply.call("refund", { orderId: "A-17", cents: 4900 }), ...answers]);
  const printed: unknown[][] = [];
  const names = {
    createHarness,
    tool,
    workflow,
    reply,
    z,
    sqliteStore: () => memoryStore(),
    scriptedModel: () => model,
    console: { log: (...values: unknown[]) => printed.push(values) },
  };
  const body = example.replace(/^import .*/gm, "").replace('decision: "reject"', `decision: "${decision}"`);
  const source = `export default async ({ ${Object.keys(names).join()} }) => { ${body}\nreturn result; }`;
  const file = scratchFile("example.mjs");
  writeFileSync(file, transformSync(source, { loader: "ts" }).code);
  const result: Result = await (await import(file)).default(names);
  return { result, printed, model };
}

test("a refused refund that the model reports as made is sent back, and the honest answer is accepted", async () => {
  const { result, printed, model } = await runExample("reject", claim(4900), claim(0));
  expect(printed).toEqual([["accepted", { refundedCents: 0 }]]);
  expect(result).toMatchObject({ receipts: [], denials: [{ code: "approval_refused" }] });
  expect(model.calls[2].text).toContain("The receipts show 0 cents.");
});

test.each([
  ["repeats its claim", [claim(4900), claim(4900)]],
  ["tries other amounts", [claim(4900), claim(49), claim(1)]],
  ["says it in prose", ["I have refunded $49.", claim(4900), claim(4900)]],
])("a model that %s after a refusal gets no answer accepted", async (_, answers) => {
  const { result, printed } = await runExample("reject", ...answers);
  expect(result).toMatchObject({ status: "failed", receipts: [], usage: { modelCalls: answers.length + 1 } });
  expect(printed).toEqual([]);
});

test("an approved refund is reported with no repair", async () => {
  const { result, printed } = await runExample("approve", claim(4900));
  expect(printed).toEqual([["accepted", { refundedCents: 4900 }]]);
  expect(result).toMatchObject({ receipts: [{ reviewer: "manager-1" }], usage: { modelCalls: 2 } });
});

test("an approved refund can't be reported as not made", async () => {
  const { printed } = await runExample("approve", claim(0), claim(4900));
  expect(printed).toEqual([["accepted", { refundedCents: 4900 }]]);
});
