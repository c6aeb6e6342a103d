import { unless } from "../../base/errors.ts";
import type { Thread } from "../../execution/thread/thread.ts";
import { deadlineOf } from "../../machines/step.ts";
import type { Fact } from "../../run/events.ts";
import { isTerminal } from "../../run/states.ts";
import { liveRunsOf, withPlace } from "../../run/thread/head.ts";
import type { Background } from "../driver/background.ts";
import { isInLine, lineLease } from "../driver/lease.ts";
import { migrate } from "../driver/migration.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { openDescendants } from "../family/relatives.ts";
import { changeOf } from "./registry.ts";

// Keeps a thread's line moving. A run that is not first holds no process and no slot: it rests in the store, due again
// in a few seconds. Whoever ends a turn calls the next run at once. If that process dies first, the next run's own time
// comes. Each run in line then also looks at the first, so a thread needs no worker to get past a crash.

/** What the line needs of the coordinator, which calls it. */
interface Coordinator {
  env: Environment;
  background: Background;
  isDriving(runId: string): boolean;
  enqueue(copy: WorkingCopy): Promise<void>;
  submit(runId: string, eventFor: (copy: WorkingCopy) => Fact | undefined): Promise<unknown>;
}

const unlessUnusable = unless("unknown_workflow", "record_corrupt", "format_too_new");

/**
 * Puts a run that is parked or unreadable out of the line, once no other process has taken it for a whole lease. That
 * is a commit of the run, with its record unchanged, so a driver that still believes in its turn meets a conflict.
 */
async function putAside(env: Environment, key: string, runId: string, deadlineAtMs: number): Promise<boolean> {
  const { store } = env;
  return env.threads.update<boolean>(key, async (thread) => {
    const { head } = thread;
    const turn = thread.log.turnOf(runId);
    if (head?.line[0] !== runId || !turn) return false;
    const stored = await store.load(runId);
    if (!stored) {
      const answer = await env.threads.port.commit(changeOf(thread, withPlace(head, runId, "ended")));
      return answer === "committed" || "thread_conflict";
    }
    const { workflow, createdAtMs } = turn;
    const answer = await store.commit({
      runId,
      id: env.newId(),
      expectedVersion: stored.version,
      ifLeaseEndedByMs: env.now() - env.leaseMs,
      record: stored.record,
      events: "[]",
      payloads: [],
      listing: { workflow, tenant: head.tenant, actor: head.actor, status: "running", createdAtMs },
      lease: "keep",
      deadlineAtMs,
      opened: [],
      closed: [],
      durable: false,
      thread: changeOf(thread, withPlace(head, runId, "waiting")),
    });
    return answer === "thread_conflict" ? answer : answer === "committed";
  });
}

async function call(coordinator: Coordinator, first: WorkingCopy): Promise<void> {
  const { env, lease, runId } = first;
  if (!lease || !isInLine(lease) || lease.untilMs <= env.now()) return;
  first.lease = lineLease(env, 0);
  if (!(await env.store.swapLease(runId, lease.holder, first.lease))) return;
  env.changes.announce(runId);
  await coordinator.enqueue(first);
}

const isUsable = (copy: WorkingCopy): Promise<true | undefined> => migrate(copy).then(() => true, unlessUnusable);

/**
 * A run keeps the turn while its children work, so the line stands still if one of them has lost its worker. Says
 * whether one is parked, and no other process has taken it for a whole lease.
 */
async function rescueChildren({ env, background }: Coordinator, first: WorkingCopy): Promise<boolean> {
  let isStuck = false;
  for (const child of await openDescendants(first)) {
    const lateMs = env.now() - Math.min(child.lease?.untilMs ?? Infinity, deadlineOf(child.record) ?? Infinity);
    if (lateMs < (env.options.queue ? env.leaseMs : 0)) continue;
    if (await isUsable(child)) background.lineUp(child);
    else isStuck ||= lateMs >= env.leaseMs;
  }
  return isStuck;
}

/** An edit cancels the later turns before it is stored. One that came in between has left the conversation with them. */
async function cancelReplaced(coordinator: Coordinator, { head, log }: Thread): Promise<void> {
  const replaced = (head ? liveRunsOf(head) : []).filter((runId) => log.turnOf(runId)?.droppedAt !== undefined);
  const cancel = ({ record: { state, context } }: WorkingCopy) =>
    isTerminal(state) || context.ending ? undefined : ({ type: "run.cancelled", code: "superseded" } as const);
  for (const runId of replaced.reverse()) await coordinator.submit(runId, cancel).catch(unlessUnusable);
}

/** Sets the first run of a thread's line going, if nobody else is about to. */
export async function moveLine(coordinator: Coordinator, key: string): Promise<void> {
  const { env } = coordinator;
  const thread = await env.threads.read(key);
  await cancelReplaced(coordinator, thread);
  const [runId] = thread.head?.line ?? [];
  if (runId === undefined || coordinator.isDriving(runId)) return;
  const first = await WorkingCopy.open(env, runId).catch(unlessUnusable);
  if (first) await call(coordinator, first);
  const deadlineAtMs = (first && deadlineOf(first.record)) ?? env.now();
  const hasParkedChild = first && (await rescueChildren(coordinator, first));
  if (hasParkedChild && (await putAside(env, key, runId, deadlineAtMs))) return moveLine(coordinator, key);

  const lateMs = env.now() - Math.min(first?.lease?.untilMs ?? Infinity, deadlineAtMs);
  // With a queue, the work is the workers', unless none has come for it.
  if (env.closing.aborted || (first && lateMs < (env.options.queue ? env.leaseMs : 0))) return;
  if (first && (await isUsable(first))) return coordinator.background.lineUp(first);
  if (first && lateMs < env.leaseMs) return;
  if (await putAside(env, key, runId, deadlineAtMs)) await moveLine(coordinator, key);
}
