import type { Change } from "../../base/changes.ts";
import { BUDGET_LINES, type Budget, type BudgetLine } from "../../run/budget.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { describeReason } from "../../run/reasons.ts";
import { changeText, decisionText } from "../../visualizer/decisions.ts";
import { escapeDisguises } from "../../visualizer/disguises.ts";
import { amountsText, SHARED_NAMES } from "../../visualizer/family.ts";
import { block, dim, type Line, type Part, styled, table } from "../output.ts";
import { type CostUnit, clipped, costText, duration, figure, inline, plural, tokensText } from "../wording.ts";
import { headlineOf, isRoutine } from "./headlines.ts";

/** By an event's id: what a check, a provider or a person said with it. */
export type Remarks = Record<string, string>;

/** By an event's id: the fields that a reviewer corrected with it. */
export type Changes = Record<string, Change[]>;

const SHOWN_CHANGES = 20;
const SHOWN_CHARACTERS = 200;
const SHOWN_LINES = 6;

/** Codes that a headline has already put in words. */
// biome-ignore format: a list of names.
const PLAIN_REASONS = [
  "request_valid", "prompt_ready", "request_cleared", "reply_received", "checks_passed", "fallback_ready",
  "question_answered", "approval_requested", "approval_granted", "approval_refused", "decision_recorded",
  "calls_proposed", "calls_cleared", "calls_settled", "call_succeeded", "outcome_reconciled", "cancelled",
  "approved_by_rule", "vote_recorded", "candidate_corrected", "call_pending", "call_completed", "completion_expired",
  "child_moved", "children_stopping", "turn_changed", "context_compacted", "summary_needed", "message_received",
];

function checkLines({ checks = [] }: ControlEvent): Line[] {
  const passed = checks.filter(({ status }) => status === "passed").map(({ code }) => code);
  const failed = checks.filter(({ status }) => status !== "passed");
  return [
    ...(passed.length > 0 ? [[styled("green", "✓ "), dim(passed.join(", "))]] : []),
    ...failed.map(({ code, status, layer, onFail, owner, version }) => [
      styled(onFail === "review" ? "yellow" : "red", `✗ ${code}`),
      dim(` (${layer} check${status === "errored" ? " gave no verdict" : ""}, asks for ${onFail})`),
      dim(`${owner === undefined ? "" : ` · rule of ${owner}`}${version === undefined ? "" : ` · version ${version}`}`),
    ]),
  ];
}

/** A reason is spelled out the first time, and only named after that. */
function reasonLines({ reason, cause, checks }: ControlEvent, explained: ReadonlySet<string>): Line[] {
  if (PLAIN_REASONS.includes(reason) || checks?.some(({ code }) => code === reason)) return [];
  const meaning = explained.has(reason) ? undefined : describeReason(reason);
  return [["because ", reason, cause ? ` on ${cause}` : "", dim(meaning ? `: ${meaning}` : "")]];
}

function costLines({ usage, budget: { before, after } }: ControlEvent, unit: CostUnit): Line[] {
  if (!usage || usage.inputTokens + usage.outputTokens === 0) return [];
  const cost = (after.cost ?? 0) - (before.cost ?? 0);
  const tokens = tokensText(usage);
  return [dim(cost > 0 ? `${tokens} · ${costText(cost, unit)}` : tokens)];
}

function approvalLines(event: ControlEvent, events: readonly ControlEvent[], changes: Change[] = []): Line[] {
  const decision = decisionText(event, events);
  const shorten = (side: string): string => clipped(side, SHOWN_CHARACTERS / 2);
  const hidden = changes.length - SHOWN_CHANGES;
  return [
    ...(decision ? [decision] : []),
    ...changes.slice(0, SHOWN_CHANGES).map((change) => [dim("│ "), escapeDisguises(changeText(change, shorten))]),
    ...(hidden > 0 ? [dim(`and ${plural(hidden, "more change")}, which --json has`)] : []),
    ...(event.approvals ?? []).flatMap(({ id, digest }) => (digest ? [dim(`request ${id}`)] : [])),
  ];
}

function callLines({ call }: ControlEvent, unit: CostUnit): Line[] {
  if (!call) return [];
  const value = ["running", "pending", "denied"].includes(call.status) ? call.args : call.output;
  const { share, spent } = call.child ?? {};
  const amounts = spent ?? share;
  return [
    ...(value === undefined ? [] : [clipped(inline(value), SHOWN_CHARACTERS)]),
    ...(amounts ? [`${spent ? "spent" : "share"}: ${amountsText(amounts, (cost) => costText(cost, unit))}`] : []),
  ].map(dim);
}

function remarkLines(remark: string | undefined): Line[] {
  const lines = remark === undefined ? [] : block(remark);
  const more = lines.length > SHOWN_LINES ? [`and ${plural(lines.length - SHOWN_LINES, "more line")}`] : [];
  return [...lines.slice(0, SHOWN_LINES), ...more].map((line) => [dim("│ "), clipped(line, SHOWN_CHARACTERS)]);
}

function edgeLine({ from, to, trigger, transition, owner, version }: ControlEvent): Part {
  return dim(
    `${from} → ${to} on ${trigger}${transition ? ` · edge ${transition}` : ""} · ${owner} · version ${version}`,
  );
}

function limitsOf(events: readonly ControlEvent[]): Budget | undefined {
  return events.findLast(({ budget }) => budget.limits)?.budget.limits;
}

/** A run's decisions in words. `showsAll` adds the routine steps, and each step's place in the statechart. */
export function timelineLines(
  events: readonly ControlEvent[],
  { remarks, changes }: { remarks: Remarks; changes: Changes },
  showsAll: boolean,
  unit?: CostUnit,
): Line[] {
  const limits = limitsOf(events);
  const startMs = Date.parse(events[0]?.at ?? "");
  const rows: Line[][] = [];
  const explained = new Set<string>();
  let stage: string | undefined;
  for (const event of events) {
    if (isRoutine(event) && !showsAll) continue;
    const details = [
      ...reasonLines(event, explained),
      ...checkLines(event),
      ...approvalLines(event, events, changes[event.id]),
      ...remarkLines(remarks[event.id]),
      ...callLines(event, unit),
      ...costLines(event, unit),
      ...(showsAll ? [edgeLine(event)] : []),
    ];
    if (event.stage !== undefined && event.stage !== stage)
      rows.push(["", styled("underline", `Stage ${event.stage}`)]);
    rows.push([dim(`+${duration(Date.parse(event.at) - startMs)}`.padStart(9)), headlineOf(event, limits)]);
    rows.push(...details.map((line) => ["", ["  ", ...[line].flat()]]));
    explained.add(event.reason);
    stage = event.stage;
  }
  return table(rows);
}

const LINE_NAMES: Partial<Record<BudgetLine, string>> = {
  ...SHARED_NAMES,
  checkRetries: "check retries",
  activeMs: "active time",
  cost: "credits",
};
const GAUGE_WIDTH = 10;

/** What was spent of each line of the budget that the run touched. */
export function budgetLines(events: readonly ControlEvent[], unit?: CostUnit): Line[] {
  const limits = limitsOf(events);
  const spent = events.findLast(({ kind }) => kind !== "ignored")?.budget.after ?? {};
  const rows = BUDGET_LINES.filter((line) => spent[line]).map((line) => {
    const isMoney = line === "cost" && unit !== undefined;
    const [name, amount, limit] = [isMoney ? line : (LINE_NAMES[line] ?? line), spent[line] ?? 0, limits?.[line]];
    const plain = line.endsWith("Ms") ? duration : figure;
    const say = isMoney ? (cost: number) => costText(cost, unit) : plain;
    if (limit === undefined) return [name, "", say(amount)];
    const filled = Math.min(GAUGE_WIDTH, Math.round((amount / limit) * GAUGE_WIDTH));
    return [name, ["█".repeat(filled), dim("░".repeat(GAUGE_WIDTH - filled))], `${say(amount)} of ${say(limit)}`];
  });
  return rows.length > 0 ? table(rows, "  ") : ["  Nothing."];
}
