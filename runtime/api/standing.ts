import { deadlineOf } from "../../machines/step.ts";
import { isTerminal } from "../../run/states.ts";
import type { Caller } from "../../run/scope.ts";
import { tokenOf } from "../../run/token.ts";
import { isInLine, isUnclaimed } from "../driver/lease.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { openDescendants } from "../family/relatives.ts";
import { assertAdmin, checked, nameSchema, openFor, type Viewer } from "./access.ts";

/** Work that has been due for no longer than this is likely to be picked up in a moment. */
const GRACE_MS = 5_000;

/** A run that should have moved, and that nobody drives. `wait` or a worker would carry it on. */
export interface Stall {
  /** The run itself, or one of its descendants. */
  runId: string;
  /** "lost": its process stopped renewing its lease. "unclaimed": no process has taken it. "overdue": a deadline has passed. */
  cause: "lost" | "unclaimed" | "overdue";
  since: string;
}

/** Whose a run is, and whether anybody is seeing to it. */
export interface Standing extends Omit<Caller, "roles"> {
  thread?: string;
  stall?: Stall;
  /** It waits for an earlier turn of its thread. */
  isInLine: boolean;
  /** It is live, and this harness has neither its workflow's version nor a migration from it. */
  isParked: boolean;
}

function stallOf({ runId, record, lease, env }: WorkingCopy): Stall | undefined {
  if (isTerminal(record.state)) return undefined;
  const stall = (cause: Stall["cause"], dueAtMs = Infinity, graceMs = GRACE_MS): Stall | undefined =>
    dueAtMs + graceMs <= env.now() ? { runId, cause, since: new Date(dueAtMs).toISOString() } : undefined;
  if (!lease) return stall("overdue", deadlineOf(record));
  return isUnclaimed(lease) || isInLine(lease) ? stall("unclaimed", lease.untilMs) : stall("lost", lease.untilMs, 0);
}

/** Whoever ends the turn ahead calls this one, so it needs no driver until then. */
async function isBehindAnotherTurn({ runId, lease, thread }: WorkingCopy): Promise<boolean> {
  const head = isInLine(lease) ? (await thread?.())?.head : undefined;
  return head !== undefined && head.line.indexOf(runId) > 0;
}

export async function standingOf(env: Environment, viewer: Viewer, runId: string): Promise<Standing> {
  const copy = await openFor(env, viewer, runId);
  const { state, context } = copy.record;
  const { tenant, actor, thread } = context.run;
  const isBehind = await isBehindAnotherTurn(copy);
  const watched = [...(isBehind ? [] : [copy]), ...(await openDescendants(copy))];
  return {
    tenant,
    actor,
    thread,
    stall: watched.map(stallOf).find(Boolean),
    isInLine: isBehind,
    isParked: !isTerminal(state) && !copy.definition && !env.catalogue.successorOf(context),
  };
}

export async function completionTokenOf(
  env: Environment,
  viewer: Viewer,
  runId: string,
  callId: string,
): Promise<string> {
  assertAdmin(viewer, "read a call's token");
  const { record } = await openFor(env, viewer, runId);
  return tokenOf(record.context.run, checked(nameSchema(), callId, "The call's id"));
}
