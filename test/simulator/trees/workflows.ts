import { asTool, tool, type Workflow, workflow } from "pawl";
import { z } from "zod";
import type { DeferredRun } from "../../../tools/tool.ts";
import {
  answer,
  APPROVAL,
  checks,
  common,
  order,
  type Outside,
  plainTools,
  TOOL_MS,
  TREE_BUDGETS,
  type TreeWorkflowId,
} from "../workflows.ts";

// A lead hands jobs to middles, and both hand jobs to leaves. The leads differ only in which line of their budget is tight.

export interface TreeOutside extends Pick<Outside, "read" | "write"> {
  /** Hands a job to a service, which may complete it at any time or never. */
  submit(name: string, args: unknown, run: DeferredRun): Promise<void>;
  /** Now and then it takes a while, or objects to a summary's request. */
  guard(purpose: string): boolean | Promise<boolean>;
  /** User code that now and then throws. */
  evidence(runId: string): undefined;
  /** The same for the source of a run's tools. */
  moreTools(): Record<string, never>;
}

export const COMPLETION_MS = 1_500;

/** What `asTool` is given, by the name of the tool. */
export const EXPLICIT_BUDGETS: Record<string, Record<string, number>> = {
  cappedMiddle: { modelCalls: 7, toolCalls: 5, approvals: 2, cost: 30_000 },
  cappedLeaf: { modelCalls: 3, toolCalls: 2, approvals: 1, tokens: 3_500 },
};

export function defineTreeWorkflows(outside: () => TreeOutside, transactional: string[] = []): Workflow<string>[] {
  const deferred = { expiresInMs: COMPLETION_MS };
  const output = z.object({ job: z.number(), echo: z.string().optional() });
  const { lookup, charge, ship } = plainTools(outside, transactional);
  const tools = {
    lookup,
    charge,
    ship,
    scan: tool({
      input: order,
      output,
      risk: "read",
      deferred,
      timeoutMs: TOOL_MS,
      run: (args, run) => outside().submit("scan", args, run),
    }),
    render: tool({
      input: order,
      output,
      risk: "write",
      deferred,
      timeoutMs: TOOL_MS,
      approval: { expiresInMs: 2_000, evidence: (_: unknown, { runId }) => outside().evidence(runId) },
      run: (args, run) => outside().submit("render", args, run),
    }),
    pick: tool({ input: order, output, risk: "read", deferred }),
  };
  const shared = {
    ...common,
    output: answer,
    prompt: (text: string) => text,
    inputGuards: { slow: ({ purpose }: { purpose: string }) => outside().guard(purpose) },
    approval: APPROVAL,
    settings: { maxOutputTokens: 1_000 },
  };

  const leaf = workflow({
    ...shared,
    id: "leaf",
    tools,
    checks: (check) => [
      ...checks(check),
      check.completion("unclear", ({ quality }) => quality !== "unclear" || "Which one?", { onFail: "clarify" }),
    ],
    budget: TREE_BUDGETS.leaf,
  });
  const leaves = { leaf: asTool(leaf), cappedLeaf: asTool(leaf, { budget: EXPLICIT_BUDGETS.cappedLeaf }) };
  const fallback = { workflow: leaf, label: "canned", lost: ["detail"], notice: "This is a stand-in's answer." };
  const middle = workflow({
    ...shared,
    id: "middle",
    tools: { ...tools, ...leaves },
    dynamicTools: () => outside().moreTools(),
    checks,
    fallback,
    compaction: { atTokens: 1_500 },
    budget: TREE_BUDGETS.middle,
  });
  const middles = { middle: asTool(middle), cappedMiddle: asTool(middle, { budget: EXPLICIT_BUDGETS.cappedMiddle }) };
  const lead = (id: TreeWorkflowId) =>
    workflow({ ...shared, id, tools: { ...tools, ...leaves, ...middles }, checks, fallback, budget: TREE_BUDGETS[id] });
  return (["lead", "fewCalls", "fewTokens", "lowCost", "shortLife"] as const).map(lead);
}
