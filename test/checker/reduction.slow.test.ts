import fc from "fast-check";
import { asTool, type Workflow, workflow } from "pawl";
import { checkWorkflow } from "pawl/check";
import { expect, test } from "vitest";
import { z } from "zod";
import type { Edge } from "../../checker/graph.ts";
import { breachesOf } from "../../checker/invariants/index.ts";
import { COUNTED, isCounted, LINES } from "../../checker/lines.ts";
import { findPath } from "../../checker/search.ts";
import { shapeOf } from "../../checker/shape.ts";
import { situationAfter, type Transition } from "../../checker/transition.ts";
import { searchExhaustively } from "./exhaustive.ts";
import { graphOf } from "./graph.ts";
import { CAP, deferredOf, fallback, toolOf, transactionalOf } from "./workflows.ts";

const NOTHING = Object.fromEntries(COUNTED.map((line) => [line, 0]));
const passes = (): boolean => true;
const common = { input: z.string(), prompt: (text: string) => text };

const drawn = fc.record({
  onFail: fc.constantFrom("repair", "replan", "clarify", "review", "degrade"),
  extra: fc.constantFrom("none", "judge", "routes", "router", "read", "write", "idempotent"),
  wayOut: fc.constantFrom("none", "fallback", "waiver", "transfer"),
  lines: fc.subarray(["repairs", "replays", "replans", "clarifications", "takeovers"], { minLength: 1, maxLength: 2 }),
});

const seeded = fc.sample(drawn, { seed: 11, numRuns: 8 }).map(({ onFail, extra, wayOut, lines }) => {
  const tools = { read: {}, write: { risk: "write" }, idempotent: { risk: "write", idempotent: true } } as const;
  const isRouted = extra === "routes" || extra === "router";
  const made = workflow({
    id: [onFail, extra, wayOut, ...lines].join("-"),
    ...common,
    checks: (check) => [
      check.constraint("rule", passes, { onFail }),
      ...(extra === "judge" ? [check.judge("judge", { criteria: "It is right." })] : []),
    ],
    ...(isRouted && { routes: { first: {}, second: { when: passes } }, rerouteOn: ["rule"] }),
    ...(extra === "router" && { router: true as const }),
    ...(extra in tools && { tools: { act: toolOf(tools[extra as keyof typeof tools]) } }),
    ...(wayOut === "fallback" && { fallback }),
    ...(wayOut === "waiver" && { waiver: true as const }),
    ...(wayOut === "transfer" && { transfer: { owner: "desk" } }),
    budget: {
      ...NOTHING,
      ...Object.fromEntries(lines.map((line) => [line, 1])),
      modelCalls: 2,
      toolCalls: 1,
      approvals: 1,
      reroutes: 1,
    },
  });
  return { workflow: made as Workflow, callsPerReply: 1 };
});

const twoCalls = workflow({
  id: "two-calls",
  ...common,
  tools: { look: toolOf(), act: toolOf({ risk: "write", idempotent: true }) },
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 2, approvals: 2, replays: 1 },
});

const transaction = workflow({
  id: "transaction",
  ...common,
  tools: { act: transactionalOf() },
  compaction: false,
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 2, approvals: 1, replays: 1, takeovers: 1 },
});

const plan = workflow({
  id: "plan",
  input: z.string(),
  tools: { act: toolOf({ risk: "write" }) },
  stages: (stages) =>
    stages.model("plan", { prompt: common.prompt, checks: (check) => [check.review()] }).calls("act", () => []),
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 2, approvals: 1 },
});

const rules = workflow({
  id: "rules",
  ...common,
  tools: { act: toolOf({ risk: "write", once: () => "it", approval: { auto: { when: passes, cap: CAP } } }) },
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 2, approvals: 1 },
});

const votes = workflow({
  id: "votes",
  input: z.string(),
  tools: { act: toolOf({ risk: "write", once: () => "it", approval: { quorum: () => 2 } }) },
  stages: (stages) =>
    stages.model("plan", { prompt: common.prompt, checks: (check) => [check.review()] }).calls("act", () => []),
  approval: { quorum: () => 2 },
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 1, approvals: 2 },
});

const steered = workflow({
  id: "steered",
  ...common,
  tools: { act: toolOf({ risk: "write", once: () => "it" }) },
  checks: (check) => [check.review()],
  compaction: false,
  budget: { ...NOTHING, modelCalls: 2, toolCalls: 1, approvals: 1, steers: 1 },
});

const compacted = workflow({
  id: "compacted",
  ...common,
  tools: { look: toolOf() },
  budget: { ...NOTHING, modelCalls: 3, compactions: 1 },
});

const deferred = workflow({
  id: "deferred",
  ...common,
  tools: { render: deferredOf(), publish: deferredOf({ risk: "write" }) },
  compaction: false,
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 2, approvals: 1 },
});

// It gets no share, since the graph leaves what a child spends to the search. tree.test.ts is about that.
const child = workflow({ id: "child", ...common, input: z.looseObject({}), prompt: () => "Help." });
const unfunded = { modelCalls: 0, toolCalls: 0, approvals: 0, tokens: 1 };

const parent = workflow({
  id: "parent",
  ...common,
  tools: { ask: asTool(child, { budget: unfunded }), act: toolOf({ risk: "write" }) },
  fallback: { ...fallback, run: undefined, workflow: child, input: () => ({}), budget: unfunded },
  compaction: false,
  budget: { ...NOTHING, modelCalls: 1, toolCalls: 2, approvals: 1 },
});

const CASES = [
  ...seeded,
  ...[twoCalls, plan, rules, deferred, parent].map((workflow) => ({ workflow, callsPerReply: 2 })),
  ...[votes, steered, compacted, transaction].map((workflow) => ({ workflow, callsPerReply: 1 })),
];

function standsFor({ conditions, spends }: Edge, transition: Transition): boolean {
  const { limits, spent } = transition.before.context;
  const isMet = conditions.every(({ line, least, most }) => {
    const left = (limits[line] ?? Infinity) - (spent[line] ?? 0);
    const units = isCounted(line) ? left : Number(left > 0);
    return least <= units && units <= most;
  });
  return isMet && LINES.every((line) => spends[line] === transition.spends[line]);
}

test.each(CASES)(
  "the reduced search agrees with plain exhaustive search on $workflow.id",
  async ({ workflow, callsPerReply }) => {
    const graph = await graphOf(workflow, callsPerReply);
    const { world, nodes } = graph;
    expect(graph.bound).toBeUndefined();
    const numbers = new Map(nodes.map(({ shape }, number) => [shape, number]));

    const reached = new Set<number | undefined>([0]);
    const faults = new Set<string>();
    const plain = searchExhaustively(world, (transition) => {
      const from = shapeOf(world, { record: transition.before, memory: transition.memory });
      const to = numbers.get(shapeOf(world, situationAfter(transition)));
      reached.add(to);
      if (!nodes[numbers.get(from) ?? -1]?.edges.some((edge) => edge.to === to && standsFor(edge, transition)))
        faults.add(`No edge from ${from} stands for "${transition.offer.says}".`);
      for (const { name, message } of breachesOf(transition)) faults.add(`${name}: ${message}`);
    });
    // Nothing that a real run does is missing from the graph.
    expect([...faults]).toEqual([]);
    expect(plain.states).toBeGreaterThan(nodes.length);

    // And what the graph adds, the search takes away again.
    const isFound = (number: number): boolean =>
      number === 0 || findPath(graph, { ends: ({ to }) => to === number, isAnyPath: true }, () => false) !== "none";
    expect(nodes.filter((_, number) => isFound(number) !== reached.has(number)).map(({ shape }) => shape)).toEqual([]);

    const report = await checkWorkflow(workflow, { callsPerReply, steers: true, inThread: false, timeoutMs: Infinity });
    expect(report).toMatchObject({ ok: true, worstCase: plain.worst });
  },
  300_000,
);
