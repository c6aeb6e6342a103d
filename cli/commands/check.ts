import { type Command, Option } from "commander";
import type { CheckOptions, CheckReport } from "../../checker/index.ts";
import type { Pricing } from "../../runtime/pricing.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { collect, count } from "../arguments.ts";
import { globalsOf, withHarness, workflowNamed } from "../config.ts";
import { usageError } from "../errors.ts";
import { EXIT } from "../exit-codes.ts";
import { block, bold, dim, type Line, print, printJson, styled, table } from "../output.ts";
import { type CostUnit, costText, figure } from "../wording.ts";

interface Options extends Pick<CheckOptions, "callsPerReply" | "maxStates" | "timeoutMs"> {
  tenant?: string;
  boundary?: string;
  allow?: string[];
  ignore?: string[];
}

const BOUNDS = ["tokens", "cost", "activeMs", "lifetimeMs"];

interface PricedReport extends CheckReport {
  /** The most money that one run can spend, and the line of the budget that says so. */
  worstCost?: { amount: number; unit: CostUnit; boundBy: "cost" | "tokens" };
}

const COST_NOTES = { cost: "the budget's bound", tokens: "every token at the dearest rate of the config's models" };

/** A cost budget comes first even where the tokens would cost less, since it also binds models that `resolve` gives. */
function priced(report: CheckReport, workflow: Workflow, pricing: Pricing | undefined): PricedReport {
  if (!pricing) return report;
  const { cost } = report.worstCase;
  const amount = cost ?? pricing.worstCost(workflow, report.worstCase);
  if (amount === undefined) return report;
  return { ...report, worstCost: { amount, unit: pricing.unit, boundBy: cost === undefined ? "tokens" : "cost" } };
}

function linesOf({
  workflow,
  ok,
  incomplete,
  states,
  worstCase,
  worstCost,
  violations,
  warnings,
}: PricedReport): Line[] {
  const verdict = ok ? styled("green", "passed") : styled("red", violations.length > 0 ? "failed" : "not proved");
  const costs = Object.entries(worstCase).flatMap(([line, most]: [string, number]) =>
    most > 0 && !(worstCost && line === "cost")
      ? [[line, figure(most), dim(BOUNDS.includes(line) ? "the budget's bound" : "")]]
      : [],
  );
  if (worstCost) costs.push(["cost", costText(worstCost.amount, worstCost.unit), dim(COST_NOTES[worstCost.boundBy])]);
  return [
    [bold(workflow), ": ", verdict, dim(`, ${figure(states)} states`)],
    ...(incomplete ? [`  ${incomplete}`] : []),
    ...violations.flatMap(({ invariant, message, counterexample }) => [
      ["  ", bold(invariant), `: ${message}`],
      ...block(counterexample, "    "),
    ]),
    ...(ok ? ["  The most that one run can spend:", ...table(costs, "    ")] : []),
    ...warnings.map(({ message }) => ["  ", styled("yellow", "warning"), `: ${message}`]),
  ];
}

async function checkBoundary(dir: string, { allow, ignore }: Options, json: boolean): Promise<boolean> {
  const { scanBoundary } = await import("../../checker/boundary.ts");
  const { files, violations } = scanBoundary(dir, { allow, ignore });
  if (files === 0) throw usageError(`${dir} holds no source files, so nothing was checked.`);
  const ok = violations.length === 0;
  if (json) printJson({ ok, files, violations });
  else {
    const summary = `${figure(files)} scanned, ${violations.length} to look at.`;
    print(
      ...violations.map(({ file, line, what }) => [bold(`${file}:${line}`), ` ${what}`]),
      ok ? `No model call goes round the transport. Files scanned: ${figure(files)}.` : `Files: ${summary}`,
    );
  }
  return ok;
}

function checkWorkflows(id: string | undefined, options: Options, command: Command): Promise<boolean> {
  const { tenant, callsPerReply, maxStates, timeoutMs } = options;
  const { json } = globalsOf(command);
  return withHarness(command, async (harness) => {
    const { checkWorkflow } = await import("../../checker/check.ts");
    const chosen = id === undefined ? harness.workflows : [workflowNamed(harness, id)];
    const reports: PricedReport[] = [];
    for (const workflow of chosen) {
      const checked = await checkWorkflow(workflow, { caller: { tenant }, callsPerReply, maxStates, timeoutMs });
      const report = priced(checked, workflow, harness.pricing);
      if (!json) print(...(reports.length > 0 ? [""] : []), ...linesOf(report));
      reports.push(report);
    }
    const ok = reports.every((report) => report.ok);
    if (json) printJson({ ok, reports });
    return ok;
  });
}

export function register(program: Command): void {
  const ofWorkflows = ["tenant", "callsPerReply", "maxStates", "timeoutMs"];
  program
    .command("check")
    .description("Prove the guarantees for your workflows, and find the most that a run can spend")
    .argument("[workflow]", "the workflow's id (default: all)")
    .option("--tenant <name>", "whose dynamic tools to look at")
    .option("--calls-per-reply <n>", "the most tool calls of one reply to interleave (default: 2)", count)
    .option("--max-states <n>", "give up past this many states (default: 100000)", count)
    .option("--timeout-ms <n>", "give up after this long (default: 120000)", count)
    .addOption(
      new Option("--boundary <dir>", "instead, scan source for model calls that go round Pawl").conflicts(ofWorkflows),
    )
    .option("--allow <path>", "with --boundary: a file or folder that may call a model", collect)
    .option("--ignore <path>", "with --boundary: a file or folder to leave unread", collect)
    .action(async (id: string | undefined, options: Options, command: Command) => {
      const { boundary, allow, ignore } = options;
      if (boundary === undefined ? allow || ignore : id !== undefined)
        throw usageError("Give a workflow, or --boundary with its --allow and --ignore. Not both.");
      const ok = await (boundary === undefined
        ? checkWorkflows(id, options, command)
        : checkBoundary(boundary, options, globalsOf(command).json));
      if (!ok) process.exitCode = EXIT.error;
    });
}
