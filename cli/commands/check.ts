import { type Command, Option } from "commander";
import type { CheckOptions, CheckReport } from "../../checker/index.ts";
import { SHARED_LINES } from "../../run/budget.ts";
import type { Pricing } from "../../runtime/pricing.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { collect, count } from "../arguments.ts";
import { globalsOf, withHarness, workflowNamed } from "../config.ts";
import { usageError } from "../errors.ts";
import { EXIT } from "../exit-codes.ts";
import { block, bold, dim, type Line, print, printJson, styled, table } from "../output.ts";
import { type CostUnit, costText, figure, plural } from "../wording.ts";

interface Options extends Pick<CheckOptions, "callsPerReply" | "steers" | "inThread" | "maxStates" | "timeoutMs"> {
  tenant?: string;
  boundary?: string;
  allow?: string[];
  ignore?: string[];
}

const BOUNDS = ["tokens", "cost", "compactions", "activeMs", "lifetimeMs"];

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

function noteOn(line: string, { upperBounds, toolCallsWithoutRecall, descendants }: CheckReport): string {
  const notes = [
    BOUNDS.includes(line) && "the budget's bound",
    upperBounds.some((bound) => bound === line) && "an upper bound",
    line === "toolCalls" &&
      toolCallsWithoutRecall !== undefined &&
      `${figure(toolCallsWithoutRecall)} without pawl_recall`,
    descendants.length > 0 && SHARED_LINES.some((shared) => shared === line) && "for the whole tree",
  ];
  return notes.filter(Boolean).join(", ");
}

function worstCaseLines(report: PricedReport): Line[] {
  const { worstCase, worstCost, assumes } = report;
  const costs = Object.entries(worstCase).flatMap(([line, most]: [string, number]) =>
    most > 0 && !(worstCost && line === "cost") ? [[line, figure(most), dim(noteOn(line, report))]] : [],
  );
  if (worstCost) costs.push(["cost", costText(worstCost.amount, worstCost.unit), dim(COST_NOTES[worstCost.boundBy])]);
  const assumed: Line[] = assumes ? [["  ", dim(`${assumes} See --steers and --in-thread.`)]] : [];
  return ["  The most that one run can spend:", ...table(costs, "    "), ...assumed];
}

function linesOf(report: PricedReport): Line[] {
  const { workflow, ok, incomplete, states, descendants, violations, warnings } = report;
  const verdict = ok ? styled("green", "passed") : styled("red", violations.length > 0 ? "failed" : "not proved");
  const family = descendants.length > 0 ? `, with ${descendants.join(", ")}` : "";
  const where = (found: { workflow: string }): string => (found.workflow === workflow ? "" : ` in ${found.workflow}`);
  return [
    [bold(workflow), ": ", verdict, dim(`, ${plural(states, "state")}${family}`)],
    ...(incomplete ? [`  ${incomplete}`] : []),
    ...violations.flatMap((violation) => [
      ["  ", bold(violation.invariant), `${where(violation)}: ${violation.message}`],
      ...block(violation.counterexample, "    "),
    ]),
    ...(ok ? worstCaseLines(report) : []),
    ...warnings.map((warning) => ["  ", styled("yellow", "warning"), `${where(warning)}: ${warning.message}`]),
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
  const { tenant, callsPerReply, steers, inThread, maxStates, timeoutMs } = options;
  const settings = { caller: { tenant }, callsPerReply, steers, inThread, maxStates, timeoutMs };
  const { json } = globalsOf(command);
  return withHarness(command, async (harness) => {
    const { checkWorkflow } = await import("../../checker/check.ts");
    const chosen = id === undefined ? harness.workflows : [workflowNamed(harness, id)];
    const reports: PricedReport[] = [];
    for (const workflow of chosen) {
      const checked = await checkWorkflow(workflow, settings);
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
  const ofWorkflows = ["tenant", "callsPerReply", "steers", "inThread", "maxStates", "timeoutMs"];
  program
    .command("check")
    .description("Prove the guarantees for your workflows, and find the most that a run can spend")
    .argument("[workflow]", "the workflow's id (default: all)")
    .option("--tenant <name>", "whose dynamic tools to look at")
    .option("--calls-per-reply <n>", "the most tool calls of one reply to interleave (default: 2)", count)
    .option("--steers", "count runs that are steered in the worst case")
    .option("--in-thread", "count runs in a thread, also for a workflow without tools or a chat's input")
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
