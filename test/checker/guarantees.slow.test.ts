import { checkWorkflow } from "pawl/check";
import { expect, test } from "vitest";
import { edge } from "../../machines/edges.ts";
import { graphOf } from "./graph.ts";
import { callsPerReplyFor, WORKFLOWS } from "./workflows.ts";

test.each(WORKFLOWS)(
  "the guarantees hold for the workflow $id, at its default budgets",
  async (workflow) => {
    const options = { callsPerReply: callsPerReplyFor(workflow), timeoutMs: Infinity };
    const { violations, incomplete, warnings, ok } = await checkWorkflow(workflow, options);
    expect(
      violations.map(({ invariant, message, counterexample }) => `${invariant}: ${message}\n${counterexample}`),
    ).toEqual([]);
    expect({ ok, incomplete, warnings }).toEqual({ ok: true, incomplete: undefined, warnings: [] });
  },
  300_000,
);

test("between them, those checks take every edge of the chart", async () => {
  const untaken = new Set<string | undefined>(Object.keys(edge));
  for (const workflow of WORKFLOWS)
    await graphOf(workflow, ["confirmed", "ruled", "deferred", "parent"].includes(workflow.id) ? 2 : 1, ({ moves }) =>
      moves.forEach(({ transition }) => untaken.delete(transition)),
    );
  expect([...untaken]).toEqual([]);
}, 300_000);
