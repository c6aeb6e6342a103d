import { and, assign, fromCallback, not, setup } from "xstate";
import { actions } from "../actions/index.ts";
import { PawlError } from "../base/errors.ts";
import { guards } from "../guards/index.ts";
import type { RunEvent } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";
import { ACTORS, type State } from "../run/states.ts";
import { chart } from "./control-loop.ts";
import {
  type ActionName,
  type Cause,
  type Delay,
  deadlines,
  type Guard,
  type GuardName,
  holds,
  updateBy,
} from "./setup.ts";

// The chart as an XState machine, for tools that read machines and for the contract test. It is
// made with XState's documented functions only, and no run depends on it.

type Args = { context: RunContext; event: RunEvent };

function tableOf<Name extends string, Value>(names: readonly Name[], make: (name: Name) => Value) {
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, Value>;
}

function guardFor(guard: Guard): unknown {
  if (typeof guard === "string") return guard;
  return "not" in guard ? not(guardFor(guard.not) as never) : and(guard.and.map(guardFor) as never);
}

/**
 * The config as it was written, but with XState's own `and` and `not`. It does not come from what
 * load.ts made of it, so that the contract test covers load.ts too.
 */
function configFor(part: unknown, key?: string): unknown {
  if (key === "guard") return guardFor(part as Guard);
  if (key === "meta" || typeof part !== "object" || part === null) return part;
  if (Array.isArray(part)) return part.map((item) => configFor(item));
  return Object.fromEntries(Object.entries(part).map(([name, value]) => [name, configFor(value, name)]));
}

// A live actor starts its children before anyone can store its state, so the harness runs these itself.
const runByHarness = fromCallback<RunEvent, unknown>(() => {
  throw new PawlError("invalid_argument", "controlLoop can't run as a live actor. Use runLogic(harness, workflow).");
});

export const controlLoop = setup({
  types: { context: {} as RunContext, events: {} as RunEvent, input: {} as RunContext },
  guards: tableOf(Object.keys(guards) as GuardName[], (name) => (args: Args) => holds(name, args.context, args.event)),
  actions: {
    ...tableOf(Object.keys(actions) as ActionName[], (name) =>
      assign<RunContext, RunEvent, undefined, RunEvent, never>(({ context, event }) => updateBy(name, context, event)),
    ),
    recordReason: assign(({ context, event }, params: Cause) =>
      updateBy({ type: "recordReason", params }, context, event),
    ),
  },
  actors: tableOf(ACTORS, () => runByHarness),
  delays: tableOf(
    Object.keys(deadlines) as Delay[],
    (name) => (args: Args) => deadlines[name](args.context) - args.context.nowMs,
  ),
}).createMachine({
  ...(configFor(chart.config) as { id: "controlLoop"; initial: "received"; states: Record<State, {}> }),
  context: ({ input }) => input,
});
