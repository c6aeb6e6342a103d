import { type ActorName, isTerminal, isWaiting, STATES, type State } from "../run/states.ts";
import { chart } from "./control-loop.ts";
import type { EdgeContract } from "./edges.ts";
import type { Edge, Triggers } from "./load.ts";
import type { Guard } from "./setup.ts";

// The chart as plain data, for tables and diagrams. XState's own graph leaves out the `always` edges.

export interface ChartState {
  name: State;
  kind: "working" | "waiting" | "terminal";
  description: string;
  actor?: ActorName;
}

export interface ChartEdge extends EdgeContract {
  /** Left out: any live state. */
  from?: State;
  /** Left out: the run stays where it is. */
  to?: State;
  /** An event, "after" and the name of a delay, or "always". */
  trigger: string;
  guard?: string;
  actions: string[];
}

function describeGuard(guard: Guard): string {
  if (typeof guard === "string") return guard;
  return "not" in guard ? `not ${describeGuard(guard.not)}` : guard.and.map(describeGuard).join(" and ");
}

function edgeOf(from: State | undefined, trigger: string, { contract, target, guard, actions }: Edge): ChartEdge {
  return {
    ...contract,
    from,
    to: target,
    trigger,
    guard: guard === undefined ? undefined : describeGuard(guard),
    actions: actions.map((action) => (typeof action === "string" ? action : action.type)),
  };
}

function edgesOf({ on, after, always = [] }: Triggers & { always?: readonly Edge[] }, from?: State): ChartEdge[] {
  return [
    ...[...on].flatMap(([event, edges]) => edges.map((edge) => edgeOf(from, event, edge))),
    ...[...after].flatMap(([delay, edges]) => edges.map((edge) => edgeOf(from, `after ${delay}`, edge))),
    ...always.map((edge) => edgeOf(from, "always", edge)),
  ];
}

function kindOf(name: State): ChartState["kind"] {
  if (isTerminal(name)) return "terminal";
  return isWaiting(name) ? "waiting" : "working";
}

export const chartStates: readonly ChartState[] = STATES.map((name) => ({
  name,
  kind: kindOf(name),
  description: chart.states[name].description,
  actor: chart.states[name].invoke?.src,
}));

/** For each state and trigger, in the order in which they are tried. */
export const chartEdges: readonly ChartEdge[] = [
  ...STATES.flatMap((name) => edgesOf(chart.states[name], name)),
  ...edgesOf(chart.root),
];
