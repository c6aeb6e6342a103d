import { approvalMistake } from "../contract/approval.ts";
import { durationMistake } from "../contract/budget.ts";
import { DISPOSITIONS, type Disposition, isBinding, LAYERS } from "../contract/checks.ts";
import { identityOf } from "../contract/digest.ts";
import { tableMistake, unknownKey } from "../contract/options.ts";
import { isSchema, jsonSchemaOf, withoutDefaults } from "../contract/schema.ts";
import { type Check, checkBuilder } from "./checks.ts";
import { type Acceptance, DEFAULT_ROUTE, type NamedRoute, type SettledCheck, type Stage } from "./definition.ts";
import { codeMistake, insist, modelMistake, settingsMistake } from "./mistakes.ts";
import type { LooseOptions, Stages, Task } from "./options.ts";

type LooseTask = Task<unknown, unknown, unknown, unknown> & { tools?: readonly string[] };

export const TASK_KEYS = [
  "output",
  "instructions",
  "prompt",
  "model",
  "settings",
  "toolChoice",
  "routes",
  "router",
  "safeRoute",
  "checks",
  "approval",
] as const;
const ROUTE_KEYS = ["description", "when", "owner", "model", "instructions", "prompt", "settings"];
const CHECK_KEYS = ["code", "layer", "test", "judge", "onFail", "owner", "version", "timeoutMs"];

/** With no model to ask again, these are the only ways on. */
const WITHOUT_A_MODEL: Disposition[] = ["degrade", "review", "transfer", "reject"];

function settleCheck(check: Check, defaultOnFail: Disposition): SettledCheck {
  insist(
    typeof check?.layer === "string"
      ? undefined
      : "`checks` must return a list of checks, such as [check.constraint(…)].",
  );
  const { code, onFail = defaultOnFail, judge } = check;
  insist(
    codeMistake(code) ??
      unknownKey(`Check "${code}"`, check, CHECK_KEYS) ??
      durationMistake(`The timeoutMs of "${code}"`, check.timeoutMs),
  );
  if (!DISPOSITIONS.includes(onFail))
    insist(`Check "${code}" has onFail "${onFail}". Use one of ${DISPOSITIONS.join(", ")}.`);
  if (judge && onFail === "reject")
    insist(`The judge "${code}" can't reject: a model's opinion is never hard. Use "review".`);
  if (judge ? !judge.criteria : typeof check.test !== "function")
    insist(`Check "${code}" needs ${judge ? "`criteria`" : "a function"}.`);
  insist(modelMistake(judge?.model));
  return { ...check, onFail };
}

function checksOf(checks: LooseTask["checks"], defaultOnFail: Disposition): SettledCheck[] {
  if (checks === undefined) return [];
  const built = typeof checks === "function" ? checks(checkBuilder) : undefined;
  insist(Array.isArray(built) ? undefined : "`checks` must be a function that returns a list: checks: (check) => […].");
  return (built ?? []).map((check) => settleCheck(check, defaultOnFail));
}

function acceptanceOf(
  { output, approval }: Pick<LooseTask, "output" | "approval">,
  checks: SettledCheck[],
): Acceptance {
  insist(
    output === undefined || isSchema(output)
      ? approvalMistake(approval)
      : "`output` is not a schema. Pass a zod schema, or leave it out for text.",
  );
  const twice = checks.find((check, index) => checks.findIndex(({ code }) => code === check.code) < index);
  insist(twice && `Two checks have the code "${twice.code}". Give each its own.`);
  const rank = (check: Check): number => (check.judge ? LAYERS.length : LAYERS.indexOf(check.layer));
  const ordered = checks.toSorted((a, b) => rank(a) - rank(b));
  const jsonSchema = output && jsonSchemaOf(output);
  const rules = ordered.map(({ code, layer, onFail, version }) => ({ code, layer, onFail, version }));
  const identity = identityOf({
    jsonSchema: withoutDefaults(jsonSchema),
    rules,
    role: approval?.role,
    by: approval?.by,
  });
  return { output, jsonSchema, checks: ordered, approval, identity };
}

/** Each route takes from its task whatever it doesn't set itself. */
function routesOf({
  routes = { [DEFAULT_ROUTE]: {} },
  model,
  instructions,
  prompt,
  settings,
}: LooseTask): NamedRoute[] {
  insist(tableMistake("`routes`", routes, "{ billing: { when } }"));
  insist(Object.keys(routes).length > 0 ? undefined : "`routes` is empty. Declare a route, or leave it out.");
  return Object.entries(routes).map(([name, own]) => {
    insist(codeMistake(name) ?? unknownKey(`Route "${name}"`, own, ROUTE_KEYS) ?? modelMistake(own.model));
    const route = {
      ...own,
      name,
      model: own.model ?? model,
      instructions: own.instructions ?? instructions,
      prompt: own.prompt ?? prompt,
    };
    if (route.owner === undefined && typeof route.prompt !== "function") {
      insist(
        `${name === DEFAULT_ROUTE ? "It" : `Route "${name}"`} has no prompt function. Add prompt: (input) => "…".`,
      );
    }
    if (typeof (route.instructions ?? "") !== "string")
      insist("`instructions` must be a string. Put what varies in `prompt`.");
    insist(settingsMistake(settings) ?? settingsMistake(own.settings));
    return { ...route, settings: { ...settings, ...own.settings } };
  });
}

function modelStage(name: string, task: LooseTask): Stage {
  const { router, safeRoute, tools, toolChoice } = task;
  insist(modelMistake(task.model) ?? modelMistake(router === true ? undefined : router?.model));
  insist(unknownKey("`router`", router, ["model", "show"]));
  const routes = routesOf(task);
  const acceptance = acceptanceOf(task, checksOf(task.checks, "repair"));
  if (task.output && !acceptance.jsonSchema)
    insist("`output` gives no JSON Schema for the model. Use zod 4.2 or later.");
  if (router && routes.length < 2)
    insist("A router needs two routes or more. Declare `routes`, or leave `router` out.");
  if (safeRoute !== undefined && !routes.some((route) => route.name === safeRoute)) {
    insist(`safeRoute "${safeRoute}" is not a route. Use one of ${routes.map((route) => route.name).join(", ")}.`);
  }
  if (safeRoute !== undefined && !router)
    insist("`safeRoute` is for what a router can't place. Add router: true, or list that route last.");
  if (typeof toolChoice === "object" && tools?.includes(toolChoice.tool) === false)
    insist(`Stage "${name}" must call "${toolChoice.tool}", which it is not offered. Add it to the stage's \`tools\`.`);
  const rerouting = routes.length < 2 && acceptance.checks.find((check) => check.onFail === "reroute");
  if (rerouting) insist(`Check "${rerouting.code}" reroutes, but there is no other route. Declare \`routes\`.`);
  return { ...acceptance, name, routes, router: router === true ? {} : router, safeRoute, tools, toolChoice };
}

function callsStage(name: string, list: Stage["list"], options: Pick<LooseTask, "checks" | "approval"> = {}): Stage {
  insist(
    typeof list === "function"
      ? unknownKey(`Stage "${name}"`, options, ["checks", "approval"])
      : `Stage "${name}" needs a function that lists its calls.`,
  );
  const checks = checksOf(options.checks, "degrade");
  const misfit = checks.find((check) => !WITHOUT_A_MODEL.includes(check.onFail));
  insist(
    misfit &&
      `Check "${misfit.code}" can't ${misfit.onFail} calls that have run. Use one of ${WITHOUT_A_MODEL.join(", ")}.`,
  );
  return { ...acceptanceOf(options, checks), name, routes: [{ name: DEFAULT_ROUTE }], list };
}

interface Chain extends Stages<unknown, unknown, unknown> {
  stages: Stage[];
}

function chainOf(stages: Stage[], shared: Pick<LooseTask, "model" | "settings" | "approval" | "instructions">): Chain {
  const extend = (stage: Stage): never => {
    insist(codeMistake(stage.name));
    if (stages.some(({ name }) => name === stage.name))
      insist(`Two stages are named "${stage.name}". Give each its own name.`);
    return chainOf([...stages, stage], shared) as never;
  };
  return {
    stages,
    model(name, task) {
      insist(unknownKey(`Stage "${name}"`, task, [...TASK_KEYS, "tools"]));
      // An option that is given as undefined is one that is left out: it must not widen what the stage may do.
      const {
        tools = [],
        model = shared.model,
        approval = shared.approval,
        instructions = shared.instructions,
        settings,
        ...rest
      } = (task ?? {}) as LooseTask;
      insist(settingsMistake(settings));
      return extend(
        modelStage(name, {
          ...rest,
          tools,
          model,
          approval,
          instructions,
          settings: { ...shared.settings, ...settings },
        }),
      );
    },
    calls: (name, list, options) =>
      extend(
        callsStage(name, list, {
          ...(options as LooseTask),
          approval: (options as LooseTask | undefined)?.approval ?? shared.approval,
        }),
      ),
  };
}

export function stagesOf(options: LooseOptions): [Stage, ...Stage[]] {
  if (!options.stages) return [modelStage("main", { ...(options as LooseTask), tools: undefined })];
  const { model, settings, approval, instructions } = options;
  const shared = { model, settings, approval, instructions };
  const misplaced = TASK_KEYS.find((key) => !(key in shared) && options[key] !== undefined);
  insist(misplaced && `It has both \`stages\` and \`${misplaced}\`. Move \`${misplaced}\` into a stage.`);
  const { stages = [] } = (options.stages(chainOf([], shared) as never) ?? {}) as Partial<Chain>;
  insist(
    stages.length > 0 ? undefined : '`stages` must return its chain: stages: (stages) => stages.model("plan", { … }).',
  );
  return stages as [Stage, ...Stage[]];
}

/** A fallback changes the path, not the threshold: each binding check follows it, or is answered for by name. */
export function fallbackAcceptance(fallback: NonNullable<LooseOptions["fallback"]>, last: Stage): Acceptance {
  const own = checksOf(fallback.checks, "degrade");
  const binding = last.checks.filter(isBinding);
  const { output, notApplicable = [] } = fallback;
  if (!output) {
    insist(
      notApplicable.length > 0
        ? "A fallback with the workflow's own schema keeps every hard check. Remove `notApplicable`."
        : undefined,
    );
    const inherited = own.find((mine) => binding.some(({ code }) => code === mine.code));
    insist(
      inherited && `The fallback already inherits the check "${inherited.code}". Remove it, or give it another code.`,
    );
    return acceptanceOf(last, [...binding, ...own]);
  }
  const missing = binding.find(
    (check) => !notApplicable.includes(check.code) && !own.some((mine) => restates(mine, check)),
  );
  insist(
    missing &&
      `The fallback has its own schema, so it must restate the check "${missing.code}" with onFail "${missing.onFail}", or list it in \`notApplicable\`.`,
  );
  const stray = notApplicable.find((code) => !last.checks.some((check) => check.code === code));
  insist(
    stray && `The fallback's \`notApplicable\` names "${stray}", which is not a check. Remove it, or fix its spelling.`,
  );
  return acceptanceOf({ output, approval: last.approval }, own);
}

function restates(mine: SettledCheck, original: SettledCheck): boolean {
  return (
    mine.code === original.code &&
    !mine.judge === !original.judge &&
    (mine.onFail === original.onFail || mine.onFail === "reject")
  );
}
