import type { Change } from "../../base/changes.ts";
import { BUDGET_LINES, type Budget, type BudgetLine } from "../../run/budget.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { describeReason } from "../../run/reasons.ts";
import { changeText, decisionText } from "../../visualizer/decisions.ts";
import { escapeDisguises } from "../../visualizer/disguises.ts";
import { amountsText, SHARED_NAMES } from "../../visualizer/family.ts";
import { costOf, headlineOf, isRoutine, limitsOf, needsReason } from "../../visualizer/headlines.ts";
import { block, bold, dim, type Line, type Part, styled, table } from "../output.ts";
import { type CostUnit, clipped, costText, duration, figure, inline, plural, tokensText } from "../wording.ts";

/** By an event's id: what a check, a provider or a person said with it. */
export type Remarks = Record<string, string>;

/** By an event's id: the fields that a reviewer corrected with it. */
export type Changes = Record<string, Change[]>;

const SHOWN_CHANGES = 20;
const SHOWN_CHARACTERS = 200;
const SHOWN_LINES = 6;

function headlineLine(event: ControlEvent, limits: Budget | undefined): Line {
  const { title, aside = "" } = headlineOf(event, limits);
  return event.kind === "ignored" ? styled("gray", title) : [bold(title), dim(`  ${aside}`)];
}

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
function reasonLines(event: ControlEvent, explained: ReadonlySet<string>): Line[] {
  if (!needsReason(event)) return [];
  const { reason, cause } = event;
  const meaning = explained.has(reason) ? undefined : describeReason(reason);
  return [["because ", reason, cause ? ` on ${cause}` : "", dim(meaning ? `: ${meaning}` : "")]];
}

function costLines(event: ControlEvent, unit: CostUnit): Line[] {
  const { usage } = event;
  if (!usage || usage.inputTokens + usage.outputTokens === 0) return [];
  const cost = costOf(event);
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
    rows.push([dim(`+${duration(Date.parse(event.at) - startMs)}`.padStart(9)), headlineLine(event, limits)]);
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
