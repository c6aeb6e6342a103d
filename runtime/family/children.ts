import { admission } from "../../actors/admission.ts";
import { randomHex } from "../../base/digest.ts";
import { PawlError, unless } from "../../base/errors.ts";
import { steersOf } from "../../execution/scope.ts";
import { NEVER } from "../../execution/user-code.ts";
import { newRecord } from "../../machines/step.ts";
import { tighten } from "../../run/budget.ts";
import type { Fact } from "../../run/events.ts";
import type { Call, Child, RunIdentity } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { liveChildren } from "../../run/turn.ts";
import { childLimits } from "../../workflow/children.ts";
import { unclaimedLease } from "../driver/lease.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import { type Messenger, reportLostChild, tellParent } from "./parent.ts";
import { childIdIn } from "./relatives.ts";

// A parent's commit says which children it is to have, and whether they are to stop. It stays due until this file has
// made that so, which any process can do any number of times:
//
//   not stored    It is created, under an id that follows from its parent. If the parent is stopping, it is created
//                 as cancelled, so that a stalled worker can't start it later.
//   live          It is cancelled, if the parent is stopping.
//   ended         Its parent is told.

const CANCELLED: Fact = { type: "run.cancelled", code: "cancelled" };

export async function draftChild(parent: WorkingCopy, call: Call, child: Child): Promise<WorkingCopy> {
  const { env, record } = parent;
  const { run, limits, policy, ending } = record.context;
  const definition = env.catalogue.find(child.workflow, child.version);
  if (!definition && !ending)
    throw new PawlError(
      "unknown_workflow",
      `Run ${run.id} has to start version ${child.version} of "${child.workflow}". Register it; the run waits and is whole.`,
    );
  const { tenant, actor, roles, correlationId, ancestors = [] } = run;
  const identity: RunIdentity = {
    id: childIdIn(record.context, call),
    workflow: child.workflow,
    workflowVersion: child.version,
    tenant,
    actor,
    roles,
    correlationId,
    stream: definition?.options.stream,
    ancestors: [...ancestors, { runId: run.id, workflow: run.workflow, callId: call.id }],
    salt: randomHex(),
    createdAtMs: env.now(),
  };
  const lifetimeMs = Math.max(1, run.createdAtMs + limits.lifetimeMs - identity.createdAtMs);
  const budget = tighten(definition ? childLimits(definition, child.budget) : limits, { ...child.share, lifetimeMs });
  const copy = new WorkingCopy(env, newRecord(identity, definition?.policy ?? policy, budget));
  if (!ending) identity.rawInput = copy.payloads.putText(await parent.payloads.text(child.input));
  return copy;
}

/** No caller is there to try again, so a guard that gives no answer refuses the child, and the parent's model is told. */
async function admit(copy: WorkingCopy): Promise<Fact> {
  const refused: Fact = { type: "request.refused", code: "admission_unavailable" };
  const fact = await admission(copy.execution(NEVER)).catch(unless("admission_unavailable"));
  return (
    fact ?? { ...refused, detail: copy.payloads.put("Its input could not be checked, since a guard gave no answer.") }
  );
}

/** Undefined if another process has created it first. */
async function create(parent: WorkingCopy, call: Call): Promise<WorkingCopy | undefined> {
  const { env } = parent;
  const copy = await draftChild(parent, call, call.child as Child);
  const fact = parent.record.context.ending ? CANCELLED : { ...(await admit(copy)), effectId: 0 };
  copy.apply({ ...fact, atMs: env.now() });
  // A fallback does its parent's own job, so what the requester has said since goes for it too.
  for (const text of call.child?.isFallback && !isTerminal(copy.record.state)
    ? await steersOf(parent.execution(NEVER))
    : [])
    copy.apply({ type: "run.steered", message: copy.payloads.put(text), atMs: env.now() });
  // One that has already ended needs no lease, since its parent stays due until it has been told.
  return (await copy.commit(copy.record.effect ? unclaimedLease(env) : null)) === "committed" ? copy : undefined;
}

/** Another process may be halfway through the same, so this one sees each level to its end before it goes on. */
async function stop(messenger: Messenger, { env, runId }: WorkingCopy): Promise<void> {
  await messenger.submit(runId, ({ record }) =>
    isTerminal(record.state) || record.context.ending ? undefined : CANCELLED,
  );
  const stopping = await WorkingCopy.open(env, runId);
  if (stopping) await tellChildren(messenger, stopping);
  const stopped = await WorkingCopy.open(env, runId);
  if (stopped && isTerminal(stopped.record.state)) await tellParent(messenger, stopped);
}

async function tend(messenger: Messenger, parent: WorkingCopy, call: Call): Promise<void> {
  const { env, record } = parent;
  const stored = await WorkingCopy.open(env, childIdIn(record.context, call));
  const child = stored ?? (await create(parent, call));
  if (!child) return tend(messenger, parent, call);
  if (isTerminal(child.record.state)) return tellParent(messenger, child);
  // A worker that was stalled for long may have created it after its whole tree was erased.
  if (record.context.ending || (!stored && !(await env.store.load(parent.runId)))) await stop(messenger, child);
  else if (!stored) await messenger.setGoing(child);
}

export async function tellChildren(messenger: Messenger, parent: WorkingCopy): Promise<void> {
  const tending = liveChildren(parent.record.context).map((call) =>
    tend(messenger, parent, call).catch((error: unknown) => {
      if (!(error instanceof PawlError && error.code === "record_corrupt")) throw error;
      parent.env.report(error);
      return reportLostChild(messenger, parent, call);
    }),
  );
  // One child's trouble keeps no other from being stopped.
  await Promise.allSettled(tending);
  await Promise.all(tending);
}
