import type { Edge, Graph } from "./graph.ts";
import { Heap } from "./heap.ts";
import { type CountedLine, capacityOf, LINES, type Line } from "./lines.ts";

// The graph lets a counter hold anything at any time. Here the counters are put back, but only those that matter: a
// search follows some lines and ignores the rest, which can only let more through. If the path that it finds keeps to
// the whole budget, no run does better. If not, the line that it broke is followed too, and the search starts again.

export interface Goal {
  /** Reach an edge of this kind, by a shortest path. */
  ends?(edge: Edge): boolean;
  /** Spend as much of this line as possible. */
  drains?: CountedLine;
  /** With `ends`: any path will do. */
  isAnyPath?: boolean;
}

/** "none" is a proof that no run does it. "unknown" means that the search hit a bound. */
export type Found = Edge[] | "none" | "unknown";

interface Visit {
  node: number;
  /** The units left of each followed line. */
  left: number[];
  cost: number;
  edge?: Edge;
  previous?: Visit;
}

const MOST_VISITS = 2_000_000;
/** How many steps a unit of the drained line is worth. It makes the search dive for the limit. */
const PULL = 40;

/** The units left after an edge, or the line that keeps it from being taken. */
function pass({ conditions, spends }: Edge, lines: readonly Line[], left: number[]): number[] | Line {
  for (const { line, least, most } of conditions) {
    const units = left[lines.indexOf(line)];
    if (units !== undefined && (units < least || units > most)) return line;
  }
  let after = left;
  for (const line in spends) {
    const at = lines.indexOf(line as Line);
    if (at >= 0) after = after.with(at, Math.max(0, (left[at] ?? 0) - (spends[line as Line] ?? 0)));
  }
  return after;
}

/** How likely an edge is to break a line that is not followed. Plain paths also make for plain reading. */
function strainOf({ world }: Graph, { conditions, spends, offer }: Edge, followed: Line[]): number {
  const capacity = (line: Line): number => capacityOf(world.definition.budget, line);
  const demands = conditions.filter(({ line, most }) => most < capacity(line) && !followed.includes(line)).length;
  const shares = (Object.keys(spends) as Line[]).reduce((sum, line) => sum + 1 / Math.max(1, capacity(line)), 0);
  return (
    1_000 * demands + 100 * shares + (offer.atMs === undefined ? 0 : 20) + (offer.fact.type === "worker.lost" ? 50 : 0)
  );
}

function pathTo(last: Visit): Edge[] {
  const path: Edge[] = [];
  for (let visit: Visit | undefined = last; visit?.edge; visit = visit.previous) path.push(visit.edge);
  return path.reverse();
}

function searchFollowing(graph: Graph, goal: Goal, followed: Line[], isOverdue: () => boolean): Found {
  const full = followed.map((line) => capacityOf(graph.world.definition.budget, line));
  const keyOf = (node: number, left: number[]): string | number => {
    const key = left.reduce((sum, units, at) => sum * ((full[at] ?? 0) + 1) + units, node);
    return Number.isSafeInteger(key) ? key : `${node} ${left.join()}`;
  };
  const isShortest = goal.ends !== undefined && !goal.isAnyPath;
  const costs = new Map<Edge, number>();
  const costOf = (edge: Edge): number => {
    // In a shortest path, strain only breaks ties.
    const cost = costs.get(edge) ?? 1 + strainOf(graph, edge, followed) * (isShortest ? 1e-9 : 1);
    costs.set(edge, cost);
    return cost;
  };
  const toGo = ({ left }: Visit): number => (goal.drains ? (left[0] ?? 0) : 0);

  let best: Visit = { node: 0, left: full, cost: 0 };
  const queue = new Heap<Visit>();
  const cheapest = new Map([[keyOf(0, full), 0]]);
  for (let visit: Visit | undefined = best, count = 1; visit; visit = queue.pop(), count++) {
    if (visit.node < 0) return pathTo(visit);
    if (cheapest.size > MOST_VISITS || (count % 4_096 === 0 && isOverdue())) return "unknown";
    if (toGo(visit) < toGo(best)) best = visit;
    if (goal.drains && toGo(best) === 0) break;
    if (visit.cost > (cheapest.get(keyOf(visit.node, visit.left)) ?? Infinity)) continue;

    for (const edge of graph.nodes[visit.node]?.edges ?? []) {
      const node = goal.ends?.(edge) ? -1 : edge.to;
      if (node === undefined) continue;
      const left = pass(edge, followed, visit.left);
      if (typeof left === "string") continue;
      const [key, cost] = [node < 0 ? -1 : keyOf(node, left), visit.cost + costOf(edge)];
      const known = cheapest.get(key);
      if (known !== undefined && (!isShortest || known <= cost) && (node >= 0 || known <= cost)) continue;
      cheapest.set(key, cost);
      const next = { node, left, cost, edge, previous: visit };
      queue.push(next, cost + PULL * toGo(next));
    }
  }
  return goal.drains ? pathTo(best) : "none";
}

function brokenLine({ world }: Graph, path: Edge[]): Line | undefined {
  let left = LINES.map((line) => capacityOf(world.definition.budget, line));
  for (const edge of path) {
    const after = pass(edge, LINES, left);
    if (typeof after === "string") return after;
    left = after;
  }
  return undefined;
}

/** A path from the start that the workflow's budget allows, and that meets the goal. */
export function findPath(graph: Graph, goal: Goal, isOverdue: () => boolean): Found {
  for (const followed: Line[] = goal.drains ? [goal.drains] : []; ; ) {
    const path = searchFollowing(graph, goal, followed, isOverdue);
    const broken = typeof path === "string" ? undefined : brokenLine(graph, path);
    if (!broken) return path;
    followed.push(broken);
  }
}
