import { newRecord, step } from "../machines/step.ts";
import { type Budget, DAY_MS } from "../run/budget.ts";
import type { ControlEvent } from "../run/control-event.ts";
import type { RunEvent } from "../run/events.ts";
import type { Call, OpenRequest, RunContext, RunRecord } from "../run/record.ts";
import { callsOf } from "../run/turn.ts";
import { type Units, unitsSpent } from "./lines.ts";
import { FAMILIAR, type Offer, REQUESTER, TENANT } from "./offers/offer.ts";
import { toolNamed, type World } from "./world.ts";

/** What the checker saw happen earlier in the run, so that no invariant has to take the record's word for it. */
export interface Memory {
  fellBack?: boolean;
  askedForWaiver?: boolean;
  wrote?: boolean;
  lastAttempt?: string;
  /** How many messages the run has taken, and whether a model has yet to be sent the latest. */
  steers?: number;
  isSteered?: boolean;
}

export interface Situation {
  record: RunRecord;
  memory: Memory;
}

/** One call of the production `step`, and all that an invariant needs to judge it. */
export interface Transition {
  world: World;
  offer: Offer;
  event: RunEvent;
  before: RunRecord;
  after: RunRecord;
  memory: Memory;
  applied: boolean;
  events: ControlEvent[];
  /** The events that stand for edges of the chart. */
  moves: ControlEvent[];
  spends: Units;
  /** The calls that a dispatch would now run, and those that are now a child's or a client's to carry out. */
  started: Call[];
  /** The calls of which a dispatch would now only ask the store what became of them. */
  closing: Call[];
  opened: OpenRequest[];
}

/** Longer than any wait may be, so that a lifetime ends only when an offer says so. */
const ENDLESS_MS = 1_000_000 * DAY_MS;

export function lifetimeFor({ context }: RunRecord, offer: Offer): number {
  return offer.endsLifetime ? context.nowMs - context.run.createdAtMs : ENDLESS_MS;
}

export function firstSituation({ definition: { id, version, policy, budget } }: World): Situation {
  const run = { id: "run", workflow: id, workflowVersion: version, tenant: TENANT, actor: REQUESTER, salt: "salt" };
  return { record: newRecord({ ...run, createdAtMs: 0 }, structuredClone(policy), { ...budget }), memory: {} };
}

export function take(world: World, { record, memory }: Situation, offer: Offer, limits: Budget): Transition {
  const context: RunContext = { ...record.context, limits };
  if (offer.recurs) context.fingerprints = [...(context.fingerprints ?? []), FAMILIAR];
  if (offer.ruledOut) context.ruledOut = [{ callId: offer.ruledOut, freed: offer.freed }];
  const before = { ...record, context };
  const { fact, atMs = context.nowMs, effectId, tookMs } = offer;
  const event = { ...fact, atMs, effectId, tookMs };
  const { record: after, events, applied } = step(before, event, context.version + 1);

  const isDispatching = after.effect?.actor === "dispatch" && after.effect.id !== before.effect?.id;
  const starts = ({ id, status, child }: Call): boolean => {
    if (status !== "pending") return isDispatching && status === "running";
    const was = callsOf(context).find((call) => call.id === id)?.status;
    return was !== "pending" && was !== "running" && !child?.isFallback;
  };
  const begun = isDispatching || after.context.turn !== context.turn ? callsOf(after.context).filter(starts) : [];
  const closes = ({ id, isClosing, dispatches }: Call): boolean =>
    isClosing === true && callsOf(context).find((call) => call.id === id)?.dispatches === dispatches;
  const isKnown = ({ number }: OpenRequest): boolean => context.requests?.some((old) => old.number === number) === true;
  return {
    world,
    offer,
    event,
    before,
    after,
    memory,
    applied,
    events,
    moves: events.filter(({ kind }) => kind === "transition"),
    spends: unitsSpent(world.definition.budget, context.spent, after.context.spent),
    started: begun.filter((call) => !closes(call)),
    closing: begun.filter(closes),
    opened: after.context.requests?.filter((request) => !isKnown(request)) ?? [],
  };
}

/** Takes an offer under the workflow's own budget. */
export function takeAsIs(world: World, situation: Situation, offer: Offer): Transition {
  const limits = { ...world.definition.budget, lifetimeMs: lifetimeFor(situation.record, offer) };
  return take(world, situation, offer, limits);
}

export function edgeIdsOf({ moves }: Transition): string[] {
  return moves.map(({ transition }) => transition ?? "");
}

export function isWriteCall({ world, before }: Transition, { tool }: Call): boolean {
  return toolNamed(world, before.context, tool)?.risk !== "read";
}

export function isTransactionalCall({ world, before }: Transition, { tool }: Call): boolean {
  return toolNamed(world, before.context, tool)?.transactional === true;
}

function showsWrite(transition: Transition): boolean {
  const { before, after, event } = transition;
  if (event.type === "call.completed" && event.tally) return event.tally.writes !== undefined;
  const isSettling =
    event.type === "calls.settled" || event.type === "call.completed" || before.state === "awaitingReconciliation";
  return (
    isSettling && callsOf(after.context).some((call) => call.status === "succeeded" && isWriteCall(transition, call))
  );
}

/** Whether, after this transition, the run has a message that no request for an answer has held. */
export function isSteeredAfter({ event, after, memory, applied }: Transition): boolean {
  if (event.type === "run.steered" && applied) return true;
  const isSent = event.type === "request.built" && after.state === "invoking";
  return memory.isSteered === true && !(isSent && event.conversation?.steers === memory.steers);
}

/** The children are told at once, so that the next news for them shows as new. */
function withFamilyTold(record: RunRecord): RunRecord {
  if (!record.context.childCount) return record;
  return { ...record, unsettled: record.unsettled?.filter((owed) => !("tell" in owed)) };
}

export function situationAfter(transition: Transition): Situation {
  const { after, memory, moves, opened, event } = transition;
  return {
    record: withFamilyTold(after),
    memory: {
      fellBack: memory.fellBack || moves.some(({ to }) => to === "fallingBack"),
      askedForWaiver: memory.askedForWaiver || (opened.length > 0 && moves.at(-1)?.from === "recoverable"),
      wrote: memory.wrote || showsWrite(transition),
      steers: event.type === "run.steered" ? (memory.steers ?? 0) + 1 : memory.steers,
      isSteered: isSteeredAfter(transition),
      lastAttempt: after.context.attempt?.id ?? memory.lastAttempt,
    },
  };
}
