import { asTool, type Workflow, workflow } from "pawl";
import { checkWorkflow } from "pawl/check";
import { chatInput } from "pawl/http";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { actions } from "../../actions/index.ts";
import { guards } from "../../guards/index.ts";
import type { Fact } from "../../run/events.ts";
import type { Call, RunContext } from "../../run/record.ts";
import { quiet } from "./trees.ts";
import { deferredOf, plain, toolOf } from "./workflows.ts";

vi.setConfig({ testTimeout: 300_000 });

const common = { id: "subject", input: z.string(), prompt: (text: string) => text };
const quick = { callsPerReply: 1, timeoutMs: Infinity };

describe("a fault in the chart", () => {
  const intact = { guards: { ...guards }, actions: { ...actions } };
  afterEach(() => {
    Object.assign(guards, intact.guards);
    Object.assign(actions, intact.actions);
  });

  const uncompacted = { ...common, compaction: false } as const;
  const reviewed = workflow({ ...common, checks: (check) => [check.review()] });
  const reading = workflow({ ...common, tools: { look: toolOf() } });
  const writing = workflow({ ...uncompacted, tools: { act: toolOf({ risk: "write" }) } });
  const deferring = workflow({ ...uncompacted, tools: { render: deferredOf({ risk: "write" }) } });
  const parent = workflow({ ...uncompacted, tools: { ask: asTool(quiet) } });

  type Action = (context: RunContext, event: never) => Partial<RunContext>;
  /** An action whose result is then changed. */
  const spoiled = (name: keyof typeof actions, change: (update: RunContext, context: RunContext) => object) => ({
    [name]: (context: RunContext, event: never) => {
      const update = (intact.actions[name] as Action)(context, event);
      return { ...update, ...change({ ...context, ...update }, context) };
    },
  });
  const eachCall = ({ turn }: RunContext, change: (call: Call) => Partial<Call>) => ({
    turn: turn && { ...turn, calls: turn.calls.map((call) => ({ ...call, ...change(call) })) },
  });
  const overlent = (context: RunContext) => {
    const modelCalls = context.limits.modelCalls - (context.spent.modelCalls ?? 0) + 1;
    const shares = eachCall(context, ({ child }) => ({ child: { ...child!, share: { ...child!.share, modelCalls } } }));
    return { ...shares, lent: { ...context.lent, modelCalls } };
  };

  // biome-ignore format: one fault to a line.
  test.each<[string, string, Workflow, { guards?: object; actions?: object }]>([
    ["loop.messages_are_heard", "no model was sent", plain, { guards: { isSteered: () => false } }],
    ["loop.messages_are_heard", "asked without", plain, { guards: { missesSteer: () => false } }],
    ["loop.messages_are_heard", "A reviewer is asked", reviewed, { guards: { isAboutCalls: () => true } }],
    ["loop.messages_can_be_answered", "no model call can follow", plain, { guards: { maySteer: () => true } }],
    ["loop.messages_can_be_answered", "turned away", plain, { guards: { maySteer: () => false } }],
    ["loop.withdrawn_calls_never_run", "can still start", writing, { actions: spoiled("recordSteer", (_, { turn }) => ({ turn })) }],
    ["G4.work_spends_its_line", "steers", plain, { actions: spoiled("recordSteer", (_, { spent }) => ({ spent })) }],
    ["G4.compactions_are_paid_for", "spends nothing", reading, { actions: spoiled("compact", (_, { spent }) => ({ spent })) }],
    ["G4.compactions_are_paid_for", "without the summary", reading, { guards: { needsSummary: () => false } }],
    ["G4.compactions_are_paid_for", "passes for an answer", reading, { actions: spoiled("recordSummary", () => ({ reply: "summary" })) }],
    ["G4.compactions_are_paid_for", "for the run's own", reading, { guards: { isSummarising: (context: RunContext, { type }: Fact) => type === "model.replied" && intact.guards.isSummarising(context) } }],
    ["G3.children_end_first", "while a child of it lives", parent, { guards: { mustWaitToEnd: () => false } }],
    ["G4.trees_keep_to_the_budget", "More modelCalls are spent and lent", parent, { actions: spoiled("dispatchReads", overlent) }],
    ["G4.trees_keep_to_the_budget", "What is lent", parent, { actions: spoiled("completeCall", () => ({ lent: undefined })) }],
    ["G8.children_start_once", "a second time", parent, { actions: spoiled("dispatchReads", (context) => eachCall(context, ({ child }) => ({ child: { ...child!, number: 0 } }))) }],
    ["G8.calls_complete_once", "completed twice", deferring, { guards: { completesCall: () => true } }],
    ["G4.waits_expire", "not given up", deferring, { actions: { expireCompletions: (context: RunContext) => eachCall(context, () => ({ expiresAtMs: context.nowMs + 1 })) } }],
    ["G8.unknown_writes_are_reconciled", "recorded as failed", deferring, { actions: spoiled("expireCompletions", (context) => eachCall(context, () => ({ status: "failed" }))) }],
    ["G4.no_dead_end", "no work open", parent, { guards: { hasPendingCalls: () => false } }],
  ])("breaks %s: %s", async (invariant, words, subject, faults) => {
    Object.assign(guards, faults.guards);
    Object.assign(actions, faults.actions);
    const { violations } = await checkWorkflow(subject, { ...quick, maxStates: 2_000 });
    expect(violations.find((found) => found.invariant === invariant)?.message).toContain(words);
  });
});

describe("the worst case", () => {
  const worstOf = async (subject: Workflow, options = {}) => {
    const { worstCase, assumes } = await checkWorkflow(subject, { ...quick, ...options });
    return { modelCalls: worstCase.modelCalls, steers: worstCase.steers, compactions: worstCase.compactions, assumes };
  };

  test("says that it leaves out steering and threads", async () => {
    const assumes = "This assumes that nobody steers and the run is in no thread.";
    expect(await worstOf(plain)).toEqual({ modelCalls: 5, steers: 0, compactions: 0, assumes });
  });

  test("counts them when it is asked to", async () => {
    const whole = workflow({ ...common, compaction: false });
    expect(await worstOf(whole, { steers: true })).toEqual({ modelCalls: 15, steers: 10, compactions: 0 });
    const assumes = "This assumes that nobody steers.";
    expect(await worstOf(plain, { inThread: true })).toEqual({ modelCalls: 20, steers: 0, compactions: 100, assumes });
  });

  test("of a chat counts its thread", async () => {
    const chat = workflow({ id: "chat", input: chatInput, prompt: (messages) => messages, budget: { steers: 0 } });
    expect(await worstOf(chat)).toEqual({ modelCalls: 20, steers: 0, compactions: 100 });
  });

  test("of a workflow that asks questions says that it leaves out long answers", async () => {
    const { assumes } = await worstOf(workflow({ ...common, requires: { account: () => true } }));
    expect(assumes).toContain("no answer is long enough to be compacted");
  });
});

test("an invariant is held against steered runs, though the worst case leaves them out", async () => {
  const invariants = { asks_once: ({ edges }: { edges: string[] }) => !edges.includes("withdrawCandidate") };
  const { violations } = await checkWorkflow(plain, { ...quick, invariants });
  expect(violations[0]?.counterexample).toContain("the requester sends a message");
});
