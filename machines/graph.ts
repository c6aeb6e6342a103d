import type { AnyStateNode, AnyTransitionDefinition } from "xstate";
import { type ActorName, isTerminal, isWaiting, STATES, type State } from "../contract/states.ts";
import { controlLoop } from "./control-loop.ts";
import type { EdgeContract } from "./edges.ts";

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

/** `and` and `not` keep their operands on the function that they return. */
function describeGuard(guard: unknown): string {
  if (typeof guard === "string") return guard;
  const { name, guards } = guard as { name: string; guards: unknown[] };
  return name === "not" ? `not ${describeGuard(guards[0])}` : guards.map(describeGuard).join(` ${name} `);
}

function edgeOf(
  from: State | undefined,
  trigger: string,
  { meta, target, guard, actions }: AnyTransitionDefinition,
): ChartEdge {
  return {
    ...(meta as EdgeContract),
    from,
    to: target?.[0]?.key as State | undefined,
    trigger,
    guard: guard === undefined ? undefined : describeGuard(guard),
    actions: actions.map((action) => (typeof action === "string" ? action : (action as { type: string }).type)),
  };
}

function edgesOf(node: AnyStateNode, from?: State): ChartEdge[] {
  const delays = new Map(node.after.map(({ eventType, delay }) => [eventType, `after ${String(delay)}`]));
  const triggered = [...node.transitions].flatMap(([event, list]) =>
    list.map((edge) => edgeOf(from, delays.get(event) ?? event, edge)),
  );
  return [...triggered, ...(node.always ?? []).map((edge) => edgeOf(from, "always", edge))];
}

const nodeOf = (name: State): AnyStateNode => controlLoop.root.states[name] as AnyStateNode;

export const chartStates: readonly ChartState[] = STATES.map((name) => ({
  name,
  kind: isTerminal(name) ? "terminal" : isWaiting(name) ? "waiting" : "working",
  description: nodeOf(name).description ?? "",
  actor: nodeOf(name).invoke[0]?.src as ActorName | undefined,
}));

/** For each state and trigger, in the order in which they are tried. */
export const chartEdges: readonly ChartEdge[] = [
  ...STATES.flatMap((name) => edgesOf(nodeOf(name), name)),
  ...edgesOf(controlLoop.root),
];
