import type { Command } from "commander";
import { parseRequestId } from "../run/approval.ts";
import { ownNumberOf } from "../runtime/family/questions.ts";
import type { AwaitedCall, Reason, Result, RunFacts, RunView, Wait } from "../run/result.ts";
import type { RunStatus } from "../run/states.ts";
import { costUnitOf, globalsOf } from "./config.ts";
import { EXIT } from "./exit-codes.ts";
import { pawl } from "./hints.ts";
import { block, bold, dim, type Line, note, type Part, print, printJson, type Style, styled } from "./output.ts";
import { clipped, inline, moment, usageText, valueLines } from "./wording.ts";

const LOOKS: Record<RunStatus, [mark: string, style: Style]> = {
  running: ["▸", "cyan"],
  waiting: ["…", "cyan"],
  accepted: ["✓", "green"],
  degraded: ["△", "yellow"],
  transferred: ["→", "magenta"],
  rejected: ["✗", "red"],
  failed: ["✗", "red"],
  cancelled: ["–", "gray"],
};

export function statusPart(status: RunStatus, width = 0): Part {
  const [mark, style] = LOOKS[status];
  return styled(style, `${mark} ${status}`.padEnd(width));
}

const GIST_WIDTH = 60;

/** An outcome in a few words, for a list. */
export function gistOf(result: Result): string {
  if (result.status === "accepted") return clipped(inline(result.value), GIST_WIDTH);
  if (result.status === "degraded") return `${result.label}, after ${result.reason.code}`;
  if (result.status === "waiting" && result.on === "completion")
    return clipped(`on completion of ${result.pending.map(({ tool }) => tool).join(", ")}`, GIST_WIDTH);
  if (result.status === "waiting") return `on ${result.on}`;
  if (result.status === "transferred") return `to ${result.owner}, after ${result.reason.code}`;
  return `${result.reason.code}: ${clipped(result.reason.message.replaceAll("\n", "; "), GIST_WIDTH * 2)}`;
}

function reasonLines({ code, cause, message }: Reason): Line[] {
  return [["  Reason: ", bold(code), cause ? ` on ${cause}` : ""], ...block(message, "    ")];
}

export const next = (command: string): Line => ["  Next: ", bold(`${pawl()} ${command}`)];

/** Names the descendants among these runs. */
function within({ runId }: RunFacts, runIds: (string | undefined)[]): string {
  const below = [...new Set(runIds)].filter((id) => id !== undefined && id !== runId);
  return below.length > 0 ? ` in child run${below.length > 1 ? "s" : ""} ${below.join(", ")}` : "";
}

/** What a person has to do, if anything. */
function needOf(wait: Wait & RunFacts): { need: string; where: string; lines: Line[] } | undefined {
  const { runId, unknownWrites } = wait;
  if (wait.on === "completion") return undefined;
  if (wait.on === "approval") {
    const askers = wait.approvalIds.map((id) => parseRequestId(id)?.runId);
    return { need: "approval", where: within(wait, askers), lines: [next(`approvals --run ${runId}`)] };
  }
  if (wait.on === "reconciliation") {
    const writers = unknownWrites.map((write) => write.runId);
    const lines = unknownWrites.map(({ callId }) => next(`reconcile ${runId} ${callId} --happened yes|no`));
    return { need: "someone to find out whether a write happened", where: within(wait, writers), lines };
  }
  const lines = [
    ...block(wait.question, "    "),
    ...(wait.options ? [`    One of: ${wait.options.join(", ")}`] : []),
    next(`answer ${wait.askedBy ?? runId} --question ${ownNumberOf(wait.questionNumber)} "…"`),
  ];
  return { need: "an answer", where: within(wait, [wait.askedBy]), lines };
}

function pendingLines(wait: RunFacts, { runId, tool, args, expiresAt, token }: AwaitedCall): Line[] {
  return [
    `  Needs the outcome of a call${within(wait, [runId])}, until ${moment(expiresAt)}:`,
    `    ${tool} ${inline(args)}`,
    ...(token ? [] : [dim("    Its TOKEN is the one that the tool was given.")]),
    next(`complete ${token ?? "TOKEN"} --output '…'`),
  ];
}

function waitLines(wait: Wait & RunFacts): Line[] {
  const pending = (wait.pending ?? []).flatMap((call) => pendingLines(wait, call));
  const needed = needOf(wait);
  if (!needed) return pending;
  // `expiresAt` is the first deadline in the tree, which may be that of another wait.
  const until = needed.where || pending.length > 0 ? "" : `, until ${moment(wait.expiresAt)}`;
  const stop = wait.on === "clarification" ? ":" : ".";
  return [`  Needs ${needed.need}${needed.where}${until}${stop}`, ...needed.lines, ...pending];
}

function detailLines(view: RunView): Line[] {
  if (view.status === "running") return [];
  if (view.status === "accepted") return valueLines(view.value);
  if (view.status === "waiting") return waitLines(view);
  if (view.status === "transferred")
    return [`  To ${view.owner}, due ${moment(view.dueAt)}: ${view.decision}`, ...reasonLines(view.reason)];
  if (view.status !== "degraded") return reasonLines(view.reason);
  return [
    ["  ", bold(view.label), `: ${view.notice}`],
    ...(view.lost.length > 0 ? [`  Lost: ${view.lost.join(", ")}`] : []),
    ...reasonLines(view.reason),
    "  Partial result:",
    ...valueLines(view.partial, "    "),
  ];
}

function approvalOf({ byRule, reviewers }: RunFacts["receipts"][number]): string {
  if (byRule) return " (approved by rule)";
  return reviewers ? ` (approved by ${reviewers.join(", ")})` : "";
}

function effectLines({ forkOf, receipts, denials, unknownWrites }: RunFacts): Line[] {
  const call = ({ tool, args }: { tool: string; args: unknown }): string => `${tool} ${inline(args)}`;
  return [
    ...receipts.map(
      (receipt) =>
        `  Receipt${forkOf && receipt.runId ? ` from ${receipt.runId}` : ""}${approvalOf(receipt)}: ${call(receipt)}`,
    ),
    ...denials.map((denial) => `  Denied (${denial.code}): ${call(denial)}`),
    ...unknownWrites.map((write) => ["  ", styled("yellow", "May have happened"), `: ${call(write)}`]),
  ];
}

export function outcomeLines(view: RunView): Line[] {
  const name = view.forkOf ? `${view.runId}, a fork of ${view.forkOf}` : view.runId;
  return [[statusPart(view.status), "  ", dim(name)], ...detailLines(view), ...effectLines(view)];
}

/** Prints how a run stands, and makes that the exit code. */
export function finishWith(command: Command, result: Result): void {
  if (globalsOf(command).json) printJson(result);
  else print(...outcomeLines(result), dim(`  ${usageText(result.usage, costUnitOf(command))}`));
  process.exitCode = EXIT[result.status];
}

/** For what a run did not take, and so changed nothing. A `defect` says what to mend. */
export function refuse(command: Command, code: string, message: string, defect?: string): void {
  note([styled("red", "Not recorded: "), message], ...(defect === undefined ? [] : block(defect, "  ")));
  if (globalsOf(command).json) printJson({ error: { code, message: defect ?? message } });
  process.exitCode = EXIT.refused;
}
