import type {
  DifferingRun,
  FailingCheck,
  LiveSpend,
  ReplayDifference,
  ReplayPlace,
  ReplayReport,
  ReplaySummary,
  ReplayVerdict,
} from "../../../integrations/replay/index.ts";
import { addReport, emptySummary } from "../../../integrations/replay/summary.ts";
import type { RunView } from "../../../run/result.ts";
import { gistOf, statusPart } from "../../outcome.ts";
import { bold, dim, type Line, type Part, type Style, styled, table } from "../../output.ts";
import { type CostUnit, clipped, costText, figure, inline, plural } from "../../wording.ts";

const STYLES: Record<ReplayVerdict, Style> = { same: "green", changed: "yellow", diverged: "magenta" };
/** Of each list. `--json` has them all. */
const MOST_LISTED = 50;
const WIDTH = 110;
const LEAD_IN = 30;

const verdictPart = (verdict: ReplayVerdict): Part => styled(STYLES[verdict], verdict.padEnd(10));

export function tallyText(verdicts: ReplaySummary["verdicts"]): string {
  return Object.entries(verdicts)
    .flatMap(([verdict, runs]) => (runs > 0 ? `${figure(runs)} ${verdict}` : []))
    .join(", ");
}

function placeText({ runId, workflow, stage, state }: ReplayPlace, rootId: string): string {
  const parts = [runId !== rootId && `child ${workflow} ${runId}`, stage && `stage ${stage}`, state];
  return parts.filter(Boolean).join(", ");
}

/** Two long texts are shown from just before where they part. */
function contrastLines({ path, before, after }: ReplayDifference): Line[] {
  if (path === undefined) return [];
  const [was = "", now = ""] = [before, after].map((value) => (value === undefined ? "(nothing)" : inline(value)));
  let common = 0;
  while (common < was.length && was[common] === now[common]) common++;
  const from = Math.max(was.length, now.length) > WIDTH ? Math.max(0, common - LEAD_IN) : 0;
  const shown = (text: string): string => clipped((from > 0 ? "…" : "") + text.slice(from), WIDTH);
  return [
    ["    ", dim(path)],
    ["    ", styled("red", `- ${shown(was)}`)],
    ["    ", styled("green", `+ ${shown(now)}`)],
  ];
}

function checkLine({ code, message, ...place }: FailingCheck, rootId: string): Line {
  const where = place.runId === rootId ? "" : ` in child ${place.workflow}`;
  return ["  Newly fails: ", bold(code), where, message ? `: ${clipped(message, WIDTH)}` : ""];
}

function differenceLines({
  runId,
  difference,
  newlyFailing,
}: Pick<ReplayReport, "runId" | "difference" | "newlyFailing">): Line[] {
  if (!difference) return [];
  return [
    [`  At ${placeText(difference, runId)}: `, difference.message],
    ...contrastLines(difference),
    ...newlyFailing.map((check) => checkLine(check, runId)),
  ];
}

function usageLines({ usage: { before, after } }: ReplaySummary, unit: CostUnit): Line[] {
  const row = (title: string, line: keyof typeof before, text: (amount: number) => string = figure): Line[] => {
    const change = after[line] - before[line];
    return [
      title,
      text(before[line]),
      text(after[line]),
      change === 0 ? "" : (change > 0 ? "+" : "-") + text(Math.abs(change)),
    ];
  };
  const cost = before.cost + after.cost > 0 ? [row("Cost", "cost", (amount) => costText(amount, unit))] : [];
  const rows = [row("Model calls", "modelCalls"), row("Tool calls", "toolCalls"), row("Tokens", "tokens"), ...cost];
  return table([["USAGE", "BEFORE", "AFTER", "CHANGE"].map(dim), ...rows]);
}

function liveLine({ modelCalls, tokens, cost }: LiveSpend, unit: CostUnit): Line {
  if (modelCalls === 0) return dim("No model was called.");
  const parts = [plural(modelCalls, "call"), plural(tokens, "token"), cost > 0 && costText(cost, unit)];
  return `Spent on the live model: ${parts.filter(Boolean).join(" · ")}`;
}

const LIVE_HINT = dim("To send the new requests to a model, add --live and a limit, such as --max-calls 100.");

function hintsFor({ differing, live }: ReplaySummary): Line[] {
  const lacksReplies = differing.some(({ difference }) => difference.kind === "request");
  const unpaid = differing.filter(({ difference }) => difference.kind === "limit").length;
  if (unpaid > 0)
    return [
      `The limit stopped ${plural(unpaid, "run")}. A call is sent only if the most that it could use fits, so raise the limit.`,
    ];
  return lacksReplies && live.modelCalls === 0 ? [LIVE_HINT] : [];
}

export function reportLines(report: ReplayReport, unit: CostUnit): Line[] {
  const { verdict, runId, workflow, before, after } = report;
  const summary = emptySummary();
  addReport(summary, report);
  const outcome = (title: string, view: RunView): Line => [
    `  ${title}`,
    statusPart(view.status, 15),
    view.status === "running" ? "" : gistOf(view),
  ];
  return [
    [verdictPart(verdict), `${workflow}  `, dim(runId)],
    outcome("Before: ", before),
    ...(verdict === "diverged" ? [] : [outcome("After:  ", after)]),
    ...differenceLines(report),
    ...(verdict === "diverged" ? [] : ["", ...usageLines(summary, unit)]),
    "",
    liveLine(report.live, unit),
    ...hintsFor(summary),
  ];
}

function runLines(run: DifferingRun): Line[] {
  const text = ({ status, reason }: DifferingRun["before"]): string => (reason ? `${status} (${reason})` : status);
  const outcomes = run.verdict === "diverged" ? `was ${text(run.before)}` : `${text(run.before)} → ${text(run.after)}`;
  return [[verdictPart(run.verdict), `${run.workflow}  `, dim(run.runId), `  ${outcomes}`], ...differenceLines(run)];
}

function listed<Item>(items: Item[], linesOf: (item: Item) => Line[]): Line[] {
  const more = items.length - MOST_LISTED;
  const rest = more > 0 ? [dim(`And ${figure(more)} more, which --json lists.`)] : [];
  return [...items.slice(0, MOST_LISTED).flatMap(linesOf), ...rest];
}

export function summaryLines(summary: ReplaySummary, unit: CostUnit): Line[] {
  const { verdicts, outcomes, newlyFailing, differing, skipped } = summary;
  const { before, after } = outcomes;
  const statuses = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  const total = Object.values(verdicts).reduce((sum, runs) => sum + runs, 0);
  const checks = Object.entries(newlyFailing).map(([code, runs]) => [code, figure(runs)]);
  const withTitles = (titles: string[], rows: Line[][]): Line[] =>
    rows.length > 0 ? table([titles.map(dim), ...rows]) : [];
  const leftOut = verdicts.diverged > 0 ? [dim("This leaves out the runs that diverged.")] : [];
  const sections: Line[][] = [
    // Those that changed matter most, and a new prompt makes all the others diverge alike.
    listed(
      differing.toSorted((a, b) => a.verdict.localeCompare(b.verdict)),
      runLines,
    ),
    listed(skipped, ({ message }) => [[dim("skipped".padEnd(10)), message]]),
    withTitles(
      ["OUTCOME", "BEFORE", "AFTER"],
      statuses.map((status) => [status, figure(before[status] ?? 0), figure(after[status] ?? 0)]),
    ),
    withTitles(["NEWLY FAILING", "RUNS"], checks),
    verdicts.same + verdicts.changed > 0 ? [...usageLines(summary, unit), ...leftOut] : [],
    [
      bold(`${plural(total, "run")}: ${tallyText(verdicts) || "none replayed"}.`),
      liveLine(summary.live, unit),
      ...hintsFor(summary),
    ],
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, at) => (at === 0 ? lines : ["", ...lines]));
}
