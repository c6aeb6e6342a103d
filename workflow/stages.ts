import { atOnce } from "../base/awaitable.ts";
import { identityOf } from "../base/digest.ts";
import { refuse, validate } from "../base/options.ts";
import { jsonSchemaOf, withoutDefaults } from "../base/schemas/schema.ts";
import { asDeclared } from "../run/approval.ts";
import { type Disposition, isBinding, LAYERS } from "../run/checks.ts";
import { type Check, checkBuilder, checkSchema } from "./checks.ts";
import { type Acceptance, DEFAULT_ROUTE, type NamedRoute, type SettledCheck, type Stage } from "./definition.ts";
import { codeSchema } from "./fields.ts";
import type { LooseOptions, Stages, Task } from "./options.ts";
import { CHECKS_USAGE, callsStageSchema, modelStageSchema, taskKeys } from "./schemas.ts";

type LooseTask = Task<unknown, unknown, unknown, unknown> & { tools?: readonly string[] };

/** With no model to ask again, these are the only ways on. */
const WITHOUT_A_MODEL: Disposition[] = ["degrade", "review", "transfer", "reject"];

function settleCheck(check: Check, defaultOnFail: Disposition): SettledCheck {
  if (typeof check?.layer !== "string") refuse("`checks` must return a list of checks, such as [check.constraint(…)].");
  validate(checkSchema(), check, `Check "${check.code}" is not valid.`);
  return { ...check, onFail: check.onFail ?? defaultOnFail };
}

function checksOf(checks: LooseTask["checks"], defaultOnFail: Disposition): SettledCheck[] {
  if (checks === undefined) return [];
  const built = atOnce(checks(checkBuilder), "`checks`");
  if (!Array.isArray(built)) refuse(`\`checks\` ${CHECKS_USAGE}`);
  return built.map((check) => settleCheck(check, defaultOnFail));
}

function acceptanceOf(
  { output, approval }: Pick<LooseTask, "output" | "approval">,
  checks: SettledCheck[],
): Acceptance {
  const twice = checks.find((check, index) => checks.findIndex(({ code }) => code === check.code) < index);
  if (twice) refuse(`Two checks have the code "${twice.code}". Give each its own.`);
  const rank = (check: Check): number => (check.judge ? LAYERS.length : LAYERS.indexOf(check.layer));
  const ordered = checks.toSorted((a, b) => rank(a) - rank(b));
  const jsonSchema = output && jsonSchemaOf(output);
  const rules = ordered.map(({ code, layer, onFail, version }) => ({ code, layer, onFail, version }));
  const identity = identityOf({
    jsonSchema: withoutDefaults(jsonSchema),
    rules,
    role: asDeclared(approval?.role),
    quorum: asDeclared(approval?.quorum),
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
  return Object.entries(routes).map(([name, own]) => {
    const route = {
      ...own,
      name,
      model: own.model ?? model,
      instructions: own.instructions ?? instructions,
      prompt: own.prompt ?? prompt,
    };
    if (route.owner === undefined && typeof route.prompt !== "function") {
      refuse(
        `${name === DEFAULT_ROUTE ? "It" : `Route "${name}"`} has no prompt function. Add prompt: (input) => "…".`,
      );
    }
    return { ...route, settings: { ...settings, ...own.settings } };
  });
}

function modelStage(name: string, task: LooseTask): Stage {
  const { router, safeRoute, tools, toolChoice } = task;
  const routes = routesOf(task);
  const acceptance = acceptanceOf(task, checksOf(task.checks, "repair"));
  if (task.output && !acceptance.jsonSchema)
    refuse("`output` gives no JSON Schema for the model. Use zod 4.2 or later.");
  if (router && routes.length < 2)
    refuse("A router needs two routes or more. Declare `routes`, or leave `router` out.");
  if (safeRoute !== undefined && !routes.some((route) => route.name === safeRoute)) {
    refuse(`safeRoute "${safeRoute}" is not a route. Use one of ${routes.map((route) => route.name).join(", ")}.`);
  }
  if (safeRoute !== undefined && !router)
    refuse("`safeRoute` is for what a router can't place. Add router: true, or list that route last.");
  if (typeof toolChoice === "object" && tools?.includes(toolChoice.tool) === false)
    refuse(`Stage "${name}" must call "${toolChoice.tool}", which it is not offered. Add it to the stage's \`tools\`.`);
  const rerouting = routes.length < 2 && acceptance.checks.find((check) => check.onFail === "reroute");
  if (rerouting) refuse(`Check "${rerouting.code}" reroutes, but there is no other route. Declare \`routes\`.`);
  const defaults = { model: task.model, settings: task.settings };
  return { ...acceptance, name, routes, defaults, router: router === true ? {} : router, safeRoute, tools, toolChoice };
}

function callsStage(name: string, list: Stage["list"], options: Pick<LooseTask, "checks" | "approval">): Stage {
  if (typeof list !== "function") refuse(`Stage "${name}" needs a function that lists its calls.`);
  const checks = checksOf(options.checks, "degrade");
  const misfit = checks.find((check) => !WITHOUT_A_MODEL.includes(check.onFail));
  if (misfit)
    refuse(
      `Check "${misfit.code}" can't ${misfit.onFail} calls that have run. Use one of ${WITHOUT_A_MODEL.join(", ")}.`,
    );
  return { ...acceptanceOf(options, checks), name, routes: [{ name: DEFAULT_ROUTE }], list };
}

interface Chain extends Stages<unknown, unknown, unknown> {
  stages: Stage[];
}

function chainOf(stages: Stage[], shared: Pick<LooseTask, "model" | "settings" | "approval" | "instructions">): Chain {
  const extend = (stage: Stage): never => {
    validate(codeSchema(), stage.name, `Stage "${stage.name}" is not valid.`);
    if (stages.some(({ name }) => name === stage.name))
      refuse(`Two stages are named "${stage.name}". Give each its own name.`);
    return chainOf([...stages, stage], shared) as never;
  };
  return {
    stages,
    model(name, task) {
      validate(modelStageSchema(), task, `Stage "${name}" is not valid.`);
      // An option that is given as undefined is one that is left out: it must not widen what the stage may do.
      const {
        tools = [],
        model = shared.model,
        approval = shared.approval,
        instructions = shared.instructions,
        settings,
        ...rest
      } = (task ?? {}) as LooseTask;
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
    calls(name, list, options) {
      validate(callsStageSchema(), options, `Stage "${name}" is not valid.`);
      const { checks, approval = shared.approval } = (options ?? {}) as LooseTask;
      return extend(callsStage(name, list as Stage["list"], { checks, approval }));
    },
  };
}

export function stagesOf(options: LooseOptions): [Stage, ...Stage[]] {
  if (!options.stages) return [modelStage("main", { ...(options as LooseTask), tools: undefined })];
  const { model, settings, approval, instructions } = options;
  const shared = { model, settings, approval, instructions };
  const misplaced = taskKeys().find((key) => !(key in shared) && options[key] !== undefined);
  if (misplaced) refuse(`It has both \`stages\` and \`${misplaced}\`. Move \`${misplaced}\` into a stage.`);
  const { stages = [] } = (atOnce(options.stages(chainOf([], shared) as never), "`stages`") ?? {}) as Partial<Chain>;
  if (stages.length === 0) refuse('`stages` must return its chain: stages: (stages) => stages.model("plan", { … }).');
  return stages as [Stage, ...Stage[]];
}

/** A fallback changes the path, not the threshold: each binding check follows it, or is answered for by name. */
export function fallbackAcceptance(fallback: NonNullable<LooseOptions["fallback"]>, last: Stage): Acceptance {
  const own = checksOf(fallback.checks, "degrade");
  const binding = last.checks.filter(isBinding);
  const { output, notApplicable = [] } = fallback;
  if (!output) {
    if (notApplicable.length > 0)
      refuse("A fallback with the workflow's own schema keeps every hard check. Remove `notApplicable`.");
    const inherited = own.find((mine) => binding.some(({ code }) => code === mine.code));
    if (inherited)
      refuse(`The fallback already inherits the check "${inherited.code}". Remove it, or give it another code.`);
    return acceptanceOf(last, [...binding, ...own]);
  }
  const missing = binding.find(
    (check) => !notApplicable.includes(check.code) && !own.some((mine) => restates(mine, check)),
  );
  if (missing)
    refuse(
      `The fallback has its own schema, so it must restate the check "${missing.code}" with onFail "${missing.onFail}", or list it in \`notApplicable\`.`,
    );
  const stray = notApplicable.find((code) => !last.checks.some((check) => check.code === code));
  if (stray)
    refuse(`The fallback's \`notApplicable\` names "${stray}", which is not a check. Remove it, or fix its spelling.`);
  return acceptanceOf({ output, approval: last.approval }, own);
}

function restates(mine: SettledCheck, original: SettledCheck): boolean {
  return (
    mine.code === original.code &&
    !mine.judge === !original.judge &&
    (mine.onFail === original.onFail || mine.onFail === "reject")
  );
}
