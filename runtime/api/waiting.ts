import { unless } from "../../base/errors.ts";
import { deadlineOf, isBackingOff, statusOf } from "../../machines/step.ts";
import type { Result } from "../../run/result.ts";
import { liveChildren } from "../../run/turn.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { isUnclaimed } from "../driver/lease.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { tellParent } from "../family/parent.ts";
import { childIdIn } from "../family/relatives.ts";
import { Follower, POLL_MS } from "../follower.ts";
import { openFor, type Viewer } from "./access.ts";
import { viewOf } from "./results.ts";

/** The caller's signal, or a long outage of the store, stops the caller's waiting and leaves the work itself going. */
export function whileCallerWaits<T>({ env, runId }: WorkingCopy, work: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    let hasLeft = false;
    const stopWatching = env.outages.watch(runId, leave);
    const abort = (): void => leave(signal?.reason);
    function stop(): void {
      stopWatching();
      signal?.removeEventListener("abort", abort);
    }
    function leave(error: unknown): void {
      if (hasLeft) return env.report(error);
      hasLeft = true;
      stop();
      reject(error);
    }
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
    work.then((value) => {
      stop();
      resolve(value);
    }, leave);
  });
}

export function isAtRest(copy: WorkingCopy): boolean {
  return statusOf(copy.record) !== "running" && (deadlineOf(copy.record) ?? Infinity) > copy.env.now();
}

interface Patience {
  signal?: AbortSignal;
  /** Gives the run back as soon as it is in another process's hands, and takes unclaimed work from a queue's workers. */
  onlyHere?: boolean;
}

/** With a queue, unclaimed work is the workers'. A waiter takes it only if none has for a whole lease. */
function dueAtMs({ lease, record, env }: WorkingCopy, { onlyHere }: Patience): number {
  const graceMs = isUnclaimed(lease) && env.options.queue && !onlyHere ? env.leaseMs : 0;
  return Math.min((lease?.untilMs ?? Infinity) + graceMs, deadlineOf(record) ?? Infinity);
}

/** Waits for each live child, and says whether this copy of the parent was behind any of them. */
async function followChildren(coordinator: Coordinator, { record }: WorkingCopy, patience: Patience): Promise<boolean> {
  const following = liveChildren(record.context).map(async (call) => {
    const runId = childIdIn(record.context, call);
    // It is missing until whoever holds the parent has created it.
    const child = await restOf(coordinator, undefined, runId, patience).catch(unless("run_not_found"));
    if (!child || !isAtRest(child) || child.version === call.child?.heardAt) return false;
    await tellParent(coordinator, child);
    return true;
  });
  return (await Promise.all(following)).includes(true);
}

/** The run once it ends or waits, with all its descendants. Whenever nobody holds one of them, it is driven here. */
export async function restOf(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  patience: Patience,
): Promise<WorkingCopy> {
  const { env, background } = coordinator;
  const { signal } = patience;
  const follower = new Follower(env, runId);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const copy = await openFor(env, viewer, runId);
      const dueAt = dueAtMs(copy, patience);
      const hasChildren = liveChildren(copy.record.context).length > 0;
      if (hasChildren && dueAt > env.now() && (await followChildren(coordinator, copy, patience))) continue;
      const dueInMs = dueAt - env.now();
      const isDue = dueInMs <= 0;
      const isHere = env.holders.has(copy.lease?.holder ?? "") || isBackingOff(copy.record);
      if (!isDue && (isAtRest(copy) || (patience.onlyHere && !isHere))) return copy;
      if (!coordinator.isDriving(runId)) env.assertOpen(runId);
      const left =
        isDue && (!background.hasInLine(runId) || background.letsJump())
          ? await whileCallerWaits(copy, env.track(coordinator.seeThrough(coordinator.wake(runId, copy))), signal)
          : undefined;
      if (left && isAtRest(left) && liveChildren(left.record.context).length === 0) return left;
      // Neither room in this process nor the creation of a child is a change of this run.
      const withinMs = isDue ? POLL_MS : Math.min(dueInMs, hasChildren ? POLL_MS : Infinity);
      await follower.next({ withinMs }, [signal, env.closing.aborted ? undefined : env.closing]);
    }
  } finally {
    follower.stop();
  }
}

export async function waitFor(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  signal?: AbortSignal,
): Promise<Result> {
  const view = await viewOf(await restOf(coordinator, viewer, runId, { signal }));
  // A descendant has been set going again in the meantime.
  return view.status === "running" ? waitFor(coordinator, viewer, runId, signal) : view;
}
