import { type Edge, type Graph, isRecalling, isSteering } from "./graph.ts";
import { Heap } from "./heap.ts";
import { type Amounts, lendingsOn, type MostOf, utmostOn } from "./lending.ts";
import { type CountedLine, capacityOf, isShared, LINES, type Line, SHARED } from "./lines.ts";
import type { Offer } from "./offers/offer.ts";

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
  /** Edges that the run may not take. */
  avoids?(edge: Edge): boolean;
  /** The run is a child, and starts with no more than this. */
  share?: Partial<Amounts>;
  /** Without this, the run's children spend nothing. */
  mostOf?: MostOf;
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

/** Some lines of a run's budget. What is left of them is a list in the same order. */
export class Counters {
  readonly full: number[];
  readonly #lines: readonly Line[];
  readonly #withheld: number[];
  readonly #atStart: (line: Line) => number;

  constructor({ world }: Graph, lines: readonly Line[], share: Partial<Record<Line, number>> = {}) {
    const { budget } = world.definition;
    this.#lines = lines;
    this.#atStart = (line) => Math.min(capacityOf(budget, line), share[line] ?? Infinity);
    this.full = lines.map(this.#atStart);
    this.#withheld = lines.map((line) => capacityOf(budget, line) - this.#atStart(line));
  }

  /** The units left after an edge, or the line that keeps it from being taken. */
  pass({ conditions, spends }: Edge, left: number[]): number[] | Line {
    for (const { line, least, most, isHistory } of conditions) {
      const at = this.#lines.indexOf(line);
      if (at < 0) continue;
      const units = left[at] ?? 0;
      if (units < least || units + (isHistory ? (this.#withheld[at] ?? 0) : 0) > most) return line;
    }
    let after = left;
    for (const line in spends) {
      const at = this.#lines.indexOf(line as Line);
      if (at >= 0) after = after.with(at, Math.max(0, (left[at] ?? 0) - (spends[line as Line] ?? 0)));
    }
    return after;
  }

  /** A line that is not followed counts as whole. */
  sharedIn(left: number[]): Amounts {
    const amounts = SHARED.map((line) => [line, left[this.#lines.indexOf(line)] ?? this.#atStart(line)]);
    return Object.fromEntries(amounts);
  }
}

const isCompacting = ({ fact }: Offer): boolean => fact.type === "request.oversized" || "ceiling" in fact;

/** How likely an edge is to break a line that is not followed. Plain paths also make for plain reading. */
function strainOf({ world }: Graph, edge: Edge, followed: Line[]): number {
  const { conditions, spends, offer } = edge;
  const capacity = (line: Line): number => capacityOf(world.definition.budget, line);
  const demands = conditions.filter(({ line, most }) => most < capacity(line) && !followed.includes(line)).length;
  const shares = (Object.keys(spends) as Line[]).reduce((sum, line) => sum + 1 / Math.max(1, capacity(line)), 0);
  const isRare = offer.fact.type === "worker.lost" || isSteering(edge) || isRecalling(edge) || isCompacting(offer);
  return 1_000 * demands + 100 * shares + (offer.atMs === undefined ? 0 : 20) + (isRare ? 50 : 0);
}

function pathTo(last: Visit): Edge[] {
  const path: Edge[] = [];
  for (let visit: Visit | undefined = last; visit?.edge; visit = visit.previous) path.push(visit.edge);
  return path.reverse();
}

function searchFollowing(graph: Graph, goal: Goal, followed: Line[], isOverdue: () => boolean): Found {
  const counters = new Counters(graph, followed, goal.share);
  const { full } = counters;
  const { mostOf, avoids } = goal;
  const edgesFrom = ({ node, left }: Visit): Edge[] => {
    const edges = graph.nodes[node]?.edges ?? [];
    if (!mostOf || !edges.some(({ loan }) => loan)) return edges;
    const lendings = (edge: Edge): Edge[] =>
      edge.loan && typeof counters.pass(edge, left) !== "string"
        ? followed.filter(isShared).flatMap((line) => lendingsOn(mostOf, edge, counters.sharedIn(left), line))
        : [];
    return [...edges, ...edges.flatMap(lendings)];
  };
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

    for (const edge of edgesFrom(visit)) {
      if (avoids?.(edge)) continue;
      const node = goal.ends?.(edge) ? -1 : edge.to;
      if (node === undefined) continue;
      const left = counters.pass(edge, visit.left);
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

/** A line that is not followed, and of which too little is left for the edge's children to spend what they are taken to. */
function overlent(
  mostOf: MostOf,
  { lending }: Edge,
  left: Amounts,
  whole: Amounts,
  followed: Line[],
): Line | undefined {
  if (!lending) return undefined;
  const { base, line, more, amount } = lending;
  const fallsShort = (amounts: Amounts): boolean => utmostOn(mostOf, base, amounts, line, more).most < amount;
  if (!fallsShort(left)) return undefined;
  const suspects = SHARED.filter((each) => !followed.includes(each));
  return suspects.find((each) => !fallsShort({ ...left, [each]: whole[each] })) ?? suspects[0];
}

function brokenLine(graph: Graph, { share, mostOf }: Goal, followed: Line[], path: Edge[]): Line | undefined {
  const counters = new Counters(graph, LINES, share);
  const whole = counters.sharedIn(counters.full);
  let left = counters.full;
  for (const edge of path) {
    const after = counters.pass(edge, left);
    if (typeof after === "string") return after;
    const broken = mostOf && edge.lending && overlent(mostOf, edge, counters.sharedIn(left), whole, followed);
    if (broken) return broken;
    left = after;
  }
  return undefined;
}

/** A path from the start that the workflow's budget allows, and that meets the goal. */
export function findPath(graph: Graph, goal: Goal, isOverdue: () => boolean): Found {
  for (const followed: Line[] = goal.drains ? [goal.drains] : []; ; ) {
    const path = searchFollowing(graph, goal, followed, isOverdue);
    const broken = typeof path === "string" ? undefined : brokenLine(graph, goal, followed, path);
    if (!broken) return path;
    followed.push(broken);
  }
}
