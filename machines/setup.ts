import { assign, fromCallback, setup } from "xstate";
import { actions } from "../actions/index.ts";
import type { Update } from "../actions/update.ts";
import { expiryOf } from "../contract/approval.ts";
import { PawlError } from "../contract/errors.ts";
import type { RunEvent } from "../contract/events.ts";
import type { DenialCode, FailureCode } from "../contract/reasons.ts";
import type { OpenRequest, Remedy, RunContext } from "../contract/record.ts";
import { ACTORS } from "../contract/states.ts";
import { guards } from "../guards/index.ts";

// Binds the pure guards and actions to XState, of which they know nothing.

type Pure<R> = (context: RunContext, event: never) => R;
type Cause = { code: FailureCode | DenialCode; remedy: Remedy };
type Args = { context: RunContext; event: RunEvent };

function bind<K extends string, V, B>(table: Record<K, V>, lift: (value: V) => B): Record<K, B> {
  return Object.fromEntries(Object.entries<V>(table).map(([name, value]) => [name, lift(value)])) as Record<K, B>;
}

function update<Params>(change: (args: Args, params: Params) => Update) {
  return assign<RunContext, RunEvent, Params & undefined, RunEvent, never>(change);
}

/** When each of the chart's delays ends. They are read from the record, so they survive a restart. */
export const deadlines = {
  lifetime: ({ run, limits, ending }) => (ending ? Infinity : run.createdAtMs + limits.lifetimeMs),
  backoff: ({ untilMs }) => untilMs ?? Infinity,
  patience: ({ untilMs }) => untilMs ?? Infinity,
  expiry: ({ requests = [] }) => Math.min(...requests.map(expiryOf)),
} satisfies Record<string, (context: RunContext) => number>;

// A live actor starts its children before anyone can store its state, so the harness runs these itself.
const runByHarness = fromCallback<RunEvent, unknown>(() => {
  throw new PawlError("invalid_argument", "controlLoop can't run as a live actor. Use runLogic(harness, workflow).");
});

export const chart = setup({
  types: { context: {} as RunContext, events: {} as RunEvent, input: {} as RunContext },
  guards: bind(
    guards,
    (guard: Pure<boolean>) =>
      ({ context, event }: Args) =>
        guard(context, event as never),
  ),
  actions: {
    ...bind(actions, (action: Pure<Update>) =>
      update<unknown>(({ context, event }) => action(context, event as never)),
    ),
    blame: assign((_, failure: Cause) => ({ failure })),
  },
  actors: Object.fromEntries(ACTORS.map((name) => [name, runByHarness])) as Record<
    (typeof ACTORS)[number],
    typeof runByHarness
  >,
  delays: bind(
    deadlines,
    (endOf) =>
      ({ context }: Args) =>
        endOf(context) - context.nowMs,
  ),
});

export function unannouncedRequest({ context }: Pick<Args, "context">): OpenRequest | undefined {
  return context.requests?.find((request) => !request.announced);
}

/** The action of an edge whose reason is always the same. */
export function because(code: Cause["code"], remedy: Remedy = "stop"): { type: "blame"; params: Cause } {
  return { type: "blame", params: { code, remedy } };
}
