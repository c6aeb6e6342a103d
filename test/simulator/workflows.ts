import { type RunInfo, tool, type Workflow, workflow } from "pawl";
import { z } from "zod";
import type { ToolRun } from "../../tools/tool.ts";
import type { CheckBuilder } from "../../workflow/checks.ts";
import { ruledTools } from "./rules.ts";

/** A candidate wears its quality on its sleeve, so an oracle needs no check to know what it deserves. */
export const answer = z.object({
  serial: z.number(),
  quality: z.enum([
    "good",
    "sloppy",
    "stale",
    "misrouted",
    "unclear",
    "large",
    "foreign",
    "forbidden",
    "throws",
    "hangs",
  ]),
  text: z.string(),
});
export type Answer = z.infer<typeof answer>;

/** What the workflows' own functions do is up to the seed. */
export interface Outside {
  /** Takes no time, some time or for ever, or throws. */
  work(input: string): Promise<void>;
  /** Passes, unless its database is away. */
  lookUp(): true;
  /** Takes a while, as a rule does that asks a database. */
  ponder(): Promise<void>;
  fallback(input: string): Promise<Answer>;
  /** The arguments of the calls that carry out this draft. */
  planned(serial: number): { serial: number; contact: string };
  read(args: unknown, run: ToolRun): Promise<unknown>;
  write(name: string, args: unknown, run: ToolRun): Promise<unknown>;
}

export const TOOL_MS = 1_500;

// All times are short, so that a seed has few idle steps.
export const common = {
  input: z.string(),
  clarification: { expiresInMs: 1_500 },
  reconciliation: { expiresInMs: 3_000 },
};
const prompt = (input: string, { route }: RunInfo & { route?: string }) => `${route}: ${input}`;

const counted = { repairs: 2, replays: 2, clarifications: 2, regenerations: 1, reprepares: 1, replans: 1, reroutes: 1 };
const patience = { throttles: 3, checkRetries: 1 };
const roomy = { ...counted, ...patience, modelCalls: 6, toolCalls: 6, approvals: 4, takeovers: 3, lifetimeMs: 9_000 };
const PLAIN_BUDGETS = {
  // Three calls that write all that they may, or two that are written off.
  extract: { ...roomy, cost: 10_000 },
  triage: roomy,
  support: roomy,
  hurried: {
    ...counted,
    ...patience,
    cost: 9_000,
    replays: 1,
    modelCalls: 3,
    toolCalls: 3,
    approvals: 2,
    takeovers: 1,
    lifetimeMs: 1_200,
  },
  plan: roomy,
  // One lost worker is too many, and a transaction in doubt is never repeated.
  fragile: { ...roomy, replays: 0, takeovers: 0 },
  ruled: roomy,
};
const lead = { ...roomy, modelCalls: 30, toolCalls: 24, approvals: 12, lifetimeMs: 7_000 };
export const TREE_BUDGETS = {
  lead,
  fewCalls: { ...lead, modelCalls: 8, toolCalls: 5, approvals: 2 },
  fewTokens: { ...lead, tokens: 9_000 },
  lowCost: { ...lead, cost: 45_000 },
  shortLife: { ...lead, takeovers: 0, lifetimeMs: 1_200 },
  middle: { ...lead, modelCalls: 16, toolCalls: 12, approvals: 6, takeovers: 1 },
  leaf: { ...lead, modelCalls: 8, toolCalls: 8, approvals: 4, compactions: 1 },
};
export const BUDGETS = { ...PLAIN_BUDGETS, ...TREE_BUDGETS };
export type WorkflowId = keyof typeof BUDGETS;
export type TreeWorkflowId = keyof typeof TREE_BUDGETS;

function isAllowed({ quality }: Answer): boolean | Promise<never> {
  if (quality === "throws") throw new Error("The policy service is down.");
  return quality === "hangs" ? new Promise(() => {}) : quality !== "forbidden";
}

export const checks = <S extends Parameters<Parameters<CheckBuilder<Answer>["policy"]>[1]>[1]>(
  check: CheckBuilder<Answer, S>,
) => [
  check.constraint("sloppy", ({ quality, text }) => quality !== "sloppy" || `Tidy up: ${text}`),
  check.policy("forbidden", isAllowed),
  check.policy("large", ({ quality }) => quality !== "large", { onFail: "review" }),
  check.policy("foreign", ({ quality }) => quality !== "foreign", { onFail: "transfer", owner: "legal" }),
];

export const order = z.object({ serial: z.number(), contact: z.string() });
export const APPROVAL = { role: "manager", expiresInMs: 2_000 };

export function plainTools(outside: () => Pick<Outside, "read" | "write">, transactional: string[] = []) {
  const write = (name: string, idempotent: boolean, role?: string) =>
    tool({
      input: order,
      risk: "write",
      idempotent,
      ...(transactional.includes(name) && { transactional: true }),
      timeoutMs: TOOL_MS,
      approval: { ...(role && { role }), expiresInMs: 2_000 },
      run: (args, run) => outside().write(name, args, run),
    });
  return {
    lookup: tool({ input: order, risk: "read", timeoutMs: TOOL_MS, run: (args, run) => outside().read(args, run) }),
    charge: write("charge", true),
    ship: write("ship", false),
    refund: write("refund", false, "manager"),
  };
}

/** Defined once for all seeds, because that costs more than a seed does. */
export function defineWorkflows(
  outside: () => Outside,
  transactional: string[] = [],
): Record<keyof typeof PLAIN_BUDGETS, Workflow<string>> {
  const tools = plainTools(outside, transactional);
  const fallback = {
    label: "canned",
    lost: ["detail"],
    notice: "This is a stock answer.",
    run: (scope: { input: string }) => outside().fallback(scope.input),
  };
  const approval = APPROVAL;

  return {
    extract: workflow({
      ...common,
      id: "extract",
      output: answer,
      context: (text) =>
        outside()
          .work(text)
          .then(() => ({ id: "index", data: text })),
      prompt: (text, { answers }) => `${text} ${answers.length}`,
      checks: (check) => [
        ...checks(check),
        check.referential("stale", ({ quality }) => quality !== "stale", { onFail: "reprepare" }),
        check.completion("unclear", ({ quality }) => quality !== "unclear" || "Which one?", { onFail: "clarify" }),
      ],
      fallback,
      waiver: true,
      approval,
      settings: { maxOutputTokens: 1_000 },
      budget: BUDGETS.extract,
    }),
    triage: workflow({
      ...common,
      id: "triage",
      output: answer,
      prompt: (text, scope) =>
        outside()
          .work(text)
          .then(() => prompt(text, scope)),
      routes: { billing: {}, bugs: {}, people: { owner: "front-desk" } },
      router: true,
      checks: (check) => [
        ...checks(check),
        check.constraint("misrouted", ({ quality }) => quality !== "misrouted", { onFail: "reroute" }),
        check.judge("unkind", { criteria: "It is kind." }),
      ],
      waiver: true,
      transfer: { owner: "support-desk" },
      approval,
      budget: BUDGETS.triage,
    }),
    support: workflow({
      ...common,
      id: "support",
      output: answer,
      prompt,
      checks,
      tools,
      guardrails: { before: { reachable: () => outside().lookUp() } },
      fallback,
      approval,
      budget: BUDGETS.support,
    }),
    ruled: workflow({
      ...common,
      id: "ruled",
      output: answer,
      prompt,
      checks,
      tools: { ...tools, ...ruledTools(outside, TOOL_MS, transactional) },
      approval,
      budget: BUDGETS.ruled,
    }),
    hurried: workflow({
      ...common,
      id: "hurried",
      output: answer,
      prompt,
      checks,
      tools,
      approval,
      budget: BUDGETS.hurried,
    }),
    fragile: workflow({
      ...common,
      id: "fragile",
      output: answer,
      prompt,
      checks,
      tools,
      approval,
      budget: BUDGETS.fragile,
    }),
    plan: workflow({
      ...common,
      id: "plan",
      tools,
      approval,
      stages: (stages) =>
        stages
          .model("draft", { output: answer, prompt, checks })
          .calls("carry_out", ({ serial }) =>
            ["charge", "lookup", "refund"].map((name) => ({ tool: name, args: outside().planned(serial) })),
          )
          .model("report", { output: answer, prompt, checks }),
      budget: BUDGETS.plan,
    }),
  };
}
