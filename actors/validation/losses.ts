import { type Finding, findingOf, runChecks } from "../../execution/checks.ts";
import type { Execution } from "../../execution/execution.ts";
import type { Acceptance, SettledCheck } from "../../workflow/definition.ts";

/**
 * The checks of the normal path that a fallback's candidate has not passed: those of the stage that was given up, and of
 * all later ones. They can't stop it. They are what its result says is lost.
 *
 * A check is run where it can be: if it belongs to the last stage, needs no model, and the fallback has that stage's
 * schema. Any other is lost unless the fallback has been held to a check of the same code and kind.
 */
export async function lossesOf(execution: Execution, fallback: Acceptance, text: string): Promise<Finding[]> {
  const { stages, options } = execution.definition;
  const forgone = stages.slice(execution.context.outputs.length).flatMap(({ checks }) => checks);
  const fitting = options.fallback?.output ? [] : (stages.at(-1)?.checks ?? []);
  const runnable = fitting.filter((check) => check.test && !fallback.checks.includes(check));
  const isCovered = (check: SettledCheck): boolean =>
    [...runnable, ...fallback.checks].some(({ code, judge }) => code === check.code && !judge === !check.judge);

  const findings = await runChecks(execution, runnable, text, fallback.output);
  const leftOut = forgone
    .filter((check) => !isCovered(check))
    .map((check) => findingOf(check, { status: "errored", message: `The check "${check.code}" was left out.` }));
  return [...findings.filter(({ status }) => status !== "passed"), ...leftOut];
}
