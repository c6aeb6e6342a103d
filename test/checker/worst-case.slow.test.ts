import { createHarness, memoryStore, ToolFailure, type Workflow, workflow } from "pawl";
import { checkWorkflow, type PathStep } from "pawl/check";
import { manualClock, reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { withTransactions } from "../support/transactions.ts";
import { toolOf, transactionalOf } from "./workflows.ts";

const MALFORMED: Record<string, ScriptStep> = { unexpected_calls: reply.call("imagined"), empty_reply: "" };

/** What the model, the tools and the approver have to do for a real run to follow a path. */
function scriptOf(path: PathStep[]) {
  const replies: (ScriptStep | string[])[] = [];
  const outcomes: string[] = [];
  const screened = new Set<string>();
  let turn: string[] = [];
  const listed = turn;
  for (const { fact, more, from, what } of path) {
    if (more) {
      turn.unshift(...Array.from({ length: more.calls }, () => more.tool));
      outcomes.push(...Array.from({ length: more.calls }, () => "succeeded"));
    } else if (fact?.type === "model.replied") replies.push(reply.json({ pass: true, reason: "", route: "(unclear)" }));
    else if (fact?.type === "model.failed")
      replies.push(fact.code === "reply_cut_off" ? reply.cutOff() : reply.httpError(503));
    else if (fact?.type === "candidate.checked" && fact.checks[0]?.status === "failed")
      replies.splice(-1, 1, MALFORMED[fact.checks[0].code] ?? `Broken ${replies.length}`);
    else if (fact?.type === "calls.proposed" && from === "validating") replies.splice(-1, 1, (turn = []));
    else if (fact?.type === "calls.screened") {
      for (const { callId, tool, denial } of fact.verdicts)
        if (screened.size < screened.add(callId).size) turn.push(denial ? "imagined" : tool);
    } else if (fact?.type === "calls.settled" && !what.startsWith("the store says"))
      outcomes.push(...fact.outcomes.map(({ status }) => status));
    else if (fact?.type === "worker.lost" || (fact?.type === "approval.decided" && fact.decision !== "approve"))
      throw new Error(`This test can't stage "${what}".`);
  }
  return { replies, outcomes, listed };
}

/** What the workflow's own functions read while a path is played. */
const stage = { outcomes: [] as string[], listed: [] as string[], toolRuns: 0 };
let serial = 0;

function run(): number {
  stage.toolRuns++;
  const outcome = stage.outcomes.shift();
  if (outcome === "failed") throw new ToolFailure(`Refusal ${++serial}`);
  if (outcome === "unknown") throw new Error("The connection dropped.");
  return ++serial;
}

/** A transaction's outcome is unknown only if its tool runs out of time. */
function transact(): number | Promise<never> {
  if (stage.outcomes[0] !== "unknown") return run();
  stage.toolRuns++;
  stage.outcomes.shift();
  return new Promise(() => {});
}

async function play(played: Workflow<string>, path: PathStep[] = []) {
  const { replies, outcomes, listed } = scriptOf(path);
  Object.assign(stage, { outcomes, listed, toolRuns: 0 });
  const model = scriptedModel((_, index) => {
    const step = replies[index] ?? "Done.";
    return Array.isArray(step) ? reply.calls(...step.map((tool): [string, unknown] => [tool, { n: ++serial }])) : step;
  });
  const clock = manualClock();
  const store = withTransactions(memoryStore());
  const harness = createHarness({ workflows: [played], model, clock, store, approver: () => "approve" });
  const { runId } = await harness.start(played, "Go.");
  for (let view = await harness.get(runId); view.status === "running" || view.status === "waiting"; ) {
    if (view.status === "waiting" && view.on !== "clarification") break;
    if (view.status === "waiting") await harness.answer(runId, `Answer ${++serial}`);
    await clock.advance({ seconds: 1 });
    view = await harness.get(runId);
  }
  const { usage } = await harness.get(runId);
  await harness.close();
  expect(usage).toMatchObject({ modelCalls: model.calls.length, toolCalls: stage.toolRuns });
  return usage;
}

const common = { input: z.string(), prompt: (text: string) => text, compaction: false } as const;
const write = toolOf({ risk: "write", run });
const idempotent = toolOf({ risk: "write", idempotent: true, run });
const automatic = toolOf({ risk: "write", approval: { auto: { when: () => true } }, run });

const CASES = [
  // The first attempt, two replays, a regeneration, and one repair of a reply with tool calls.
  { modelCalls: 5, toolCalls: 0, workflow: workflow({ id: "no-tools", ...common }) },
  // With a schema, both repairs can be used.
  { modelCalls: 6, toolCalls: 0, workflow: workflow({ id: "schema", ...common, output: z.object({ n: z.number() }) }) },
  { modelCalls: 20, toolCalls: 40, workflow: workflow({ id: "reads", ...common, tools: { look: toolOf({ run }) } }) },
  // More calls in one reply than the checker interleaves.
  {
    modelCalls: 2,
    toolCalls: 40,
    workflow: workflow({ id: "wide-replies", ...common, tools: { look: toolOf({ run }) }, budget: { modelCalls: 2 } }),
  },
  // One for each approval.
  { modelCalls: 20, toolCalls: 10, workflow: workflow({ id: "writes", ...common, tools: { write } }) },
  // One for each approval, and one for each replay.
  { modelCalls: 20, toolCalls: 12, workflow: workflow({ id: "idempotent-writes", ...common, tools: { idempotent } }) },
  // The same: asking the store what became of a transaction is no tool call.
  {
    modelCalls: 3,
    toolCalls: 4,
    workflow: workflow({
      id: "transactions",
      ...common,
      tools: { credit: transactionalOf({ timeoutMs: 500, run: transact }) },
      budget: { modelCalls: 3, approvals: 2, steers: 0, takeovers: 0 },
    }),
  },
  // What a rule approves spends no approvals.
  {
    modelCalls: 2,
    toolCalls: 40,
    workflow: workflow({
      id: "automatic-writes",
      ...common,
      tools: { automatic },
      budget: { modelCalls: 2, approvals: 0 },
    }),
  },
  // The router is asked once, again after each of two answers, and for two replays and a regeneration.
  {
    modelCalls: 6,
    toolCalls: 0,
    workflow: workflow({
      id: "switchboard",
      input: z.string(),
      routes: { sales: { owner: "sales" }, support: { owner: "support" } },
      router: true,
    }),
  },
  // The judge is asked once, and for two replays and a regeneration.
  {
    modelCalls: 4,
    toolCalls: 3,
    workflow: workflow({
      id: "judged-calls",
      input: z.string(),
      tools: { write },
      stages: (stages) =>
        stages.calls("act", () => stage.listed.map((tool) => ({ tool, args: { n: ++serial } })), {
          checks: (check) => [check.judge("complete", { criteria: "Nothing is left to do." })],
        }),
      budget: { approvals: 3 },
    }),
  },
];

test.each(CASES)(
  "a real run of $workflow.id on the worst paths makes $modelCalls model calls and $toolCalls tool calls",
  async ({ workflow: checked, modelCalls, toolCalls }) => {
    const { worstCase, worstPaths } = await checkWorkflow(checked, { timeoutMs: Infinity });
    expect(worstCase).toMatchObject({ modelCalls, toolCalls });
    expect(await play(checked, worstPaths.modelCalls)).toMatchObject({ modelCalls });
    expect(await play(checked, worstPaths.toolCalls)).toMatchObject({ toolCalls });
  },
  300_000,
);

test("a real run that is steered in each model call reaches the worst case with `steers`", async () => {
  const steered = workflow({ id: "steered", ...common, budget: { replays: 0, regenerations: 0, repairs: 0 } });
  const { worstCase } = await checkWorkflow(steered, { steers: true, timeoutMs: Infinity });
  expect(worstCase).toMatchObject({ modelCalls: 11, steers: 10 });

  const model = scriptedModel(async () => {
    await harness.steer((await started).runId, `Message ${++serial}`);
    return "Done.";
  });
  const harness = createHarness({ workflows: [steered], model, clock: manualClock(), store: memoryStore() });
  const started = harness.start(steered, "Go.");
  expect(await harness.wait((await started).runId)).toMatchObject({ status: "accepted", usage: { modelCalls: 11 } });
  await harness.close();
}, 300_000);

test("after a compaction, a real run with only a write reaches the worst case through pawl_recall", async () => {
  const long = toolOf({ risk: "write", run: () => "word ".repeat(2_000) });
  const budget = { approvals: 2, toolCalls: 7 };
  const recalling = workflow({ id: "recalling", ...common, tools: { long }, compaction: { atTokens: 1_000 }, budget });
  const { worstCase, toolCallsWithoutRecall } = await checkWorkflow(recalling, { timeoutMs: Infinity });
  expect([worstCase.toolCalls, toolCallsWithoutRecall]).toEqual([7, 2]);

  const recalls = Array.from({ length: 5 }, (_, at): [string, unknown] => ["pawl_recall", { id: `c${at}` }]);
  const turns = [reply.call("long", { n: 1 }), reply.call("long", { n: 2 }), reply.calls(...recalls)];
  const model = scriptedModel(({ tools }) => (tools.length > 0 ? turns.shift() : undefined) ?? "Done.");
  const options = { model, clock: manualClock(), store: memoryStore(), approver: () => "approve" as const };
  const harness = createHarness({ workflows: [recalling], ...options });
  expect(await harness.run(recalling, "Go.")).toMatchObject({ usage: { toolCalls: 7 } });
  await harness.close();
}, 300_000);
