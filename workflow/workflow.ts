import { budgetMistake, DEFAULT_BUDGET, durationMistake } from "../contract/budget.ts";
import { identityOf } from "../contract/digest.ts";
import { PawlError } from "../contract/errors.ts";
import { guardsMistake, listGuards, markOf } from "../contract/guard.ts";
import { functionMistake, tableMistake, unknownKey } from "../contract/options.ts";
import { describeReason } from "../contract/reasons.ts";
import type { Policy } from "../contract/record.ts";
import { isSchema } from "../contract/schema.ts";
import { guardrailsMistake } from "../tools/guardrails.ts";
import { NO_RISK, policyMistake, risksMistake, sourceMistake } from "../tools/mistakes.ts";
import { declaredPolicy, type RegisteredTool, registerAll } from "../tools/registry.ts";
import type { Definition, Stage, Workflow } from "./definition.ts";
import { codeMistake, insist } from "./mistakes.ts";
import type { LooseOptions, WorkflowOptions } from "./options.ts";
import { fallbackAcceptance, stagesOf, TASK_KEYS } from "./stages.ts";

// biome-ignore format: a list of names.
const WORKFLOW_KEYS = [
  "id", "description", "version", "migrations", "input", "admission", "requires", "inputGuards", "context", "stages", ...TASK_KEYS,
  "tools", "dynamicTools", "risks", "guardrails", "rerouteOn", "fallback", "waiver", "transfer", "clarification",
  "reconciliation", "budget", "stream",
];
const FALLBACK_KEYS = [
  "label",
  "preserves",
  "lost",
  "notice",
  "on",
  "afterWrites",
  "output",
  "checks",
  "notApplicable",
  "run",
];
const NESTED_KEYS = {
  waiver: ["covers", "notice"],
  transfer: ["owner", "decision", "dueInMs"],
  clarification: ["expiresInMs"],
  reconciliation: ["expiresInMs"],
};
const WAIVER_NOTICE = "A reviewer let this through although it failed some checks.";

function checkBasics(options: LooseOptions): void {
  const { id, version = 1, input, budget = {}, transfer } = options;
  insist(codeMistake(id) ?? unknownKey("A workflow", options, WORKFLOW_KEYS) ?? budgetMistake(budget));
  if (!Number.isSafeInteger(version) || version < 1) insist(`Its version is ${version}. Give a whole number, from 1.`);
  if (!isSchema(input)) insist("It needs an `input` schema, such as z.string().");
  if (transfer && !transfer.owner) insist('`transfer` needs an owner, such as { owner: "support-desk" }.');
  insist(durationMistake("transfer.dueInMs", transfer?.dueInMs));
  insist(durationMistake("clarification.expiresInMs", options.clarification?.expiresInMs));
  insist(durationMistake("reconciliation.expiresInMs", options.reconciliation?.expiresInMs));
  for (const [name, keys] of Object.entries(NESTED_KEYS))
    insist(unknownKey(`\`${name}\``, options[name as keyof LooseOptions], keys));
  insist(functionMistake(options, ["context", "stages", "dynamicTools"]) ?? guardrailsMistake(options.guardrails));
  for (const kind of ["admission", "requires", "inputGuards"] as const)
    insist(
      guardsMistake(kind, options[kind]) ??
        Object.keys(options[kind] ?? {})
          .map(codeMistake)
          .find(Boolean),
    );
  for (const name of ["tools", "risks", "migrations"] as const)
    insist(tableMistake(`\`${name}\``, options[name], "{ name: … }"));
}

function checkTools({ tools = {}, risks = {}, dynamicTools }: LooseOptions, stages: Stage[]): void {
  insist(risksMistake(risks));
  for (const [name, source] of Object.entries(tools)) {
    const mistake = sourceMistake(source) ?? policyMistake(declaredPolicy(name, source, risks));
    const hint = mistake === NO_RISK ? ` For a tool defined elsewhere, add risks: { ${name}: … }.` : "";
    insist(mistake && `The tool "${name}" is not valid. ${mistake}${hint}`);
  }
  if (dynamicTools) return;
  const chosen = stages.flatMap(({ toolChoice }) => (typeof toolChoice === "object" ? [toolChoice.tool] : []));
  const named = [...Object.keys(risks), ...chosen, ...stages.flatMap((stage) => stage.tools ?? [])];
  const stray = named.find((name) => !Object.hasOwn(tools, name));
  insist(stray && `"${stray}" is not one of its tools. Add it to \`tools\`, or fix its spelling.`);
}

/** Every disposition has somewhere to go, and every code that is named can occur. */
function checkWaysOut(options: LooseOptions, stages: Stage[], fallback: Definition["fallback"]): void {
  const checks = [...stages.flatMap((stage) => stage.checks), ...(fallback?.checks ?? [])];
  for (const { code, onFail, owner } of checks) {
    if (onFail === "transfer" && !owner && !options.transfer)
      insist(`Check "${code}" transfers, but to nobody. Give it an \`owner\`, or add transfer: { owner }.`);
    if (onFail === "reprepare" && !options.context)
      insist(`Check "${code}" re-prepares, but there is no \`context\` to rebuild. Add one, or use "repair".`);
  }
  const reviewed = [...stages, fallback].filter((rules) => rules?.checks.some(({ onFail }) => onFail === "review"));
  const used = [...reviewed, options.waiver && stages.at(-1)].map((rules) => rules?.approval);
  if (stages.some(({ approval }) => approval && !used.includes(approval))) {
    insist(
      "It has an `approval`, but nothing asks for one. Add check.review() to its checks. A tool's gate goes on the tool.",
    );
  }
  const known = [...checks.map(({ code }) => code), ...Object.keys(options.requires ?? {})];
  const waived = typeof options.waiver === "object" ? options.waiver.covers : undefined;
  const named = [...(options.fallback?.on ?? []), ...(options.rerouteOn ?? []), ...(waived ?? [])];
  const stray = named.find((code) => !known.includes(code) && describeReason(code) === undefined);
  insist(stray && `"${stray}" is neither one of its checks nor one of Pawl's reason codes. Fix its spelling.`);
}

function fallbackOf({ fallback }: LooseOptions, last: Stage): Definition["fallback"] {
  if (!fallback) return undefined;
  insist(unknownKey("A fallback", fallback, FALLBACK_KEYS));
  if (!fallback.label || !fallback.notice || !Array.isArray(fallback.lost) || typeof fallback.run !== "function") {
    insist("A fallback needs a `label`, a `notice`, the list of what is `lost`, and a `run` function.");
  }
  return { ...fallbackAcceptance(fallback, last), run: (scope) => fallback.run(scope) };
}

function policyOf(options: LooseOptions, stages: Stage[]): Policy {
  const { fallback, transfer, rerouteOn } = options;
  const waiver = options.waiver === true ? {} : options.waiver;
  const rules = {
    stages: stages.map(({ name }) => name),
    hasContext: options.context && true,
    rerouteOn: rerouteOn && [...rerouteOn],
    transfer: transfer && { owner: transfer.owner, decision: transfer.decision, dueInMs: transfer.dueInMs },
    fallback: fallback && {
      label: fallback.label,
      preserves: [...(fallback.preserves ?? [])],
      lost: [...fallback.lost],
      notice: fallback.notice,
      on: fallback.on && [...fallback.on],
      afterWrites: fallback.afterWrites === true,
    },
    waiver: waiver
      ? { covers: waiver.covers && [...waiver.covers], notice: waiver.notice ?? WAIVER_NOTICE }
      : undefined,
    clarificationMs: options.clarification?.expiresInMs,
    reconciliationMs: options.reconciliation?.expiresInMs,
  };
  const { admission, requires, inputGuards, guardrails } = options;
  const guards = [admission, requires, inputGuards, guardrails?.before, guardrails?.after].map((named) =>
    listGuards<unknown>(named).map(markOf),
  );
  const shapes = stages.map(({ identity, routes, safeRoute }) => ({
    identity,
    routes: routes.map(({ name }) => name),
    safeRoute,
  }));
  return { id: identityOf({ rules, shapes, guards }), ...rules };
}

function define(options: LooseOptions): Definition {
  insist(options ? undefined : "It needs its options: workflow({ id, input, prompt }).");
  checkBasics(options);
  const stages = stagesOf(options);
  const fallback = fallbackOf(options, stages.at(-1) ?? stages[0]);
  checkTools(options, stages);
  checkWaysOut(options, stages, fallback);
  const limits = Object.entries(options.budget ?? {}).filter(([, limit]) => limit !== undefined);
  let tools: Promise<RegisteredTool[]> | undefined;
  return {
    id: options.id,
    version: options.version ?? 1,
    options,
    stages,
    fallback,
    budget: { ...DEFAULT_BUDGET, ...Object.fromEntries(limits) },
    policy: policyOf(options, stages),
    staticTools: () => (tools ??= registerAll(options.tools ?? {}, options.risks ?? {}, false)),
  };
}

type Either<First, Otherwise> = [First] extends [never] ? Otherwise : First;

/** Declares a workflow. A mistake in it throws here, and not in the middle of a run. */
export function workflow<In, I, C = undefined, T = string, Last = never, D = Either<Last, T>, Waiver = undefined>(
  options: WorkflowOptions<In, I, C, T, Last, D> & { waiver?: Waiver },
): Workflow<In, Either<Last, T>, Waiver extends undefined ? D : D | Either<Last, T>> {
  try {
    const definition = define(options as unknown as LooseOptions);
    return Object.freeze({ id: definition.id, version: definition.version, definition });
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    throw new PawlError("invalid_definition", `Workflow "${options?.id}" is not valid. ${error.message}`);
  }
}
