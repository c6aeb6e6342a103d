import { asTool, tool, type Workflow, workflow } from "pawl";
import { z } from "zod";
import { DAY_MS } from "../../run/budget.ts";
import { DISPOSITIONS } from "../../run/checks.ts";
import type { CheckBuilder } from "../../workflow/checks.ts";
import { down } from "./cue.ts";
import type { Prompter } from "./prompter.ts";
import type { Setting } from "./settings.ts";

const cap = { per: (_: unknown, { runId }: { runId: string }) => runId, max: 100, windowMs: 1_000 };
const output = z.object({ verdict: z.string() });

const input = z.object({ turn: z.number(), at: z.number() });

/** A child that calls no model and no tool, and is held back before its one stage. */
function errandFor(prompter: () => Prompter) {
  return workflow({
    id: "errand",
    input,
    requires: {
      async released({ turn, at }) {
        const fate = await prompter().child(`${turn}.${at}`).fate;
        if (fate === "fails") throw down;
        return fate === "is accepted" || "May I?";
      },
    },
    tools: { unused: tool({ input, risk: "read", run() {} }) },
    stages: (stages) => stages.calls("nothing", () => []),
    clarification: { expiresInMs: 30 * DAY_MS },
    budget: { checkRetries: 0 },
  });
}

/** A real workflow, whose every function asks the prompter what the path wants of it. */
export function workflowFor(setting: Setting, version: number, prompter: () => Prompter): Workflow<string> {
  const { routes, router, safeRoute, role, quorum, owner } = setting;
  const approval = role === undefined ? {} : { role, quorum };
  const run = () => prompter().ask("tool");
  const handOn = (_: unknown, { callId, token }: { callId: string; token: string }) => {
    prompter().tokens.set(callId, token);
    return run();
  };
  const evidence = () => prompter().askIfCued("evidence") ?? "None.";
  const dispositions = DISPOSITIONS.filter((onFail) => onFail !== "reroute" || routes);
  const route = (name: string) => ({
    when: () => prompter().eligible.includes(name),
    owner: name === "people" ? name : undefined,
  });
  const isReachable = (): boolean => {
    if (!prompter().isCheckAway) return prompter().askIfCued("check") ?? true;
    prompter().isCheckAway = false;
    throw down;
  };
  const task = {
    output,
    prompt: (_: unknown, scope: { route?: string }) => `Serve it as ${scope.route}.`,
    routes: routes && Object.fromEntries(routes.map((name) => [name, route(name)])),
    router,
    safeRoute,
    checks: (check: CheckBuilder<z.infer<typeof output>>) => [
      ...dispositions.map((onFail) => {
        const passes = ({ verdict }: { verdict: string }) =>
          verdict !== onFail && !(onFail === "reject" && prompter().isBlocked);
        return check.constraint(`needs_${onFail}`, passes, { onFail, owner: "legal" });
      }),
      check.constraint("reachable", isReachable, { onFail: "reject" }),
      ...(setting.judge ? [check.judge("judged", { criteria: "It is kind." })] : []),
    ],
  };
  const errand = errandFor(prompter);
  const label = { label: "canned", lost: [], notice: "A stock answer." };
  return workflow({
    id: "walk",
    version,
    migrations: version > 1 ? { 1: (text: string) => (version === 3 ? `${text}, changed` : text) } : undefined,
    input: z.string(),
    admission: { not_entitled: () => prompter().ask("admission") },
    requires: {
      async order_missing() {
        const eligible = await prompter().ask<string | string[]>("requires");
        if (typeof eligible === "string") return eligible;
        prompter().eligible = eligible;
        return true;
      },
    },
    inputGuards: { blocked: () => prompter().askIfCued("inputGuard") ?? true },
    context: () => prompter().ask<{ id: string; data: undefined }>("context"),
    ...(setting.plan
      ? {
          stages: (stages) =>
            stages.model("plan", task).calls("carry_out", () => [{ tool: "write", args: { turn: 0, at: 0 } }]),
        }
      : task),
    tools: {
      read: tool({ input, risk: "read", run }),
      write: tool({ input, risk: "write", approval: { ...approval, evidence }, run }),
      render: tool({ input, risk: "read", deferred: true, run: handOn }),
      publish: tool({ input, risk: "write", deferred: true, run: handOn }),
      child: asTool(errand),
      idempotent: tool({ input, risk: "write", idempotent: true, approval, run }),
      transactional: tool({ input, risk: "write", transactional: true, approval, run: () => "done" }),
      named: tool({ input, risk: "write", once: ({ turn }, { runId }) => `${runId} ${turn}`, approval, run }),
      capped: tool({ input, risk: "write", approval: { auto: { when: () => true, cap } }, run }),
    },
    guardrails: { before: { slow: () => prompter().askIfCued("guardrail") ?? prompter().lingerInScreening() } },
    approval,
    fallback:
      setting.fallback === "child"
        ? { ...label, workflow: errand, input: () => ({ turn: 0, at: 0 }) }
        : setting.fallback && { ...label, run: () => prompter().ask("fallback") },
    waiver: setting.waiver,
    transfer: owner === undefined ? undefined : { owner },
    rerouteOn: setting.mishaps.includes("busy") ? ["rate_limited"] : undefined,
    budget: { checkRetries: 0, ...setting.budget },
  });
}
