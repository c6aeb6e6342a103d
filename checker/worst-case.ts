import type { Child } from "../run/record.ts";
import { type Edge, type Graph, isSteering } from "./graph.ts";
import { type Amounts, type MostOf, plus, sharesOn } from "./lending.ts";
import { type CountedLine, capacityOf, countedIn, LINES, SHARED, type Units } from "./lines.ts";
import { type ChildRun, narrate, type PathStep } from "./path.ts";
import { Counters, findPath } from "./search.ts";

/** A run that keeps to its budget, and what it spends together with its descendants. */
export interface Witness {
  path: PathStep[];
  spends: Units;
}

export const totalOf = (path: Edge[], line: CountedLine): number =>
  path.reduce((sum, { spends }) => sum + (spends[line] ?? 0), 0);

/** The most that runs of one workflow can spend, under its own budget or under a share that a parent gives them. */
export class WorstCases {
  readonly graph: Graph;
  readonly #below: (child: Child) => WorstCases;
  readonly #isOverdue: () => boolean;
  readonly #known = new Map<string, Edge[] | undefined>();

  constructor(graph: Graph, below: (child: Child) => WorstCases, isOverdue: () => boolean) {
    this.graph = graph;
    this.#below = below;
    this.#isOverdue = isOverdue;
  }

  /** Where a child's search has hit a bound, the child is taken to spend its whole share. */
  readonly mostOf: MostOf = (child, line, share) => {
    const below = this.#below(child);
    const path = below.bound(line, share);
    return path ? totalOf(path, line) : (share[line] ?? capacityOf(below.graph.world.definition.budget, line));
  };

  /** A path that spends at least as much of the line as any run. Undefined if the search hit a bound. */
  bound(line: CountedLine, share: Partial<Amounts> = {}, alsoAvoids?: (edge: Edge) => boolean): Edge[] | undefined {
    const { steers, definition } = this.graph.world;
    const key = `${line} ${SHARED.map((each) => Math.min(share[each] ?? Infinity, definition.budget[each])).join()}`;
    if (!alsoAvoids && this.#known.has(key)) return this.#known.get(key);
    const avoids = (edge: Edge): boolean =>
      edge.narrows !== undefined || (!steers && isSteering(edge)) || alsoAvoids?.(edge) === true;
    const maySpend = (edge: Edge): boolean => Boolean(edge.spends[line] || edge.loan) && !avoids(edge);
    const found = this.graph.nodes.some(({ edges }) => edges.some(maySpend))
      ? findPath(this.graph, { drains: line, share, avoids, mostOf: this.mostOf }, this.#isOverdue)
      : [];
    const path = typeof found === "string" ? undefined : found;
    if (!alsoAvoids) this.#known.set(key, path);
    return path;
  }

  /** Follows the bound's path with real shares and real children, until it has spent `enough` or the budget stops it. */
  witness(line: CountedLine, share: Partial<Amounts> = {}, enough = Infinity): Witness {
    const counters = new Counters(this.graph, LINES, share);
    const [edges, children] = [[] as Edge[], new Map<Edge, ChildRun[]>()];
    let [left, spends] = [counters.full, {} as Units];
    for (const planned of this.bound(line, share) ?? []) {
      const wanted = enough - (spends[line] ?? 0);
      if (wanted <= 0) break;
      const runs = this.#childRunsOn(planned, counters.sharedIn(left), wanted);
      const edge = runs ? withRealSpends(planned, runs) : planned;
      const after = counters.pass(edge, left);
      if (typeof after === "string") break;
      if (runs) children.set(edge, runs);
      edges.push(edge);
      [left, spends] = [after, sum(spends, edge.spends)];
    }
    return { path: narrate(this.graph, edges, children), spends };
  }

  #childRunsOn({ lending }: Edge, left: Amounts, atMost: number): ChildRun[] | undefined {
    if (!lending) return undefined;
    const { base, line, amount, more, like } = lending;
    const all = [...(base.loan?.started ?? []), ...Array.from({ length: more }, () => like)];
    const children = all.map(({ child }) => child);
    const shares = sharesOn(base, left, more, children);
    let wanted = Math.min(amount, atMost);
    return all.map(({ tool, child }, at) => {
      const { path, spends } = this.#below(child).witness(line, shares[at], wanted);
      wanted -= spends[line] ?? 0;
      return {
        tool,
        workflow: child.workflow,
        share: countedIn(shares[at] ?? {}),
        spends: countedIn(plus({}, spends)),
        path,
      };
    });
  }
}

function sum(a: Units, b: Units): Units {
  return Object.fromEntries(
    LINES.flatMap((line) => (a[line] || b[line] ? [[line, (a[line] ?? 0) + (b[line] ?? 0)]] : [])),
  );
}

function withRealSpends(planned: Edge, runs: ChildRun[]): Edge {
  const { base = planned, more = 0 } = planned.lending ?? {};
  const conditions = [
    ...base.conditions,
    { line: "toolCalls", least: (base.spends.toolCalls ?? 0) + more, most: Infinity } as const,
  ];
  return {
    ...planned,
    conditions,
    spends: runs.map(({ spends }) => spends).reduce(plus, plus(base.spends, { toolCalls: more })),
  };
}
