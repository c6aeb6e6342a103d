import { lazy } from "../../../base/lazy.ts";
import { CallHistory } from "../../../execution/calls/history.ts";
import { chartEdges } from "../../../machines/graph.ts";
import { parseRequestId } from "../../../run/approval.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import type { EventType, Fact } from "../../../run/events.ts";
import { isInherited } from "../../../run/lineage.ts";
import type { Call } from "../../../run/record.ts";
import type { State } from "../../../run/states.ts";
import type { WorkingCopy } from "../../../runtime/driver/working-copy.ts";

// A run's log as the steps that it took, with a mark for how far a replay has got.
//
//   worked out   The workflow's own code gave it. A replay runs that code again, and takes only the time from here.
//   fetched      A model, a tool, the approver or the ledger gave it when asked. A replay looks it up by what was asked.
//   arrived      It came unasked: a decision, an answer, a message, a deadline. A replay brings it when the mark is there.
//
// While a replay goes the same way, the mark moves one step at a time. After a detour it jumps to the next step that the
// replay looks up, so that later steps still come in their order and at their times.

export interface Step {
  /** Its place on the tape. */
  at: number;
  kind: "workedOut" | "fetched" | "arrived";
  /** The edge that the trigger took, and that with all the events that followed from it. */
  first: ControlEvent;
  events: ControlEvent[];
  isUsed: boolean;
}

/** What an effect of a replay came to, with the recorded step whose time it takes. */
export interface Outcome {
  fact: Fact;
  step?: Step;
  /** Of a live call. */
  tookMs?: number;
}

// biome-ignore format: a list of names.
const FETCHED: EventType[] = [
  "model.replied", "model.failed", "calls.settled", "call.reserved", "approver.notified", "approver.failed",
];
// biome-ignore format: a list of names.
const ARRIVED: EventType[] = [
  "approval.decided", "clarification.answered", "call.completed", "call.reconciled", "receipt.arrived",
  "run.steered", "run.cancelled", "worker.lost", "deadline.passed",
];
/** A replay's children are followed directly, and its workflow is the one that it began with. */
const LEFT_OUT: EventType[] = ["child.moved", "run.migrated"];

const followOns = lazy(() => new Set(chartEdges.filter(({ trigger }) => trigger === "always").map(({ id }) => id)));

export const requestIn = ({ first }: Step): number | undefined =>
  parseRequestId(first.approvals?.[0]?.id ?? "")?.number;

function kindOf({ trigger, transition = "", evidence }: ControlEvent): Step["kind"] {
  // A person's decision does the same whether it came through the approver or not. These others only an approver makes.
  const isApprovers = !evidence?.signature || transition.endsWith("Overreach") || transition === "postponeApproval";
  if (FETCHED.includes(trigger) || (trigger === "approval.decided" && isApprovers)) return "fetched";
  return ARRIVED.includes(trigger) ? "arrived" : "workedOut";
}

function stepsOf(events: ControlEvent[]): Step[] {
  const groups: ControlEvent[][] = [];
  for (const event of events.filter(({ kind }) => kind !== "ignored")) {
    if (event.kind === "transition" && !followOns().has(event.transition ?? "")) groups.push([event]);
    else groups.at(-1)?.push(event);
  }
  return groups
    .map((group) => ({ first: group[0] as ControlEvent, events: group }))
    .filter(({ first }) => !LEFT_OUT.includes(first.trigger))
    .map((step, at): Step => ({ ...step, at, kind: kindOf(step.first), isUsed: false }));
}

export class Tape {
  /** Left out for a child that only the replay has started. */
  readonly original: WorkingCopy | undefined;
  readonly events: ControlEvent[];
  readonly steps: Step[];
  /** By id, as they last stood. */
  readonly calls: Map<string, Call>;
  /** The next step that the replay is expected to take. */
  mark = 0;

  constructor(original?: WorkingCopy, events: ControlEvent[] = [], calls: Call[] = []) {
    this.original = original;
    this.events = events;
    this.steps = stepsOf(events);
    this.calls = new Map(calls.map((call) => [call.id, call]));
  }

  static async of(original: WorkingCopy): Promise<Tape> {
    const history = await CallHistory.of({ context: original.record.context, payloads: original.payloads });
    const calls = history.turns().flatMap((turn) => turn.calls);
    return new Tape(original, await original.storedEvents(), calls);
  }

  /** Of a fork: its origin made the call, so the replay has it from the start. */
  isInherited(call: Call): boolean {
    return this.original !== undefined && isInherited(this.original.record.context.run, call);
  }

  get next(): Step | undefined {
    while (this.steps[this.mark]?.isUsed) this.mark++;
    return this.steps[this.mark];
  }

  /** Puts the mark behind a step, unless it is further already. */
  pass(step: Step): void {
    this.mark = Math.max(this.mark, step.at + 1);
  }

  use(step: Step): Step {
    step.isUsed = true;
    this.pass(step);
    return step;
  }

  /** Uses the step that the run worked out in this state, if that comes before anything else from outside. */
  workedOutIn(state: State): Step | undefined {
    for (let at = this.mark, step = this.steps[at]; step; step = this.steps[++at]) {
      if (step.kind === "workedOut" && step.first.from === state) return this.use(step);
      if (step.kind !== "workedOut" && step.first.trigger !== "deadline.passed" && !step.isUsed) return undefined;
    }
    return undefined;
  }

  /** The steps that have a key, in their order. */
  indexBy<Key>(keyOf: (step: Step) => Key | Key[] | undefined): Map<Key, Step[]> {
    const index = new Map<Key, Step[]>();
    for (const step of this.steps) {
      for (const key of new Set([keyOf(step) ?? []].flat() as Key[])) {
        if (!index.has(key)) index.set(key, []);
        index.get(key)?.push(step);
      }
    }
    return index;
  }
}

export const firstUnused = (steps: Step[] | undefined): Step | undefined => steps?.find(({ isUsed }) => !isUsed);
