import { type Approver, createHarness, memoryStore, type Workflow } from "pawl";
import { checkWorkflow, describePath, type PathStep } from "pawl/check";
import { manualClock, reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import type { Edge } from "../../checker/graph.ts";
import { narrate } from "../../checker/path.ts";
import { findPath } from "../../checker/search.ts";
import { exploreTree } from "../../checker/tree.ts";
import { lead as research } from "../../examples/research/workflow.ts";
import { buyer, fanOut, leadOf, listed, nested, withFallback } from "./trees.ts";

vi.setConfig({ testTimeout: 300_000 });

const FAILURES: Record<string, ScriptStep> = {
  provider_unavailable: reply.httpError(503),
  reply_cut_off: reply.cutOff(),
  provider_rejected: reply.httpError(400, { body: "max_tokens must be at most 4096" }),
};

/** The replies of each run on a path. A run is known by its prompt, which holds the name that its parent gave it. */
function scriptsOf(path: PathStep[], name: string, scripts = new Map<string, ScriptStep[]>()) {
  type Turn = [tool: string, args: unknown][];
  const replies: (ScriptStep | Turn)[] = [];
  const screened = new Set<string>();
  const list: Turn = [];
  let turn = list;
  let serial = 0;
  const callOf = (tool: string): Turn[0] => [tool, { town: `${name}-${++serial}`, title: `${name}-${serial}` }];
  for (const { fact, more, children = [], from } of path) {
    if (more) turn.push(...Array.from({ length: more.calls }, () => callOf(more.tool)));
    else if (fact?.type === "model.replied") replies.push("Done.");
    else if (fact?.type === "model.failed") replies.push(FAILURES[fact.code]!);
    else if (fact?.type === "candidate.checked" && fact.checks[0]) replies.splice(-1, 1, reply.call("imagined"));
    else if (fact?.type === "calls.proposed" && from === "validating") replies.splice(-1, 1, (turn = []));
    else if (fact?.type === "calls.screened") {
      for (const { callId, tool, denial } of fact.verdicts)
        if (screened.size < screened.add(callId).size) turn.push(denial ? [tool, ++serial] : callOf(tool));
    }
    const started = turn.filter(
      ([tool, args]) => typeof args === "object" && children.some((run) => run.tool === tool),
    );
    for (const [at, child] of children.entries())
      scriptsOf(child.path, (started[at]?.[1] as { town: string } | undefined)?.town ?? "fallback", scripts);
  }
  if (name === "root") listed.splice(0, Infinity, ...list.map(([tool, args]) => ({ tool, args })));
  // A path stops at its last model call, and the reply to that no longer matters.
  return scripts.set(
    name,
    replies.map((step) => (Array.isArray(step) ? reply.calls(...step) : step)),
  );
}

/** An edited call needs an approval of its own. */
function editsOn(path: PathStep[]): number {
  const below = path.flatMap(({ children = [] }) => children).reduce((sum, child) => sum + editsOn(child.path), 0);
  return below + path.filter(({ fact }) => fact?.type === "approval.decided" && fact.args).length;
}

async function play(played: Workflow, path: PathStep[] = []) {
  const scripts = scriptsOf(path, "root");
  const model = scriptedModel(({ prompt }) => {
    const asked = JSON.stringify(prompt.find(({ role }) => role === "user"));
    return scripts.get(/root[-\d]*|fallback/.exec(asked)?.[0] ?? "")?.shift() ?? "Done.";
  });
  let edits = editsOn(path);
  const reviewer = { id: "reviewer", roles: ["approver", "manager"] };
  const approver: Approver = () => (edits-- > 0 ? { decision: "revise", args: { edits }, reviewer } : "deny");
  const requests = new Set<string>();
  const clock = manualClock();
  const harness = createHarness({
    workflows: [played],
    model,
    clock,
    store: memoryStore(),
    approver,
    onEvent: ({ approvals = [] }) => approvals.forEach(({ id }) => requests.add(id)),
    breaker: { failures: 1_000 },
  });
  const { runId } = await harness.start(played, "root");
  while ((await harness.get(runId)).status === "running") await clock.advance({ seconds: 1 });
  const { usage } = await harness.get(runId);
  await harness.close();
  expect(usage.modelCalls).toBe(model.calls.length);
  return { modelCalls: usage.modelCalls, toolCalls: usage.toolCalls, approvals: requests.size };
}

test.each<[string, Workflow, Partial<Record<"modelCalls" | "toolCalls" | "approvals", number>>]>([
  ["examples/research", research, { modelCalls: 10, toolCalls: 5, approvals: 1 }],
  // The parent always keeps a share for itself.
  ["a child that asks for approvals", leadOf(buyer, {}), { approvals: 9 }],
  // After the parent's own model call there is one for a child, and none for a second child.
  [
    "a parent with two model calls",
    leadOf(buyer, { modelCalls: 2 }, { modelCalls: 1, approvals: 3 }),
    { approvals: 3 },
  ],
  ["three levels", nested, { approvals: 5 }],
  // Each child makes five: the first attempt, two replays, a regeneration and a repair.
  ["more children than are interleaved", fanOut({ toolCalls: 6, modelCalls: 100 }), { modelCalls: 30, toolCalls: 6 }],
  ["children that share what is left", fanOut({}, { modelCalls: 3 }), { modelCalls: 20 }],
  ["a fallback that is a child", withFallback, { modelCalls: 10, toolCalls: 0 }],
])("a real tree reaches the worst case of %s", async (_, checked, counts) => {
  const { ok, worstCase, worstPaths, upperBounds } = await checkWorkflow(checked, { timeoutMs: Infinity });
  expect({ ok, worstCase, upperBounds }).toMatchObject({ ok: true, worstCase: counts, upperBounds: [] });
  for (const line of Object.keys(counts) as (keyof typeof counts)[])
    expect(await play(checked, worstPaths[line]), line).toMatchObject({ [line]: counts[line] });
});

const quick = { callsPerReply: 1, timeoutMs: Infinity };

test("a descendant is checked too, and a violation names it", async () => {
  const report = await checkWorkflow(nested, {
    ...quick,
    invariants: { nothing_is_bought: ({ calls }) => calls.every(({ tool }) => tool !== "buy") },
  });
  expect(report).toMatchObject({ ok: false, descendants: ["middle", "buyer"] });
  expect(report.violations).toMatchObject([{ workflow: "buyer", invariant: "nothing_is_bought" }]);
});

test("a child is checked under shares that are smaller than its own budget", async () => {
  const child = await exploreTree(fanOut({}), { ...quick, invariants: {}, maxStates: Infinity }).then(([, it]) => it!);
  const lacksCalls = ({ conditions }: Edge) => conditions.some(({ line, most }) => line === "modelCalls" && most === 0);
  const find = (avoids?: (edge: Edge) => boolean) => findPath(child.graph, { ends: lacksCalls, avoids }, () => false);
  // With all of its 20 model calls, it never runs out of them.
  expect(find(({ narrows }) => narrows !== undefined)).toBe("none");
  expect(describePath(narrate(child.graph, find() as Edge[]))).toMatch(
    /^1. received: its share has \d+ fewer modelCalls/,
  );
});

test("maxStates is for the whole tree", async () => {
  const { states } = await checkWorkflow(fanOut({}), quick);
  expect((await checkWorkflow(fanOut({}), { ...quick, maxStates: states - 1 })).incomplete).toContain("states");
});
