import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import type { RunRecord } from "../run/record.ts";
import type { State } from "../run/states.ts";
import { liveChildren } from "../run/turn.ts";
import { type Edge, type Graph, repeatableCallIn } from "./graph.ts";
import { plus } from "./lending.ts";
import { type CountedLine, countedIn, LINES, SHARED, type Units } from "./lines.ts";
import { offersAt } from "./offers/index.ts";
import type { Offer } from "./offers/offer.ts";
import { shapeOf } from "./shape.ts";
import { edgeIdsOf, firstSituation, type Situation, situationAfter, type Transition, takeAsIs } from "./transition.ts";

export interface PathStep {
  /** What happened, in words. */
  what: string;
  from: State;
  to: State;
  /** The ids of the edges taken. */
  edges: string[];
  spends: Partial<Record<CountedLine, number>>;
  /** The event that the chart was given. Its refs are placeholders. */
  fact?: Fact;
  /** In place of `fact`: the turn starts with this many more calls of the tool that is running, and each succeeds. */
  more?: { tool: string; calls: number };
  /** In place of `fact`, in a worst path: what each of the children that have just started does. */
  children?: ChildRun[];
}

export interface ChildRun {
  tool: string;
  workflow: string;
  share: PathStep["spends"];
  /** With its own descendants. Its path stops at the step that spends the last of this. */
  spends: PathStep["spends"];
  path: PathStep[];
}

function tryTaking({ world }: Graph, situation: Situation, offer: Offer): Transition | undefined {
  try {
    return takeAsIs(world, situation, offer);
  } catch {
    // A step that throws is itself the violation that the path leads to.
    return undefined;
  }
}

/** An edge was found from another record of the same shape, whose ids and names may differ from this run's. */
function retake(graph: Graph, situation: Situation, edge: Edge): Transition | undefined {
  const alike = offersAt(graph.world, situation.record).filter(
    ({ fact, void: why }) => fact.type === edge.offer.fact.type && why === edge.offer.void,
  );
  const same = alike.filter(({ says }) => says === edge.offer.says);
  for (const offer of edge.to === undefined ? same : [...same, ...alike]) {
    const transition = tryTaking(graph, situation, offer);
    if (!transition || edge.to === undefined) return transition;
    const isAsCostly = LINES.every((line) => transition.spends[line] === edge.spends[line]);
    if (isAsCostly && shapeOf(graph.world, situationAfter(transition)) === graph.nodes[edge.to]?.shape)
      return transition;
  }
  return undefined;
}

function withSpent({ memory, record }: Situation, field: "spent" | "lent", amounts: Units): Situation {
  const context = { ...record.context, [field]: spend(record.context[field] ?? {}, amounts) };
  return { memory, record: { ...record, context } };
}

const moreCalls = (tool: string, calls: number): string =>
  `the turn holds ${calls} more call${calls === 1 ? "" : "s"} of ${tool}`;

/** An edge that is no event. It takes the place of the step before it, if that was one of the same kind. */
function repetitionOf(edge: Edge, { state, context }: RunRecord, steps: PathStep[]): PathStep {
  const stays = { from: state, to: state, edges: [] };
  if (edge.narrows) {
    const line = edge.narrows;
    const units = 1 + ((steps.at(-1)?.spends[line] && !steps.at(-1)?.fact && steps.pop()?.spends[line]) || 0);
    return { what: `its share has ${units} fewer ${line} than its budget`, ...stays, spends: { [line]: units } };
  }
  const tool = repeatableCallIn(context)?.tool ?? edge.widens ?? "";
  const calls = 1 + ((steps.at(-1)?.more?.tool === tool && steps.pop()?.more?.calls) || 0);
  return { what: moreCalls(tool, calls), ...stays, spends: countedIn(edge.spends, calls), more: { tool, calls } };
}

/** What the children that a step has started go on to spend. */
function lendingSteps({ lending, spends }: Edge, state: State, children?: ChildRun[]): PathStep[] {
  if (!lending) return [];
  const { base, more, like } = lending;
  const stays = { from: state, to: state, edges: [] };
  const own = plus(base.spends, { toolCalls: more });
  const theirs = countedIn(Object.fromEntries(SHARED.map((line) => [line, (spends[line] ?? 0) - (own[line] ?? 0)])));
  const amounts = Object.entries(theirs).map(([line, units]) => `${units} ${line}`);
  const wider = {
    what: moreCalls(like.tool, more),
    spends: { toolCalls: more },
    more: { tool: like.tool, calls: more },
  };
  return [
    ...(more > 0 ? [{ ...wider, ...stays }] : []),
    { what: `the children spend ${amounts.join(" and ") || "nothing"}`, ...stays, spends: theirs, children },
  ];
}

/** Runs a path through `step` as one run, under the workflow's own budget, and tells what happens. */
export function narrate(graph: Graph, path: Edge[], children?: Map<Edge, ChildRun[]>): PathStep[] {
  const steps: PathStep[] = [];
  let situation = firstSituation(graph.world);
  let owed: Units = {};
  for (const edge of path) {
    const { state } = situation.record;
    if (edge.widens || edge.narrows) {
      steps.push(repetitionOf(edge, situation.record, steps));
      situation = withSpent(situation, "spent", edge.spends);
      continue;
    }
    const base = edge.lending?.base ?? edge;
    const transition = retake(graph, situation, base);
    situation = transition ? situationAfter(transition) : (graph.nodes[edge.to ?? edge.from] ?? situation);
    const { says: what, fact } = transition?.offer ?? edge.offer;
    const edges = transition ? edgeIdsOf(transition) : [];
    const to = situation.record.state;
    const lent = lendingSteps(edge, to, children?.get(edge));
    steps.push({ what, from: state, to, edges, spends: countedIn(base.spends), fact }, ...lent);

    // While children live the record holds their shares, so what they spend is added after the last of them.
    owed = lent.map(({ spends }) => spends).reduce(plus, owed);
    if (Object.keys(owed).length > 0 && liveChildren(situation.record.context).length === 0)
      [situation, owed] = [withSpent(situation, "lent", owed), {}];
  }
  return steps;
}

/** A path as numbered lines of text. */
export function describePath(path: PathStep[]): string {
  const width = String(path.length).length;
  const lineOf = ({ what, from, to }: PathStep, index: number): string =>
    `${String(index + 1).padStart(width)}. ${from}: ${what}${from === to ? "" : ` → ${to}`}`;
  return path.map(lineOf).join("\n");
}
