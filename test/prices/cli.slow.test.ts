import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { inRepo, project } from "../cli/project.ts";

const CONFIG = `
import { createHarness, workflow } from "pawl";
import { listPrices } from "pawl/prices";
import { sqliteStore } from "pawl/sqlite";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

const usage = { inputTokens: 100_020, cacheReadTokens: 100_000, outputTokens: 130, reasoningTokens: 100 };
const flow = (id, budget) => workflow({ id, input: z.string(), prompt: (text) => text, budget });
export default createHarness({
  workflows: [flow("capped", { cost: 250_000 }), flow("open", { tokens: 200_000, modelCalls: 2 })],
  model: scriptedModel([reply.text("Hello", { usage })]),
  store: sqliteStore("pawl.db"),
  price: listPrices({ overrides: { "scripted/*": { input: 3, cacheRead: 0.3, output: 15 } } }),
});`;

function pricedProject() {
  const { pawl, write, path } = project({ config: false });
  symlinkSync(inRepo("node_modules"), path("node_modules"), "junction");
  write("pawl.config.ts", CONFIG);
  return pawl;
}

test("run and explain say what a run cost, in dollars", async () => {
  const pawl = pricedProject();
  const ran = await pawl("run", "capped", "Hi");
  const spent = "100,020 tokens in (100,000 from cache), 130 out (100 reasoning) · $0.03201";
  expect(ran.stdout + ran.stderr).toContain(spent);
  const { stdout } = await pawl("explain", /accepted\s+(\S+)/.exec(ran.stdout)![1]!);
  expect(stdout).toContain(spent);
  expect(stdout).toMatch(/cost +\S+ +\$0\.03201 of \$0\.25\n/);
});

test("check gives the worst case in dollars, from the cost budget or else from the tokens", async () => {
  const pawl = pricedProject();
  const { stdout } = await pawl("check");
  expect(stdout.match(/cost +\$.*/g)).toEqual([
    expect.stringMatching(/\$0\.25 +the budget's bound/),
    expect.stringMatching(/\$3\.000008 +every token at the dearest rate/),
  ]);
  const { json } = await pawl("check", "open", "--json");
  expect(json.reports[0].worstCost).toEqual({ amount: 3_000_008, unit: "microUsd", boundBy: "tokens" });
});
