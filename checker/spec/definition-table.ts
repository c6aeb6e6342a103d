import { listGuards, markOf } from "../../base/named-guards.ts";
import { isBinding } from "../../run/checks.ts";
import { CHART_VERSION } from "../../run/control-event.ts";
import { FORMAT } from "../../run/record.ts";
import { TERMINAL_STATES } from "../../run/states.ts";
import type { RegisteredTool } from "../../tools/registry.ts";
import type { Definition } from "../../workflow/definition.ts";
import { code, duration, plain, table } from "./markdown.ts";

// The head of a specification: the fourteen fields that define a control loop. Some name documents
// and people that no workflow knows of. Those are marked, so that a reviewer sees what is left to do.

const open = (what: string): string => `**Open:** ${what}.`;

function policyInputs({ options, stages, fallback }: Definition): string {
  const { admission, requires, inputGuards, guardrails } = options;
  const guards = [admission, requires, inputGuards, guardrails?.before].flatMap((named) => listGuards<unknown>(named));
  const policies = [...stages, ...(fallback ? [fallback] : [])].flatMap(({ checks }) => checks.filter(isBinding));
  const marks = new Set([...guards, ...policies].map(markOf));
  const rules = marks.size > 0 ? `Rules: ${code(...marks)}.` : "It declares no guard and no policy.";
  return `The caller's tenant, actor and roles, and a reviewer's. ${rules}`;
}

function prompts({ stages, version }: Definition): string {
  const served = stages.flatMap(({ name: stage, routes, list }) =>
    routes.filter(({ owner }) => !list && owner === undefined).map(({ name }) => `${stage}/${name}`),
  );
  if (served.length === 0) return "None: no stage asks a model.";
  const known = `The prompts of ${code(...served)}, in version ${version}. Each attempt records its \`promptHash\`.`;
  return `${known} ${open("the specification that they come from")}`;
}

function contextPlan({ options }: Definition): string {
  if (!options.context) return "None: the workflow loads no context.";
  const known = "A package is `{ id, data, provenance, complete, missing }`. Its id and provenance are recorded.";
  return `${known} ${open("the plan that `context` follows, and the schema of `data`")}`;
}

function toolInterface({ options }: Definition, tools: RegisteredTool[]): string {
  if (tools.length === 0 && !options.dynamicTools) return "None: the workflow has no tools.";
  const named = [code(...tools.map(({ name }) => name)), options.dynamicTools && "tools that are found at run time"];
  const ready =
    "A call is ready once its arguments and guardrails have passed and, unless it only reads, it is approved.";
  return `See Tools: ${named.filter(Boolean).join(", and ")}. ${ready} ${open("the identity of the matrix")}`;
}

function outerBudgets({ budget }: Definition): string {
  const { modelCalls, toolCalls, tokens, cost, activeMs, lifetimeMs } = budget;
  const amounts = `${modelCalls} model calls, ${toolCalls} tool calls, ${tokens.toLocaleString("en-US")} tokens`;
  const times = `${duration(activeMs)} of work within ${duration(lifetimeMs)}`;
  const credits = cost === undefined ? "no limit on cost" : `${cost.toLocaleString("en-US")} credits`;
  return `${amounts}, ${credits}, and ${times}. See Budget for each kind of attempt.`;
}

export function definitionTable(definition: Definition, tools: RegisteredTool[]): string {
  const { id, version, policy, options } = definition;
  const identity = `${code(id)}, version ${version}, policy ${code(policy.id)}`;
  const harness = `chart ${code(CHART_VERSION)}, stored format ${FORMAT}`;
  const migrated = Object.keys(options.migrations ?? {});
  const compatibility =
    migrated.length > 0
      ? `It takes over runs of version ${migrated.join(", ")}.`
      : "It takes over no other version's runs.";
  const owner = policy.transfer?.owner;
  const transfers = owner ? ` Cases that it can't finish go to ${plain(owner)}.` : "";
  return table(
    ["Field", "Value"],
    [
      ["Harness Control-Loop Diagram identity and version", `${identity}, on ${harness}`],
      [
        "Workflow purpose",
        options.description ? plain(options.description) : open("give the workflow a `description`"),
      ],
      ["Trigger and request identity", "`run` or `start`; tenant, actor, workflow and key"],
      ["Harness owner", open("who answers for this workflow") + transfers],
      [
        "Source AI System Stack Reference Model identity, version, and harness-layer boundary",
        `The harness decides routing, validation, recovery, approval and the end of a run. ${open("the reference model and its version")}`,
      ],
      ["Source Production Prompt Specification identity and version", prompts(definition)],
      ["Source Context Assembly Plan identity, version, and context-package schema", contextPlan(definition)],
      [
        "Authoritative state source and concurrency rule",
        "The run's record in the store. One commit wins from each version, and carries its events.",
      ],
      ["Applicable authority and policy inputs", policyInputs(definition)],
      ["Downstream Tool Permission Matrix identity and action-ready interface", toolInterface(definition, tools)],
      [
        "Evaluation Plan handoff: transition invariants, failure paths, and scenario IDs",
        `See Harness-local checks for the invariants, and Transition contract for the failure paths. ${open("the scenario IDs")}`,
      ],
      [
        "AI Release Manifest handoff: harness asset identity and compatibility classification",
        `${identity}. ${compatibility} ${open("the compatibility classification")}`,
      ],
      ["Outer budgets for attempts, elapsed time, invocations, and resources", outerBudgets(definition)],
      ["Terminal outcome vocabulary", code(...TERMINAL_STATES)],
    ],
  );
}
