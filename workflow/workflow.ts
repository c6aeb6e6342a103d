import { identityOf } from "../base/digest.ts";
import { PawlError } from "../base/errors.ts";
import type { Anything, Fitting } from "../base/fitting.ts";
import { listGuards, markOf } from "../base/named-guards.ts";
import { refuse, validate } from "../base/options.ts";
import { DEFAULT_BUDGET } from "../run/budget.ts";
import { isBinding } from "../run/checks.ts";
import { describeReason } from "../run/reasons.ts";
import type { Policy } from "../run/record.ts";
import type { Tools } from "../tools/inference.ts";
import { checkPolicy, declaredPolicy, type RegisteredTool, registerAll } from "../tools/registry.ts";
import { NO_RISK, toolSchema } from "../tools/schemas.ts";
import type { Risks } from "../tools/tool.ts";
import { childrenOf } from "./children.ts";
import type { Definition, Stage, Workflow } from "./definition.ts";
import type { Offered, PossibleCalls } from "./inference.ts";
import type { LooseOptions, WorkflowOptions } from "./options.ts";
import { workflowSchema } from "./schemas.ts";
import { fallbackAcceptance, stagesOf } from "./stages.ts";

const WAIVER_NOTICE = "A reviewer let this through although it failed some checks.";

function checkTools({ tools = {}, risks = {}, dynamicTools }: LooseOptions, stages: Stage[]): void {
  for (const [name, source] of Object.entries(tools)) {
    const heading = `The tool "${name}" is not valid.`;
    validate(toolSchema(), source, heading);
    const policy = declaredPolicy(name, source, risks);
    if (policy.risk === undefined)
      refuse(`${heading} Its risk ${NO_RISK} For a tool defined elsewhere, add risks: { ${name}: … }.`);
    checkPolicy(source, policy, heading);
  }
  if (dynamicTools) return;
  const chosen = stages.flatMap(({ toolChoice }) => (typeof toolChoice === "object" ? [toolChoice.tool] : []));
  const named = [...Object.keys(risks), ...chosen, ...stages.flatMap((stage) => stage.tools ?? [])];
  const stray = named.find((name) => !Object.hasOwn(tools, name));
  if (stray) refuse(`"${stray}" is not one of its tools. Add it to \`tools\`, or fix its spelling.`);
}

/** Every disposition has somewhere to go, and every code that is named can occur. */
function checkWaysOut(options: LooseOptions, stages: Stage[], fallback: Definition["fallback"]): void {
  const checks = [...stages.flatMap((stage) => stage.checks), ...(fallback?.checks ?? [])];
  for (const { code, onFail, owner } of checks) {
    if (onFail === "transfer" && !owner && !options.transfer)
      refuse(`Check "${code}" transfers, but to nobody. Give it an \`owner\`, or add transfer: { owner }.`);
    if (onFail === "reprepare" && !options.context)
      refuse(`Check "${code}" re-prepares, but there is no \`context\` to rebuild. Add one, or use "repair".`);
  }
  const reviewed = [...stages, fallback].filter((rules) => rules?.checks.some(({ onFail }) => onFail === "review"));
  const used = [...reviewed, options.waiver && stages.at(-1)].map((rules) => rules?.approval);
  if (stages.some(({ approval }) => approval && !used.includes(approval))) {
    refuse(
      "It has an `approval`, but nothing asks for one. Add check.review() to its checks. A tool's gate goes on the tool.",
    );
  }
  const known = [...checks.map(({ code }) => code), ...Object.keys(options.requires ?? {})];
  const waived = typeof options.waiver === "object" ? options.waiver?.covers : undefined;
  const named = [...(options.fallback?.on ?? []), ...(options.rerouteOn ?? []), ...(waived ?? [])];
  const stray = named.find((code) => !known.includes(code) && describeReason(code) === undefined);
  if (stray) refuse(`"${stray}" is neither one of its checks nor one of Pawl's reason codes. Fix its spelling.`);
}

function fallbackOf({ fallback }: LooseOptions, last: Stage): Definition["fallback"] {
  if (!fallback) return undefined;
  if (!fallback.run === !fallback.workflow)
    refuse("`fallback.run` must be a function, or else the fallback must name a `workflow`. It can't have both.");
  if (fallback.run && (fallback.input || fallback.budget))
    refuse("The fallback's `input` and `budget` go with a `workflow`, and not with `run`.");
  return fallbackAcceptance(fallback, last);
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
  const screensText = rules.waiver !== undefined || stages.some(({ checks }) => checks.some(isBinding));
  const lists = stages.flatMap(({ list }, at) => (list ? at : []));
  const hasChildren = childrenOf({ options }).length > 0 || undefined;
  const callsStages = lists.length > 0 ? lists : undefined;
  return { id: identityOf({ rules, shapes, guards }), ...rules, screensText, hasChildren, callsStages };
}

function define(options: LooseOptions): Definition {
  if (!options) refuse("It needs its options: workflow({ id, input, prompt }).");
  validate(workflowSchema(), options);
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
export function workflow<
  In,
  I,
  C = undefined,
  T = string,
  Last = never,
  D = Either<Last, T>,
  Waiver = undefined,
  Declared extends Tools = Tools,
  // The options that are set. Unlike their values, these are known before any function among them is checked.
  Keys extends keyof WorkflowOptions = keyof WorkflowOptions,
  Risked extends string = never,
  // What the schemas take: the workflow's own, the last stage's and the fallback's.
  Raw = T,
  LastRaw = never,
  // The compiler checks the options once before it has looked into `stages`, when anything must still pass.
  FallbackRaw = "stages" extends Keys ? Either<LastRaw, unknown> : Raw,
  const Returned extends Anything = Anything,
  Chosen extends string = never,
>(
  options: WorkflowOptions<
    In,
    I,
    C,
    T,
    Last,
    D,
    NoInfer<Offered<Declared, Keys, Risked>>,
    Raw,
    LastRaw,
    FallbackRaw,
    Fitting<Returned, NoInfer<FallbackRaw>>,
    Chosen
  > & { waiver?: Waiver; tools?: Declared; risks?: Record<Risked, Risks[string]> } & { [Key in Keys]?: unknown },
): Workflow<
  In,
  Either<Last, T>,
  Waiver extends undefined ? D : D | Either<Last, T>,
  PossibleCalls<Offered<Declared, Keys, Risked>, Keys>
> {
  try {
    const definition = define(options as unknown as LooseOptions);
    return Object.freeze({ id: definition.id, version: definition.version, definition });
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    throw new PawlError("invalid_definition", `Workflow "${options?.id}" is not valid. ${error.message}`);
  }
}
