import type { RunView } from "../../run/result.ts";
import { addSpend, nothingSpent } from "./player/live.ts";
import type { ReplayReport, ReplaySummary, ReplayUsage, SkippedRun } from "./report.ts";

const noUsage = (): ReplayUsage => ({ ...nothingSpent(), toolCalls: 0 });

export function emptySummary(): ReplaySummary {
  return {
    verdicts: { same: 0, changed: 0, diverged: 0, skipped: 0 },
    outcomes: { before: {}, after: {} },
    usage: { before: noUsage(), after: noUsage() },
    live: nothingSpent(),
    newlyFailing: {},
    differing: [],
    skipped: [],
    isPartial: false,
  };
}

/** A check's code may be any name, "constructor" too. */
function count(counts: Record<string, number>, name: string): void {
  counts[name] = (Object.hasOwn(counts, name) ? (counts[name] ?? 0) : 0) + 1;
}

function addUsage(total: ReplayUsage, { usage }: RunView): void {
  total.modelCalls += usage.modelCalls;
  total.toolCalls += usage.toolCalls;
  total.tokens += usage.inputTokens + usage.outputTokens;
  total.cost += usage.cost;
}

const outcomeOf = (view: RunView): { status: RunView["status"]; reason?: string } =>
  "reason" in view ? { status: view.status, reason: view.reason.code } : { status: view.status };

export function addReport(summary: ReplaySummary, report: ReplayReport | SkippedRun): void {
  summary.verdicts[report.verdict] += 1;
  if (report.verdict === "skipped") return void summary.skipped.push(report);
  const { runId, workflow, verdict, before, after, difference, newlyFailing, live } = report;
  count(summary.outcomes.before, before.status);
  count(summary.outcomes.after, verdict === "diverged" ? verdict : after.status);
  for (const code of new Set(newlyFailing.map((check) => check.code))) count(summary.newlyFailing, code);
  addSpend(summary.live, live);
  if (verdict !== "diverged") {
    addUsage(summary.usage.before, before);
    addUsage(summary.usage.after, after);
  }
  if (difference)
    summary.differing.push({
      runId,
      workflow,
      verdict,
      before: outcomeOf(before),
      after: outcomeOf(after),
      difference,
      newlyFailing,
    });
}
