// For the full size: REPLAY_RUNS=1000 npx vitest run test/replay/examples

import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHarness, type Harness, type HarnessOptions, type Result } from "pawl";
import { creditLedger } from "pawl/credits";
import { replayAll } from "pawl/replay";
import { sqliteStore } from "pawl/sqlite";
import { type Script, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { apology } from "../../examples/embedded/workflow.ts";
import { script as invoiceScript } from "../../examples/invoice/script.ts";
import { invoice } from "../../examples/invoice/workflow.ts";
import { script as planScript } from "../../examples/plan-review/script.ts";
import { cleanUp } from "../../examples/plan-review/workflow.ts";
import { script as researchScript } from "../../examples/research/script.ts";
import { lead } from "../../examples/research/workflow.ts";
import { script as saasScript } from "../../examples/saas/script.ts";
import { support as chat } from "../../examples/saas/workflow.ts";
import { script as supportScript } from "../../examples/support/script.ts";
import { orders } from "../../examples/support/shop.ts";
import { posts } from "../../examples/support/team-chat.ts";
import { approver, support } from "../../examples/support/workflow.ts";
import { withDescendants } from "../../workflow/children.ts";
import { watched } from "./setup.ts";

const RUNS = Number(process.env.REPLAY_RUNS ?? 72);

const { tokens } = vi.hoisted(() => ({ tokens: [] as string[] }));
vi.mock("../../examples/research/cluster.ts", () => ({ submitJob: async ({ token }) => void tokens.push(token) }));

const folder = new URL("../../examples/invoice/invoices/", import.meta.url);
const invoices = readdirSync(folder).map((name) => readFileSync(new URL(name, folder), "utf8"));
const nth = <T>(list: T[], at: number): T => list[at % list.length]!;
const TURNS = ["Hello", "Refund A-100", "Any news?", "Refund A-100", "My orders?", "Refund A-101"];

interface Example extends Pick<HarnessOptions, "approver"> {
  workflow: HarnessOptions["workflows"][number];
  script: Script;
  inputAt(at: number): unknown;
}

const EXAMPLES: Record<string, Example> = {
  invoice: { workflow: invoice, script: invoiceScript, inputAt: (at) => nth(invoices, at) },
  support: {
    workflow: support,
    script: supportScript,
    approver,
    inputAt: (at) => `${nth([...orders.keys(), "A-9"], at)} is broken.`,
  },
  research: {
    workflow: lead,
    script: researchScript,
    inputAt: (at) => `A bakery in ${nth(["Leeds", "York", "Hull"], at)}?`,
  },
  saas: { workflow: chat, script: saasScript, inputAt: (at) => [{ role: "user", content: nth(TURNS, at) }] },
  embedded: {
    workflow: apology,
    script: () => "We are sorry.",
    inputAt: (at) => ({ orderId: `A-${at}`, daysLate: at }),
  },
  "plan-review": {
    workflow: cleanUp,
    script: planScript,
    inputAt: (at) => [0, 1, 2].map((n) => ({ name: `s${n}`, idleDays: 20 * n + at, production: n === at % 4 })),
  },
};

/** Most requests are approved, some refused, and some runs are cancelled or left waiting. */
async function attend(harness: Harness, { runId }: Result, at: number): Promise<void> {
  if (at % 7 === 1) return;
  if (at % 11 === 2) return harness.cancel(runId).then(() => {});
  for (const token of tokens.splice(0)) await harness.complete(token, { output: { customersPerDay: at } });
  for (let round = 0; (await harness.wait(runId)).status === "waiting" && round < 4; round++) {
    for (const { id, digest, role = "", tenant } of await harness.approvals.list({ runId })) {
      const reviewer = { id: `reviewer-${round}`, roles: [role], tenant };
      await harness.approvals.decide(id, { digest, reviewer, decision: at % 5 === 3 ? "reject" : "approve" });
    }
  }
}

test(`${RUNS} stored runs of the examples replay as the same, with no model call, no tool call and no write`, async () => {
  const directory = mkdtempSync(join(tmpdir(), "pawl-replay-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const outcomes = new Set<string>();
  let same = 0;

  for (const [index, [name, { workflow, script, inputAt, approver = () => "pending" as const }]] of Object.entries(
    EXAMPLES,
  ).entries()) {
    const writes: string[] = [];
    const store = watched(sqliteStore(join(directory, `${name}.db`)), writes);
    const model = scriptedModel(script);
    const meter =
      name === "saas" ? creditLedger(store as never, { price: ({ outputTokens }) => outputTokens }) : undefined;
    await meter?.grant("acme", 1e9, { id: "start" });
    const tools = await Promise.all(withDescendants([workflow]).map(({ definition }) => definition.staticTools()));
    const spies = tools.flat().map((tool) => vi.spyOn(tool, "run"));
    const harness: Harness = createHarness({ workflows: [workflow], store, model, approver, meter });
    const counts = () => [
      model.calls.length,
      writes.length,
      posts.length,
      ...spies.map(({ mock }) => mock.calls.length),
    ];

    const runs = Math.floor((RUNS + index) / Object.keys(EXAMPLES).length);
    for (let at = 0; at < runs; at++) {
      const place =
        name === "saas" ? { tenant: "acme", thread: `t${Math.floor(at / 9)}` } : { tenant: `t${Math.floor(at / 16)}` };
      await attend(harness, await harness.run(workflow.id, inputAt(at), { ...place, actor: "ada" }), at);
    }
    const before = counts();
    const summary = await replayAll(harness);
    expect([name, summary.differing, summary.skipped, summary.verdicts.same]).toEqual([name, [], [], runs]);
    expect(summary.usage.after).toEqual(summary.usage.before);
    expect(counts()).toEqual(before);
    if (spies.length > 0) expect(before.slice(3).some((calls) => calls > 0)).toBe(true);
    for (const status of Object.keys(summary.outcomes.before)) outcomes.add(status);
    same += summary.verdicts.same;
    await harness.close();
  }
  expect(same).toBe(RUNS);
  expect([...outcomes]).toEqual(expect.arrayContaining(["accepted", "degraded", "rejected", "cancelled", "waiting"]));
}, 600_000);
