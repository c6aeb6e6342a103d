import { readFileSync } from "node:fs";
import { asTool, tool, workflow } from "pawl";
import { expect, test } from "vitest";
import { z } from "zod";
import { specOf } from "../../checker/spec/index.ts";
import { reference } from "../../checker/spec/reference.ts";
import { edge } from "../../machines/edges.ts";

const refunds = workflow({
  id: "refunds",
  description: "Refunds | <b>orders</b>\n# fast",
  input: z.string(),
  output: z.object({ cents: z.int() }),
  prompt: (text) => text,
  tools: { refund: tool({ input: z.object({}), risk: "write", approval: { role: "manager" }, run: () => "ok" }) },
  checks: (check) => [
    check.judge("polite", { criteria: "It is polite.", onFail: "regenerate" }),
    check.policy("too_large", ({ cents }) => cents < 100, { onFail: "review", owner: "finance" }),
    check.constraint("negative", ({ cents }) => cents >= 0),
  ],
  fallback: { label: "nothing", lost: ["amount"], notice: "No amount.", on: ["negative"], run: () => ({ cents: 0 }) },
  transfer: { owner: "desk" },
  budget: { repairs: 5 },
});

const rowOf = (markdown, start) => markdown.split("\n").find((line) => line.startsWith(`| ${start}`));

test("docs/reference/chart.md is what the chart generates (run `npm run docs`)", () => {
  expect(readFileSync(new URL("../../docs/reference/chart.md", import.meta.url), "utf8")).toBe(reference());
});

test("a specification has a row and an arrow for every edge", async () => {
  const spec = await specOf(refunds);
  const diagram = spec.slice(spec.indexOf("```mermaid"), spec.indexOf("## State catalogue"));
  for (const id of Object.keys(edge)) {
    expect(rowOf(spec, `\`${id}\` | `), id).toBeDefined();
    expect(diagram).toMatch(new RegExp(`[:,] ${id}(,|\n)`));
  }
  expect(rowOf(spec, "`fallBack`")).toContain("recoverable → fallingBack | `always` | `not mayResend and mayFallBack`");
});

test("a specification says which tools are transactional", async () => {
  const write = { input: z.object({}), risk: "write", run: () => "ok" } as const;
  const tools = { credit: tool({ ...write, transactional: true }), email: tool(write) };
  const spec = await specOf(workflow({ id: "bank", input: z.string(), prompt: (text) => text, tools }));
  expect(rowOf(spec, "Tool | Risk")).toContain("| Idempotent | Transactional |");
  expect(rowOf(spec, "`credit` | write")).toContain("| yes | no | yes | no |");
  expect(rowOf(spec, "`email` | write")).toContain("| yes | no | no | no |");
});

test("a specification states the workflow's own checks, recoveries, fallback and gates", async () => {
  const spec = await specOf(refunds);
  const checks = spec.split("\n").filter((line) => /^\| `main` \| (constraint|admissibility|completion)/.test(line));
  expect(checks).toEqual([
    "| `main` | constraint | `negative` | workflow | yes | soft | repair |",
    "| `main` | admissibility | `too_large` | finance | yes | review | review |",
    "| `main` | completion | `polite` | workflow | no | soft | regenerate |",
  ]);
  expect(rowOf(spec, "repair |")).toMatch(/`schema_mismatch`, .*`negative` .* 5 `repairs` \| `prepared`/);
  expect(rowOf(spec, "replay |")).toContain("`rate_limited`");
  expect(rowOf(spec, "`nothing`")).toMatch(/`negative` .* amount, each check .* \| never after a write/);
  expect(rowOf(spec, "a call of `refund`")).toContain("role `manager` | 1 | 3 days | the call is denied");
  expect(rowOf(spec, "a candidate of `(fallback)`")).toContain("transferred");
});

test("a specification states the workflow's deferred tools, children, compaction and steering", async () => {
  const common = { input: z.object({}), prompt: () => "Go." };
  const helper = workflow({ ...common, id: "helper", version: 3 });
  const spec = await specOf(
    workflow({
      ...common,
      id: "lead",
      tools: {
        ask: asTool(helper, { budget: { modelCalls: 4 } }),
        sign: tool({ input: z.object({}), risk: "write", deferred: { expiresInMs: 7_200_000 } }),
      },
      fallback: { label: "brief", lost: [], notice: "Brief.", workflow: helper },
      compaction: { atTokens: 30_000 },
      budget: { steers: 3 },
    }),
  );
  expect(rowOf(spec, "`sign` | the requester's client")).toContain("2 h | the outcome is unknown");
  expect(rowOf(spec, "`ask` | `helper`")).toContain("version 3 | 4 `modelCalls`; otherwise an even share");
  expect(rowOf(spec, "the fallback | `helper`")).toContain("what is left");
  expect(rowOf(spec, "compaction |")).toContain("30,000 tokens");
  expect(rowOf(spec, "compact |")).toMatch(/`request_too_large` .* 100 `compactions` \| `prepared`/);
  expect(rowOf(spec, "steering |")).toContain("3 `steers`");

  const uncompacted = await specOf(workflow({ ...common, id: "whole", compaction: false }));
  expect(rowOf(uncompacted, "compaction |")).toBeUndefined();
  expect(rowOf(uncompacted, "compact |")).not.toContain("request_too_large");
});

test("a workflow's own words can't break out of their cell", async () => {
  expect(rowOf(await specOf(refunds), "Workflow purpose")).toBe(
    "| Workflow purpose | Refunds \\| \\<b\\>orders\\</b\\> # fast |",
  );
});

test("a specification has all fourteen fields of a definition, and marks what the workflow can't say as open", async () => {
  const fieldsOf = async (flow) => {
    const [, head] = (await specOf(flow)).split(/\n## .*\n/);
    const rows = head.trim().split("\n").slice(2);
    return rows.map((row) => row.slice(2, -2).split(" | "));
  };
  const openIn = (fields) => fields.flatMap(([, value], at) => (value.includes("**Open:**") ? at + 1 : []));
  const fields = await fieldsOf(refunds);
  expect(fields).toHaveLength(14);
  expect(fields.filter(([, value]) => value === "–")).toEqual([]);
  expect(openIn(fields)).toEqual([4, 5, 6, 10, 11, 12]);
  expect(fields[8]).toEqual(["Applicable authority and policy inputs", expect.stringContaining("`too_large`")]);
  expect(fields[12][1]).toContain("20 model calls");

  const bare = workflow({
    id: "bare",
    version: 2,
    migrations: { 1: String },
    input: z.string(),
    admission: { member: { test: () => true, version: 7 } },
    context: () => ({ id: "none", data: 0 }),
    prompt: (text) => text,
  });
  const others = await fieldsOf(bare);
  expect(openIn(others)).toEqual([2, 4, 5, 6, 7, 11, 12]);
  expect(others[8][1]).toContain("`member@7`");
  expect(others[11][1]).toContain("takes over runs of version 1");
});
