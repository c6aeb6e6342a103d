import type { RunContext } from "../run/record.ts";

/** The fields that an action changes. `undefined` clears one. */
export type Update = Partial<RunContext>;

/** Applies updates in order, each to the result of the one before. */
export function inOrder(context: RunContext, ...actions: ((context: RunContext) => Update)[]): RunContext {
  return actions.reduce((current, action) => ({ ...current, ...action(current) }), context);
}
