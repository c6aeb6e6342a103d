import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import type { State } from "../run/states.ts";
import { callsOf } from "../run/turn.ts";
import type { Edge, Graph } from "./graph.ts";
import { type CountedLine, countedIn, LINES } from "./lines.ts";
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

/** Runs a path through `step` as one run, under the workflow's own budget, and tells what happens. */
export function narrate(graph: Graph, path: Edge[]): PathStep[] {
  const steps: PathStep[] = [];
  let situation = firstSituation(graph.world);
  for (const edge of path) {
    const { record, memory } = situation;
    const { state, context } = record;
    if (edge.widens) {
      const tool = callsOf(context).find(({ status }) => status === "running")?.tool ?? edge.widens;
      const calls = 1 + ((steps.at(-1)?.more && steps.pop()?.more?.calls) ?? 0);
      const what = `the turn holds ${calls} more call${calls === 1 ? "" : "s"} of ${tool}`;
      steps.push({
        what,
        from: state,
        to: state,
        edges: [],
        spends: countedIn(edge.spends, calls),
        more: { tool, calls },
      });
      situation = { memory, record: { ...record, context: { ...context, spent: spend(context.spent, edge.spends) } } };
      continue;
    }
    const transition = retake(graph, situation, edge);
    situation = transition ? situationAfter(transition) : (graph.nodes[edge.to ?? edge.from] ?? situation);
    const { says: what, fact } = transition?.offer ?? edge.offer;
    const edges = transition ? edgeIdsOf(transition) : [];
    steps.push({ what, from: state, to: situation.record.state, edges, spends: countedIn(edge.spends), fact });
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
