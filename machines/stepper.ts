import {
  type AnyActorScope,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  createEmptyActor,
  createMachine,
} from "xstate";
import type { RunEvent } from "../contract/events.ts";
import type { RunContext } from "../contract/record.ts";
import { type ActorName, STATES, type State } from "../contract/states.ts";
import { controlLoop } from "./control-loop.ts";
import type { EdgeContract } from "./edges.ts";
import { deadlines } from "./setup.ts";

// All that Pawl knows of XState's insides is in this file, behind a contract test.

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

let moves: Move[] = [];

// `transition()` would build a throw-away actor on every call, and would not show the edges taken.
const self = createEmptyActor();
self.system.inspect((seen) => {
  if (seen.type !== "@xstate.microstep") return;
  const { value, context } = seen.snapshot as AnyMachineSnapshot;
  for (const { meta, target } of seen._transitions) {
    moves.push({ edge: meta as EdgeContract, entered: target !== undefined, state: value as State, context });
  }
});
const ignore = (): void => {};
const hooks = { logger: ignore, defer: ignore, emit: ignore, stopChild: ignore, actionExecutor: ignore };
const scope = { self, system: self.system, id: "", sessionId: "", ...hooks } as unknown as AnyActorScope;

type NodeConfig = { invoke?: unknown; on?: object; after?: object; states?: Record<string, NodeConfig> };

function withoutEffects({ invoke: _invoke, after = {}, on, states, ...rest }: NodeConfig): NodeConfig {
  const timers = Object.entries(after).map(([delay, edges]) => [timerOf(delay), edges]);
  const children = Object.entries(states ?? {}).map(([name, node]) => [name, withoutEffects(node)]);
  return {
    ...rest,
    on: { ...on, ...Object.fromEntries(timers) },
    ...(states && { states: Object.fromEntries(children) }),
  };
}

const timerOf = (delay: string): string => `after.${delay}`;

// The harness starts actors and timers itself, after the commit. Given the chart with them in, XState would build a
// child actor on every step for nothing. So it is given the same edges, with each delay as a plain event.
const edgesOnly = createMachine(
  withoutEffects(controlLoop.config as NodeConfig) as never,
  controlLoop.implementations as never,
) as AnyStateMachine;

const blankSnapshots = new Map<State, AnyMachineSnapshot>();

function snapshotAt({ state, context }: Position): AnyMachineSnapshot {
  let blank = blankSnapshots.get(state);
  if (!blank) blankSnapshots.set(state, (blank = edgesOnly.resolveState({ value: state, context: {} as RunContext })));
  return { ...blank, context };
}

/** The edges that an event takes from a live state, in order. None means that the chart has no use for it. */
export function movesFrom(position: Position, event: RunEvent, deadline?: Deadline): Move[] {
  moves = [];
  const sent = deadline ? { type: deadline.timer } : event;
  const next = edgesOnly.transition(snapshotAt(position), sent, scope);
  if (next.status === "error") throw next.error;
  return moves;
}

function nodeOf(state: State): AnyStateNode {
  return controlLoop.root.states[state] as AnyStateNode;
}

/** The actor that a state invokes. One that declares an input has work only while there is some. */
export function actorAt({ state, context }: Position): ActorName | undefined {
  const [invoke] = nodeOf(state).invoke;
  if (typeof invoke?.input === "function" && invoke.input({ context } as never) === undefined) return undefined;
  return invoke?.src as ActorName | undefined;
}

const delaysOf = (state: State): unknown[] =>
  [...nodeOf(state).after, ...controlLoop.root.after].map(({ delay }) => delay);
const DELAYS = Object.fromEntries(STATES.map((state) => [state, [...new Set(delaysOf(state))]])) as Record<
  State,
  (keyof typeof deadlines)[]
>;

/** The first of a live state's delays to end. */
export function deadlineAt({ state, context }: Position): Deadline | undefined {
  let first: Deadline | undefined;
  for (const delay of DELAYS[state]) {
    const atMs = deadlines[delay](context);
    if (atMs < (first?.atMs ?? Infinity)) first = { atMs, timer: timerOf(delay) };
  }
  return first;
}
