import type { AnyMachineSnapshot, AnyStateNode, AnyTransitionDefinition } from "xstate";
import { evaluateGuard } from "xstate/guards";
import type { Update } from "../actions/update.ts";
import type { RunEvent } from "../contract/events.ts";
import type { RunContext } from "../contract/record.ts";
import { type ActorName, STATES, type State } from "../contract/states.ts";
import { controlLoop } from "./control-loop.ts";
import type { EdgeContract } from "./edges.ts";
import { deadlines } from "./setup.ts";

// XState picks each edge, and this file follows it. XState's own `transition()` would follow it too, but hides which
// edges it took, and spends most of its time on nested states and child actors, of which the chart has none. A
// contract test holds the two against each other on every edge.

export interface Position {
  state: State;
  context: RunContext;
}

/** One edge taken, and where it led. */
export interface Move extends Position {
  edge: EdgeContract;
  /** Whether it entered a state, as opposed to changing only the context. */
  entered: boolean;
}

export interface Deadline {
  atMs: number;
  /** The event that the chart is sent when it passes. It is never stored. */
  timer: string;
}

const nodes = new Map(STATES.map((state) => [state, controlLoop.root.states[state] as AnyStateNode]));
const nodeOf = (state: State): AnyStateNode => nodes.get(state) as AnyStateNode;

/** As much of a snapshot as XState reads to pick an edge. */
function snapshotAt({ state, context }: Position): AnyMachineSnapshot {
  return { machine: controlLoop, value: state, context } as unknown as AnyMachineSnapshot;
}

function alwaysEdge(position: Position, event: RunEvent): AnyTransitionDefinition | undefined {
  return nodeOf(position.state).always?.find(
    ({ guard }) => !guard || evaluateGuard(guard, position.context, event, snapshotAt(position)),
  );
}

type Named = { type: string; params?: unknown };
type Assigns = Record<string, { assignment(args: { context: RunContext; event: RunEvent }, params: unknown): Update }>;

/** Each of the chart's actions is a named `assign`. XState adds functions for its timers, which change nothing. */
function updateBy(action: unknown, context: RunContext, event: RunEvent): Update | undefined {
  if (typeof action === "function") return undefined;
  const { type, params }: Named = typeof action === "string" ? { type: action } : (action as Named);
  return (controlLoop.implementations.actions as unknown as Assigns)[type]!.assignment({ context, event }, params);
}

function follow(from: Position, { target, reenter, actions, meta }: AnyTransitionDefinition, event: RunEvent): Move {
  const source = nodeOf(from.state);
  const node = target?.[0] ?? source;
  const context = { ...from.context };
  for (const action of node !== source || reenter ? [...source.exit, ...actions, ...node.entry] : actions)
    Object.assign(context, updateBy(action, context, event));
  return { state: node.key as State, context, edge: meta as EdgeContract, entered: target !== undefined };
}

/** The edges that an event takes from a live state, in order. None means that the chart has no use for it. */
export function movesFrom(position: Position, event: RunEvent, deadline?: Deadline): Move[] {
  const sent = deadline ? ({ type: deadline.timer } as RunEvent) : event;
  const moves: Move[] = [];
  let at = position;
  let edge: AnyTransitionDefinition | undefined = controlLoop.getTransitionData(snapshotAt(at), sent)[0];
  for (edge ??= alwaysEdge(at, sent); edge; edge = alwaysEdge(at, sent)) moves.push((at = follow(at, edge, sent)));
  return moves;
}

const invokes = new Map(STATES.map((state) => [state, nodeOf(state).invoke[0]]));

/** The actor that a state invokes. One that declares an input has work only while there is some. */
export function actorAt({ state, context }: Position): ActorName | undefined {
  const invoke = invokes.get(state);
  if (typeof invoke?.input === "function" && invoke.input({ context } as never) === undefined) return undefined;
  return invoke?.src as ActorName | undefined;
}

function timersOf(state: State): { timer: string; endOf: (context: RunContext) => number }[] {
  const delays = new Map([...nodeOf(state).after, ...controlLoop.root.after].map((on) => [on.eventType, on.delay]));
  return [...delays].map(([timer, delay]) => ({ timer, endOf: deadlines[delay as keyof typeof deadlines] }));
}

const timers = new Map(STATES.map((state) => [state, timersOf(state)]));

/** The first of a live state's delays to end. */
export function deadlineAt({ state, context }: Position): Deadline | undefined {
  let first: Deadline | undefined;
  for (const { timer, endOf } of timers.get(state) ?? []) {
    const atMs = endOf(context);
    if (atMs < (first?.atMs ?? Infinity)) first = { atMs, timer };
  }
  return first;
}
