import { actions } from "../actions/index.ts";
import type { Update } from "../actions/update.ts";
import { guards } from "../guards/index.ts";
import { expiryOf } from "../run/approval.ts";
import type { EventType, Fact, RunEvent } from "../run/events.ts";
import type { DenialCode, FailureCode } from "../run/reasons.ts";
import type { OpenRequest, Remedy, RunContext } from "../run/record.ts";
import type { ActorName, State, TerminalState } from "../run/states.ts";
import { callsWith } from "../run/turn.ts";
import type { EdgeContract } from "./edges.ts";

// The language that the chart is written in: the part of XState's config that stepper.ts follows,
// as plain data. The types are Pawl's own, because XState's let any named guard or action stand on
// any edge, whatever it reads of the event.

/** The names of those functions of a table that can be given this event. */
type Accepting<Table, Event> = {
  [Name in keyof Table]: Table[Name] extends (context: RunContext, event: Event) => unknown ? Name : never;
}[keyof Table];

// Left without an event, each of these types takes every guard and action: `never` fits them all.

export type GuardName<Event = never> = Accepting<typeof guards, Event>;
export type ActionName<Event = never> = Accepting<typeof actions, Event>;

export type Guard<Event = never> = GuardOf<GuardName<Event>>;
type GuardOf<Name> = Name | { and: readonly GuardOf<Name>[] } | { not: GuardOf<Name> };

export type Cause = { code: FailureCode | DenialCode; remedy: Remedy };
type Because = { type: "recordReason"; params: Cause };
export type Action<Event = never> = ActionName<Event> | Because;

export type OneOrMany<T> = T | readonly T[];

export interface EdgeConfig<Target = string, Guards = Guard, Actions = Action> {
  guard?: Guards;
  /** Left out: the run stays where it is, and only its context changes. */
  target?: Target;
  /** Goes with a target that is the edge's own state, which is left and entered again. */
  reenter?: true;
  actions?: OneOrMany<Actions>;
  meta: EdgeContract;
}

type Edges<Target, Event> = OneOrMany<EdgeConfig<Target, Guard<Event>, Action<Event>>>;

/** Any event may have led to an `entry`, `exit`, `always` or `after`, so none can count on a field. */
type AnyEvent = Fact;

interface Triggers<Target> {
  on?: { [Type in EventType]?: Edges<Target, RunEvent<Type>> };
  after?: { [Name in Delay]?: Edges<Target, AnyEvent> };
}

export interface Invoke {
  src: ActorName;
  /** An actor that declares an input has work only while there is some. */
  input?: (args: { context: RunContext }) => unknown;
}

export interface LiveStateConfig extends Triggers<State> {
  description: string;
  entry?: OneOrMany<Action<AnyEvent>>;
  exit?: OneOrMany<Action<AnyEvent>>;
  invoke?: Invoke;
  always?: Edges<State, AnyEvent>;
}

interface FinalStateConfig {
  type: "final";
  description: string;
  entry?: OneOrMany<Action<AnyEvent>>;
}

/** Its own `on` and `after` apply in every live state. */
export interface ChartConfig extends Triggers<`.${State}`> {
  id: string;
  initial: "received";
  states: { [Name in State]: Name extends TerminalState ? FinalStateConfig : LiveStateConfig };
}

export const and = <const Operands extends readonly Guard[]>(operands: Operands) => ({ and: operands });
export const not = <const Operand extends Guard>(operand: Operand) => ({ not: operand });

/** The action of an edge whose reason is always the same. */
export function because(code: Cause["code"], remedy: Remedy = "stop"): Because {
  return { type: "recordReason", params: { code, remedy } };
}

export function unannouncedRequest({ context }: { context: RunContext }): OpenRequest | undefined {
  return context.requests?.find((request) => !request.announced);
}

/** When each of the chart's delays ends. They are read from the record, so they survive a restart. */
export const deadlines = {
  lifetime: ({ run, limits, ending }) => (ending ? Infinity : run.createdAtMs + limits.lifetimeMs),
  backoff: ({ untilMs }) => untilMs ?? Infinity,
  patience: ({ untilMs }) => untilMs ?? Infinity,
  postponement: ({ retryAtMs }) => retryAtMs ?? Infinity,
  expiry: ({ requests = [] }) => Math.min(...requests.map(expiryOf)),
  completion: (context) => Math.min(...callsWith(context, "pending").map(({ expiresAtMs = Infinity }) => expiresAtMs)),
} satisfies Record<string, (context: RunContext) => number>;

export type Delay = keyof typeof deadlines;

/** `ChartConfig` has matched each name with its edge's event, so by now any event will do. */
type Table<Name extends string, Result> = Record<Name, (context: RunContext, event: RunEvent) => Result>;

export function holds(guard: Guard, context: RunContext, event: RunEvent): boolean {
  if (typeof guard === "string") return (guards as Table<GuardName, boolean>)[guard](context, event);
  if ("not" in guard) return !holds(guard.not, context, event);
  return guard.and.every((operand) => holds(operand, context, event));
}

export function updateBy(action: Action, context: RunContext, event: RunEvent): Update {
  if (typeof action !== "string") return { failure: action.params };
  return (actions as Table<ActionName, Update>)[action](context, event);
}
