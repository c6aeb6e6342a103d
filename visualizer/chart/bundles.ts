import type { ChartEdge, ChartState } from "../../machines/graph.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { State } from "../../run/states.ts";
import { ANY, isLettered, ROUTES, type Vertex } from "./layout.ts";

export interface Chart {
  states: readonly ChartState[];
  edges: readonly ChartEdge[];
}

/** The edges between the same two states, which share one line or one chip. */
export interface Bundle {
  key: string;
  from: Vertex;
  to: Vertex;
  edges: ChartEdge[];
}

/** What to mark on the chart. */
export interface Marks {
  /** How often each edge was taken, by its id. */
  taken: Record<string, number>;
  /** For one run: where it has been, and its latest transition. */
  path?: { visited: State[]; last?: Pick<ControlEvent, "transition" | "from" | "to"> };
}

export function bundlesOf(edges: readonly ChartEdge[]): Bundle[] {
  const bundles = new Map<string, Bundle>();
  for (const edge of edges) {
    const from = edge.from ?? ANY;
    const to = edge.to ?? from;
    const key = `${from}>${to}`;
    bundles.set(key, { key, from, to, edges: [...(bundles.get(key)?.edges ?? []), edge] });
  }
  return [...bundles.values()];
}

export const routeOf = ({ key }: Bundle) => ROUTES[key as keyof typeof ROUTES];

export const isChip = (bundle: Bundle): boolean =>
  !routeOf(bundle) && (bundle.from === bundle.to || isLettered(bundle.to));

export const vertexName = (vertex: Vertex): string => (vertex === ANY ? "any live state" : vertex);

export function marksOf(events: readonly ControlEvent[]): Marks {
  const transitions = events.filter(({ kind }) => kind === "transition");
  const taken: Marks["taken"] = {};
  for (const { transition = "" } of transitions) taken[transition] = (taken[transition] ?? 0) + 1;
  const visited = new Set<State>(["received", ...transitions.map(({ to }) => to)]);
  return { taken, path: { visited: [...visited], last: transitions.at(-1) } };
}
