import type { RunEvent } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";
import { type ActorName, STATES, type State } from "../run/states.ts";
import { chart } from "./control-loop.ts";
import type { EdgeContract } from "./edges.ts";
import type { Edge } from "./load.ts";
import { deadlines, holds, updateBy } from "./setup.ts";

// Follows the chart by XState's rules, and without XState. Its public `transition()` hides which
// edges it took and is several times slower, and its faster functions are internals that any
// release may change. For a flat chart whose actions only update the context the rules are few, and
// load.ts refuses any other chart. A contract test holds this file against `transition()` on every
// edge.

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
  /** The edges that are tried when it passes. */
  edges: readonly Edge[];
}

const { states, root } = chart;

function firstEnabled(edges: readonly Edge[] | undefined, { context }: Position, event: RunEvent): Edge | undefined {
  return edges?.find(({ guard }) => guard === undefined || holds(guard, context, event));
}

/** A state's own edges come before the root's. */
function edgeOn(at: Position, event: RunEvent): Edge | undefined {
  return (
    firstEnabled(states[at.state].on.get(event.type), at, event) ?? firstEnabled(root.on.get(event.type), at, event)
  );
}

const alwaysEdge = (at: Position, event: RunEvent): Edge | undefined =>
  firstEnabled(states[at.state].always, at, event);

function follow(from: Position, { target, actions, contract }: Edge, event: RunEvent): Move {
  const context = { ...from.context };
  const all = target ? [...states[from.state].exit, ...actions, ...states[target].entry] : actions;
  for (const action of all) Object.assign(context, updateBy(action, context, event));
  return { state: target ?? from.state, context, edge: contract, entered: target !== undefined };
}

/** The edges that an event takes from a live state, in order. None means that the chart has no use for it. */
export function movesFrom(position: Position, event: RunEvent, deadline?: Deadline): Move[] {
  const moves: Move[] = [];
  const triggered = deadline ? firstEnabled(deadline.edges, position, event) : edgeOn(position, event);
  let at = position;
  for (let edge = triggered ?? alwaysEdge(at, event); edge; edge = alwaysEdge(at, event)) {
    const move = follow(at, edge, event);
    moves.push(move);
    at = move;
  }
  return moves;
}

/** The actor that a state invokes. One that declares an input has work only while there is some. */
export function actorAt({ state, context }: Position): ActorName | undefined {
  const { invoke } = states[state];
  const isIdle = invoke?.input !== undefined && invoke.input({ context }) === undefined;
  return isIdle ? undefined : invoke?.src;
}

const timers = new Map(
  STATES.map((state) => [
    state,
    [...states[state].after, ...root.after].map(([delay, edges]) => ({ endOf: deadlines[delay], edges })),
  ]),
);

/** The first of a live state's delays to end. */
export function deadlineAt({ state, context }: Position): Deadline | undefined {
  let first: Deadline | undefined;
  for (const { endOf, edges } of timers.get(state) ?? []) {
    const atMs = endOf(context);
    if (atMs < (first?.atMs ?? Infinity)) first = { atMs, edges };
  }
  return first;
}
