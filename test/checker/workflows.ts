import { asTool, tool, workflow } from "pawl";
import { z } from "zod";

// Small workflows that between them use every feature that the chart decides by.

const input = z.string();
const prompt = (text: string): string => text;
const output = z.object({ ok: z.boolean() });
const passes = (): boolean => true;

export const toolOf = (policy: Partial<Parameters<typeof tool>[0]> = {}) =>
  tool({ input: z.looseObject({}), risk: "read", run: () => "done", ...policy });

export const fallback = {
  label: "basic",
  lost: ["detail"],
  notice: "Less than was asked.",
  run: () => ({ ok: false }),
};

export const plain = workflow({ id: "plain", input, prompt });

export const tools = workflow({
  id: "tools",
  input,
  prompt,
  tools: {
    lookup: toolOf(),
    search: toolOf(),
    refund: toolOf({ risk: "write", idempotent: true, approval: { role: "manager" } }),
    email: toolOf({ risk: "external" }),
  },
});

const confirmed = workflow({
  id: "confirmed",
  input,
  output,
  prompt,
  tools: { erase: toolOf({ risk: "write", approval: { by: "requester" } }) },
  inputGuards: { injection: passes },
  fallback,
  reconciliation: { expiresInMs: 5_000 },
});

const checked = workflow({
  id: "checked",
  input,
  output,
  prompt,
  routes: { only: { when: passes } },
  admission: { not_allowed: passes },
  requires: { needs_account: passes },
  inputGuards: { injection: passes },
  context: () => ({ id: "index", data: [] }),
  checks: (check) => [
    check.referential("unknown_source", passes, { onFail: "reprepare" }),
    check.constraint("bad_total", passes),
    check.constraint("bad_plan", passes, { onFail: "replan" }),
    check.constraint("unclear", passes, { onFail: "clarify" }),
    check.policy("blocked", passes),
    check.policy("off_topic", passes, { onFail: "repair" }),
    check.policy("large", passes, { onFail: "review" }),
    check.policy("legal", passes, { onFail: "transfer", owner: "counsel" }),
    check.judge("polite", { criteria: "It is polite." }),
  ],
  fallback: { ...fallback, on: ["no_progress", "bad_total", "provider_unavailable"] },
  waiver: { covers: ["bad_total", "polite", "off_topic"] },
  approval: { role: "controller" },
  clarification: { expiresInMs: 9_000 },
  budget: { cost: 100 },
});

const routed = workflow({
  id: "routed",
  input,
  prompt,
  routes: { quick: { when: passes }, thorough: { when: passes }, people: { owner: "desk", when: passes } },
  router: true,
  safeRoute: "people",
  rerouteOn: ["provider_unavailable"],
  checks: (check) => [check.constraint("too_hard", passes, { onFail: "reroute" })],
  transfer: { owner: "desk" },
});

const planned = workflow({
  id: "planned",
  input,
  tools: {
    lookup: toolOf(),
    apply: toolOf({ risk: "write" }),
    pay: toolOf({ risk: "write", idempotent: true, approval: { role: "finance" } }),
  },
  stages: (stages) =>
    stages.model("plan", { output, prompt, checks: (check) => [check.review()] }).calls("carry_out", () => []),
  waiver: true,
  transfer: { owner: "operations" },
});

export const CAP = { max: 100, windowMs: 60_000, amount: () => 1 };

const ruled = workflow({
  id: "ruled",
  input,
  prompt,
  tools: {
    refund: toolOf({
      risk: "write",
      once: () => "order",
      approval: { quorum: () => 2, auto: { when: passes, cap: CAP } },
    }),
  },
});

const corrected = workflow({
  id: "corrected",
  input,
  output,
  prompt,
  checks: (check) => [check.constraint("bad_total", passes), check.policy("blocked", passes), check.review()],
  fallback,
  waiver: true,
  approval: { role: () => "controller", quorum: () => 2 },
});

const rulesInPlans = workflow({
  id: "rules-in-plans",
  input,
  tools: {
    ship: toolOf({ risk: "write", idempotent: true, once: () => "parcel" }),
    credit: toolOf({ risk: "write", approval: { auto: { when: passes } } }),
    peek: toolOf({ approval: { role: () => "auditor", auto: { when: passes, cap: CAP } } }),
    wire: toolOf({ risk: "external", approval: { role: "finance", quorum: 3 } }),
  },
  stages: (stages) =>
    stages.model("plan", { output, prompt, checks: (check) => [check.review()] }).calls("carry_out", () => []),
  approval: { role: "finance", quorum: () => 1 },
});

export const deferredOf = (policy: object = {}) =>
  tool({ input: z.looseObject({}), risk: "read", deferred: true, run: () => {}, ...policy });

const deferred = workflow({
  id: "deferred",
  input,
  prompt,
  tools: { render: deferredOf(), publish: deferredOf({ risk: "write", idempotent: true }) },
  compaction: false,
});

export const transactionalOf = (policy: object = {}) =>
  tool({ input: z.looseObject({}), risk: "write", transactional: true, run: () => "done", ...policy });

const transactional = workflow({
  id: "transactional",
  input,
  prompt,
  tools: { credit: transactionalOf() },
  compaction: false,
  // So few that they can run out before a repeat.
  budget: { toolCalls: 3, steers: 0 },
});

const helper = workflow({ id: "helper", input: z.looseObject({}), prompt: () => "Help." });

const parent = workflow({
  id: "parent",
  input,
  prompt,
  tools: { ask: asTool(helper), act: toolOf({ risk: "write" }) },
  fallback: { ...fallback, run: undefined, workflow: helper, input: () => ({}) },
});

const pendingInPlans = workflow({
  id: "pending-in-plans",
  input,
  tools: {
    ask: asTool(helper, { budget: { modelCalls: 2 } }),
    sign: deferredOf({ risk: "write", run: undefined, once: () => "form" }),
  },
  stages: (stages) =>
    stages.model("plan", { output, prompt, checks: (check) => [check.review()] }).calls("carry_out", () => []),
  transfer: { owner: "operations" },
});

export const WORKFLOWS = [
  plain,
  tools,
  confirmed,
  checked,
  routed,
  planned,
  ruled,
  corrected,
  rulesInPlans,
  deferred,
  parent,
  pendingInPlans,
  transactional,
];

/** Its tools are there for their variety. How two calls interleave under rules is left to `ruled`. */
export const callsPerReplyFor = ({ id }: { id: string }): number => (id === rulesInPlans.id ? 1 : 2);
