import { actions } from "../actions/index.ts";
import { guards } from "../guards/index.ts";
import { ACTORS, isTerminal, STATES, type State } from "../run/states.ts";
import type { EdgeContract } from "./edges.ts";
import {
  type Action,
  type ChartConfig,
  type Delay,
  deadlines,
  type EdgeConfig,
  type Guard,
  type Invoke,
  type LiveStateConfig,
  type OneOrMany,
} from "./setup.ts";

// Reads the chart into the form that the stepper follows. XState's config can say far more than the
// stepper does, and a part that was skipped would make the diagram lie about what runs. So this
// file lists what is supported and refuses the rest, also where a cast or a spread got it past the
// compiler.

export interface Edge {
  guard?: Guard;
  /** Left out: the run stays where it is. Otherwise its state is left and this one is entered. */
  target?: State;
  actions: readonly Action[];
  contract: EdgeContract;
}

/** Each list is in the order in which its edges are tried. */
export interface Triggers {
  on: ReadonlyMap<string, readonly Edge[]>;
  after: ReadonlyMap<Delay, readonly Edge[]>;
}

export interface StateNode extends Triggers {
  description: string;
  entry: readonly Action[];
  exit: readonly Action[];
  invoke?: Invoke;
  always: readonly Edge[];
}

export interface Chart {
  /** As it was written. */
  config: ChartConfig;
  states: Record<State, StateNode>;
  /** The edges that every live state has, besides its own. */
  root: Triggers;
}

const SUPPORTED_KEYS = {
  "the root": ["id", "initial", "states", "on", "after"],
  // `newRecord` puts a run in its first state without taking a step.
  "the first state": ["description", "exit", "invoke", "on", "after"],
  "a live state": ["description", "entry", "exit", "invoke", "on", "after", "always"],
  "a final state": ["type", "description", "entry"],
  "an invoke": ["src", "input"],
  "an edge": ["guard", "target", "reenter", "actions", "meta"],
};

function refuse(where: string, problem: string): never {
  throw new Error(`The chart can't be loaded, because of ${where}: ${problem}`);
}

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function listOf<T>(some: OneOrMany<T> | undefined): readonly T[] {
  if (some === undefined) return [];
  return Array.isArray(some) ? some : [some as T];
}

function checkKeys(where: string, kind: keyof typeof SUPPORTED_KEYS, config: unknown): void {
  const supported = SUPPORTED_KEYS[kind];
  const advice = `It takes only ${supported.join(", ")}.`;
  if (!isObject(config)) refuse(where, `${kind} must be one object. ${advice}`);
  const stray = Object.keys(config).find((key) => !supported.includes(key));
  if (stray !== undefined) refuse(where, `\`${stray}\` is not supported on ${kind}. ${advice}`);
}

function checkGuard(where: string, guard: Guard): void {
  if (typeof guard === "string") {
    if (!Object.hasOwn(guards, guard)) refuse(where, `guards/ has no guard "${guard}".`);
    return;
  }
  if (isObject(guard) && Object.keys(guard).length === 1) {
    if ("not" in guard) return checkGuard(where, guard.not);
    if ("and" in guard) return guard.and.forEach((operand) => checkGuard(where, operand));
  }
  refuse(where, "a guard must be a name from guards/, or an `and` or a `not` from setup.ts.");
}

function loadActions(where: string, some: OneOrMany<Action> | undefined): readonly Action[] {
  for (const action of listOf(some)) {
    if (typeof action === "string") {
      if (!Object.hasOwn(actions, action)) refuse(where, `actions/ has no action "${action}".`);
    } else if (!isObject(action) || action.type !== "recordReason" || !isObject(action.params)) {
      const advice = "Actions only update the context. Anything else is an actor's work.";
      refuse(where, `an action must be a name from actions/, or a \`because\`. ${advice}`);
    }
  }
  return listOf(some);
}

/** `source` is left out for the root, which names its children with a leading dot. */
function targetOf(where: string, { target, reenter }: EdgeConfig, source?: State): State | undefined {
  const prefix = source ? "" : ".";
  const state = STATES.find((name) => prefix + name === target);
  if (target !== undefined && !state) refuse(where, `its target must be one state, written like "${prefix}failed".`);
  // Without `reenter`, XState would neither leave the state nor start its actor again.
  const isLoop = state !== undefined && state === source;
  if (isLoop && reenter !== true)
    refuse(where, "an edge to its own state needs `reenter: true`. To stay, leave out the target.");
  if (!isLoop && reenter !== undefined) refuse(where, "`reenter` goes only on an edge to its own state.");
  return state;
}

function loadEdges(where: string, some: OneOrMany<EdgeConfig> | undefined, source?: State): Edge[] {
  // To XState, an event that is listed without an edge is kept from the root's edges.
  if (listOf(some).length === 0) refuse(where, "it has no edge.");
  return listOf(some).map((config) => {
    checkKeys(where, "an edge", config);
    const { guard, meta } = config;
    if (guard !== undefined) checkGuard(where, guard);
    if (!isObject(meta)) refuse(where, "an edge needs its contract from edges.ts, as `meta`.");
    const target = targetOf(where, config, source);
    return { guard, target, actions: loadActions(where, config.actions), contract: meta };
  });
}

function loadTriggers(config: ChartConfig | LiveStateConfig, source?: State): Triggers {
  const owner = source ?? "the root";
  const on = new Map<string, Edge[]>();
  for (const [type, edges] of Object.entries<OneOrMany<EdgeConfig>>(config.on ?? {})) {
    const where = `${owner}, on "${type}"`;
    if (type === "" || type.includes("*") || type.startsWith("xstate."))
      refuse(where, "name one event of run/events.ts. Wildcards and XState's own events never match.");
    on.set(type, loadEdges(where, edges, source));
  }
  const after = new Map<Delay, Edge[]>();
  for (const [delay, edges] of Object.entries<OneOrMany<EdgeConfig>>(config.after ?? {})) {
    const where = `${owner}, after "${delay}"`;
    if (!Object.hasOwn(deadlines, delay))
      refuse(where, "a delay must be a name from `deadlines`, so that it survives a restart.");
    after.set(delay as Delay, loadEdges(where, edges, source));
  }
  return { on, after };
}

function loadAlways(state: State, config: LiveStateConfig): Edge[] {
  if (config.always === undefined) return [];
  const where = `${state}, always`;
  const edges = loadEdges(where, config.always, state);
  // XState stops taking such an edge once it changes nothing. The stepper would take it for ever.
  if (edges.some(({ target }) => !target)) refuse(where, "an `always` edge needs a target.");
  return edges;
}

function checkInvoke(state: State, invoke: Invoke): void {
  checkKeys(state, "an invoke", invoke);
  if (!ACTORS.includes(invoke.src)) refuse(state, "`src` must be the name of one of the `ACTORS`.");
  if (invoke.input !== undefined && typeof invoke.input !== "function")
    refuse(state, "an invoke's `input` must be a function.");
}

function kindOf(state: State): keyof typeof SUPPORTED_KEYS {
  if (isTerminal(state)) return "a final state";
  return state === "received" ? "the first state" : "a live state";
}

function loadState(state: State, config: LiveStateConfig & { type?: string }): StateNode {
  checkKeys(state, kindOf(state), config);
  if (isTerminal(state) && config.type !== "final") refuse(state, 'it must have `type: "final"`.');
  if (config.invoke !== undefined) checkInvoke(state, config.invoke);
  return {
    description: config.description,
    entry: loadActions(`${state}, entry`, config.entry),
    exit: loadActions(`${state}, exit`, config.exit),
    invoke: config.invoke,
    always: loadAlways(state, config),
    ...loadTriggers(config, state),
  };
}

/** Throws if the chart uses anything that the stepper would not follow. */
export function loadChart(config: ChartConfig): Chart {
  checkKeys("the root", "the root", config);
  if (config.initial !== "received") refuse("the root", 'every run starts in "received".');
  const stray = Object.keys(config.states).find((name) => !STATES.includes(name as State));
  if (stray !== undefined) refuse(stray, "it is not one of the `STATES`, so no record could hold it.");
  const states = Object.fromEntries(STATES.map((state) => [state, loadState(state, config.states[state])]));
  return { config, states: states as Chart["states"], root: loadTriggers(config) };
}
