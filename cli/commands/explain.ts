import type { Command } from "commander";
import { changesBetween } from "../../base/changes.ts";
import { toJson } from "../../base/json.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { Ancestor, RunView } from "../../run/result.ts";
import type { RunTree } from "../../runtime/family/tree.ts";
import type { Harness } from "../../runtime/harness.ts";
import { correctionOf } from "../../visualizer/decisions.ts";
import { remarkOf } from "../../visualizer/headlines.ts";
import { treeAround } from "../../visualizer/root.ts";
import { costUnitOf, globalsOf, withHarness } from "../config.ts";
import { describeError, isPawlError } from "../errors.ts";
import { outcomeLines } from "../outcome.ts";
import { bold, dim, type Line, print, printJson } from "../output.ts";
import { budgetLines, type Changes, type Remarks, timelineLines } from "../timeline/index.ts";
import { treeLines } from "../tree.ts";
import { ancestorText, moment } from "../wording.ts";

interface Explanation {
  events: ControlEvent[];
  result?: RunView;
  /** Why there is no result. The events outlive erased payloads and a damaged record. */
  unreadable?: { code: string; message: string };
  /** From the root, if the run has a parent or children. */
  tree?: RunTree;
  remarks: Remarks;
  changes: Changes;
}

async function remarksOf(harness: Harness, runId: string, events: ControlEvent[]): Promise<Remarks> {
  const refs = events.flatMap((event) => {
    const ref = remarkOf(event);
    return ref === undefined ? [] : [{ id: event.id, ref }];
  });
  const texts = await harness.payloads(runId, [...new Set(refs.map(({ ref }) => ref))]);
  return Object.fromEntries(refs.flatMap(({ id, ref }) => (typeof texts[ref] === "string" ? [[id, texts[ref]]] : [])));
}

async function changesOf(harness: Harness, runId: string, events: ControlEvent[]): Promise<Changes> {
  const changes: Changes = {};
  for (const event of events) {
    const refs = correctionOf(event);
    if (!refs) continue;
    const { [refs.from]: from, [refs.to]: to } = await harness.payloads(runId, [refs.from, refs.to]);
    if (from !== undefined && to !== undefined) changes[event.id] = changesBetween(toJson(from), toJson(to));
  }
  return changes;
}

async function explanationOf(harness: Harness, runId: string): Promise<Explanation> {
  const events = await harness.history(runId);
  try {
    const result = await harness.get(runId);
    return {
      events,
      result,
      tree: await treeAround(harness, runId, result),
      remarks: await remarksOf(harness, runId, events),
      changes: await changesOf(harness, runId, events),
    };
  } catch (error) {
    if (!isPawlError(error)) throw error;
    return {
      events,
      unreadable: describeError(error),
      tree: await treeAround(harness, runId),
      remarks: {},
      changes: {},
    };
  }
}

function headerLines(first: ControlEvent | undefined, parent: Ancestor | undefined): Line[] {
  if (!first) return [];
  const { runId, workflow, workflowVersion, at, supersedes, forkOf, correlationId } = first;
  const facts = [
    `${workflow}, version ${workflowVersion}`,
    `started ${moment(at)}`,
    forkOf ? `fork of ${forkOf}` : supersedes && `supersedes ${supersedes}`,
    correlationId !== runId && `correlation ${correlationId}`,
  ];
  return [
    bold(runId),
    dim(facts.filter(Boolean).join(" · ")),
    ...(parent ? [dim(`child of ${ancestorText(parent)}`)] : []),
    "",
  ];
}

export function register(program: Command): void {
  program
    .command("explain")
    .description("Tell what a run decided, why, and what it cost")
    .argument("<run>", "the run's id")
    .option("--all", "add the routine steps, and each step's edge in the statechart")
    .action(async (runId: string, { all = false }: { all?: boolean }, command: Command) => {
      const { events, result, unreadable, tree, remarks, changes } = await withHarness(command, (harness) =>
        explanationOf(harness, runId),
      );
      const unit = costUnitOf(command);
      if (globalsOf(command).json)
        return printJson({ result, unreadable, tree, events, remarks, changes, costUnit: unit });
      const lines = [
        ...headerLines(events[0], result?.ancestors?.at(-1)),
        ...timelineLines(events, { remarks, changes }, all, unit),
        "",
        bold("Spent"),
        ...budgetLines(events, unit),
        "",
        ...(tree ? [...treeLines(tree, runId, unit), ""] : []),
        ...(result ? outcomeLines(result) : [unreadable?.message ?? ""]),
      ];
      for (const line of lines) print(line);
    });
}
