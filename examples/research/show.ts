import type { RunTree } from "pawl";
import harness from "./pawl.config.ts";

async function printRun({ runId, workflow, budget, spent, children }: RunTree, indent: string): Promise<void> {
  const run = await harness.get(runId);
  const status = run.status === "waiting" ? `waits on ${run.on}` : run.status;
  const calls = `${spent.modelCalls ?? 0} of ${budget.modelCalls} model calls`;
  console.log(`${(indent + workflow).padEnd(16)}${status.padEnd(22)}${calls}`);
  for (const child of children) await printRun(child, `${indent}  `);
}

/** How a run and its children stand, and what each has spent of its share. */
export async function printTree(runId: string): Promise<void> {
  await printRun(await harness.tree(runId), "  ");
}
