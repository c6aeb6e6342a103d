import { canAffordTakeover } from "../../guards/budget.ts";
import { isWriteInFlight } from "../../guards/calls.ts";
import { step } from "../../machines/step.ts";
import type { RunEvent } from "../../run/events.ts";
import type { ActorName } from "../../run/states.ts";
import type { WorkingCopy } from "./working-copy.ts";

// Where a driver stops short because its process is closing, or its shift is running out.

/** Each model call and each tool call follows from one of these, so a process that is closing stops at them. */
const OPENING_ACTORS: readonly ActorName[] = ["clearance", "screening"];

/** Whether the open effect is left for another process, with nothing of it begun. */
export function stopsAt({ env, record, runId }: WorkingCopy, actor: ActorName): boolean {
  if (actor === "dispatch") return env.declinesWriteIn(record);
  return (env.closing.aborted || env.shift?.hasLeft(runId) === true) && OPENING_ACTORS.includes(actor);
}

/** The step is tried on the side, since once it is committed the write has used up its approval. */
function startsLateWrite({ env, record, version }: WorkingCopy, event: RunEvent): boolean {
  return env.shift !== undefined && env.declinesWriteIn(step(record, event, version + 1).record);
}

/** Whether what an opening actor has said is dropped, for another process to work out again. */
export function comesTooLate(copy: WorkingCopy, actor: ActorName, event: RunEvent): boolean {
  if (!OPENING_ACTORS.includes(actor)) return false;
  return stopsAt(copy, actor) || (event.type === "calls.screened" && startsLateWrite(copy, event));
}

/**
 * A repeat's timeout runs from its commit, so one that is left for a later shift would find its time gone. The write
 * is left as if its worker had died in it, and whoever takes over decides on the repeat.
 */
export function leadsToLateRepeat(copy: WorkingCopy, event: RunEvent): boolean {
  const { context } = copy.record;
  if (event.type !== "calls.settled") return false;
  return isWriteInFlight(context) && canAffordTakeover(context) && startsLateWrite(copy, event);
}
