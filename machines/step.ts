import { type Budget, spend, tighten } from "../run/budget.ts";
import type { ControlEvent } from "../run/control-event.ts";
import type { RunEvent } from "../run/events.ts";
import {
  BLANK_CONTEXT,
  type FamilyNews,
  FORMAT,
  type Policy,
  type RunContext,
  type RunIdentity,
  type RunRecord,
} from "../run/record.ts";
import { closingsBetween } from "../run/reservations.ts";
import type { RunStatus } from "../run/states.ts";
import { isTerminal, isWaiting } from "../run/states.ts";
import { hasWorkingChild, liveChildren } from "../run/turn.ts";
import { describeIgnored, describeMoves } from "./control-events.ts";
import { actorAt, type Deadline, deadlineAt, type Move, movesFrom } from "./stepper.ts";

export interface Step {
  /** The record that was given, if nothing changed. */
  record: RunRecord;
  events: ControlEvent[];
  /** Whether the event itself took an edge. An overdue deadline may have changed the record even if it didn't. */
  applied: boolean;
}

/** A run before its first event. */
export function newRecord(run: RunIdentity, policy: Policy, limits: Budget): RunRecord {
  const usage = { inputTokens: 0, outputTokens: 0, estimated: false };
  const context: RunContext = {
    ...BLANK_CONTEXT,
    run,
    policy,
    limits,
    spent: {},
    usage,
    nowMs: run.createdAtMs,
    version: 0,
    outputs: [],
    attemptType: "first",
  };
  return { format: FORMAT, state: "received", sequence: 0, effect: { id: 0, actor: "admission" }, context };
}

/** When the run next has to move without being told to. */
export function deadlineOf(record: RunRecord): number | undefined {
  return isTerminal(record.state) ? undefined : deadlineAt(record)?.atMs;
}

export function statusOf({ state, effect, context }: RunRecord): RunStatus {
  if (isTerminal(state)) return state;
  const isIdle = !effect && context.retryAtMs === undefined && !hasWorkingChild(context);
  return isWaiting(state) && isIdle ? "waiting" : "running";
}

/** It has no work open and waits for nobody, so only its deadline moves it. */
export function isBackingOff({ state, effect, context }: RunRecord): boolean {
  return !effect && (state === "recoverable" || context.retryAtMs !== undefined);
}

/** Whom a change has to be told: the parent of each change of status, and the children of their start and their end. */
export function familyNewsBetween(before: RunRecord, after: RunRecord): FamilyNews[] {
  const { run, childCount, ending } = after.context;
  const news: FamilyNews[] = [];
  const isStopping = ending !== before.context.ending && liveChildren(after.context).length > 0;
  if (isStopping || childCount !== before.context.childCount) news.push({ tell: "children" });
  if (run.ancestors && statusOf(before) !== statusOf(after)) news.push({ tell: "parent" });
  return news;
}

/**
 * Decides what an event does to a run. It is pure: nothing is stored, started or read here.
 * `version` is the one under which the result will be committed.
 */
export function step(record: RunRecord, event: RunEvent, version: number): Step {
  if (isTerminal(record.state)) return ignore(record, event, "run_ended");

  const deadline = deadlineAt(record);
  if (deadline && deadline.atMs <= event.atMs) {
    const fired = apply(record, { type: "deadline.passed", atMs: event.atMs, rules: event.rules }, version, deadline);
    // An overdue deadline beats whatever arrives after it.
    if (fired.applied) {
      const then = step(fired.record, event, version);
      if (event.type === "deadline.passed" && !then.applied) return fired;
      return { ...then, events: [...fired.events, ...then.events] };
    }
  }

  if (event.effectId !== undefined && event.effectId !== record.effect?.id)
    return ignore(record, event, "effect_closed");
  return apply(record, event, version);
}

function ignore(record: RunRecord, event: RunEvent, reason: "run_ended" | "effect_closed" | "not_applicable"): Step {
  return { record, events: [describeIgnored(record, event, reason)], applied: false };
}

/** What every event brings along, whichever edge it takes: the time, the work it took, and the rules in force. */
function onArrival({ state, context }: RunRecord, event: RunEvent, version: number): RunContext {
  const activeMs = isWaiting(state) ? 0 : (event.tookMs ?? 0);
  return {
    ...context,
    version,
    // Workers' clocks differ, and a run's own time never goes back.
    nowMs: Math.max(context.nowMs, event.atMs),
    policy: event.rules ?? context.policy,
    limits: tighten(context.limits, event.caps),
    spent: activeMs > 0 ? spend(context.spent, { activeMs }) : context.spent,
  };
}

function apply(record: RunRecord, event: RunEvent, version: number, deadline?: Deadline): Step {
  const moves = movesFrom({ state: record.state, context: onArrival(record, event, version) }, event, deadline);
  const last = moves.at(-1);
  if (!last) return ignore(record, event, "not_applicable");
  const events = describeMoves(record, event, moves);
  const sequence = record.sequence + events.length;
  const effect = effectAfter(record, moves, last, event, sequence);
  const closings = moves.flatMap((move, at) => closingsBetween(moves[at - 1] ?? record, move));
  const { unsettled } = record;
  const next: RunRecord = { format: FORMAT, state: last.state, sequence, effect, unsettled, context: last.context };
  const isNew = ({ tell }: FamilyNews): boolean => !unsettled?.some((owed) => "tell" in owed && owed.tell === tell);
  const owed = [...closings, ...familyNewsBetween(record, next).filter(isNew)];
  if (owed.length > 0) next.unsettled = [...(unsettled ?? []), ...owed];
  return { record: next, events, applied: true };
}

/**
 * Entering a state opens its effect. A takeover opens it anew, and so does the end of a postponement. An effect's own
 * result closes it.
 */
function effectAfter(record: RunRecord, moves: Move[], last: Move, event: RunEvent, id: number): RunRecord["effect"] {
  const isResumed = record.context.retryAtMs !== undefined && last.context.retryAtMs === undefined;
  if (event.type === "worker.lost" || isResumed || moves.some((move) => move.entered)) {
    const actor = actorAt(last);
    return actor && { id, actor };
  }
  return event.effectId === undefined ? record.effect : undefined;
}
