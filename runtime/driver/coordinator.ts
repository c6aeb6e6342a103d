import { type SpanPlan, traced } from "../../execution/telemetry.ts";
import { deadlineOf, familyNewsBetween, isBackingOff, statusOf } from "../../machines/step.ts";
import type { Fact, RunEvent } from "../../run/events.ts";
import type { FamilyNews } from "../../run/record.ts";
import { closingsAfterAll } from "../../run/reservations.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import { Environment } from "../environment.ts";
import { tellChildren } from "../family/children.ts";
import { tellParent } from "../family/parent.ts";
import { noteLateWrite } from "../threads/late-writes.ts";
import { moveLine } from "../threads/line.ts";
import { Background } from "./background.ts";
import { claimFor, isOverdue, successorFor } from "./claims.ts";
import { Driver, type DriverHooks } from "./driver.ts";
import { HeldLease, isInLine, isUnclaimed, unclaimedLease } from "./lease.ts";
import { migrate } from "./migration.ts";
import { settleUnrecorded } from "./settlement.ts";
import { WorkingCopy } from "./working-copy.ts";

const LONGEST_NAP_MS = 1_000;

type Submission = Fact & Pick<RunEvent, "effectId">;

export interface Submitted {
  copy: WorkingCopy;
  applied: boolean;
}

/** One span for each stretch that a process drives. A run that waits or is taken over has several. */
function spanOf({ record: { context }, runId }: WorkingCopy): SpanPlan<WorkingCopy | undefined> {
  const { workflow, workflowVersion } = context.run;
  return {
    operation: "invoke_workflow",
    subject: workflow,
    attributes: { "gen_ai.workflow.name": workflow, "pawl.workflow.version": workflowVersion, "pawl.run.id": runId },
    conclude: (left) => ({
      "pawl.run.state": left?.record.state,
      "error.type": left?.record.state === "failed" ? left.record.context.failure?.code : undefined,
    }),
  };
}

/** Brings events to runs and runs to drivers. Every way in which a run gets going again passes through here. */
export class Coordinator {
  readonly env: Environment;
  readonly background: Background;
  /** Each run's latest drive in this process, and the version from which it began. */
  readonly #drives: Map<string, { held: HeldLease; version: number }>;

  /** A shift's coordinator is given the harness's. */
  constructor(env: Environment, root?: Coordinator) {
    this.env = env;
    this.#drives = root ? root.#drives : new Map();
    this.background = new Background(env, (runId) => this.#resume(runId));
  }

  forShift(deadlineMs: number): Coordinator {
    return new Coordinator(new Environment(this.env.options, { root: this.env, deadlineMs }), this);
  }

  isDriving(runId: string): boolean {
    return this.#drives.has(runId);
  }

  /** Drives a run whose lease is `held`, or which is not stored yet. */
  async drive(copy: WorkingCopy, held: HeldLease, hooks: Partial<DriverHooks> = {}): Promise<WorkingCopy | undefined> {
    const { runId, version } = copy;
    const deliver: DriverHooks["deliver"] = (fact, payloads) => this.submit(runId, () => fact, payloads);
    const onHandedOver = (): Promise<void> => this.enqueue(copy);
    const tellFamily: DriverHooks["tellFamily"] = (committed, news) => this.#tellFamily(committed, news);
    // Of two drives that race to create one keyed run, the first stays the one that a cancellation stops.
    const other = this.#drives.get(runId);
    if (!other || (version > 0 && version >= other.version)) this.#drives.set(runId, { held, version });
    try {
      return await traced(
        () => spanOf(copy),
        () => new Driver(copy, held, { deliver, tellFamily, onHandedOver, ...hooks }).run(),
      );
    } finally {
      if (this.#drives.get(runId)?.held === held) this.#drives.delete(runId);
      this.env.changes.announce(runId);
      this.#moveLineOf(copy);
    }
  }

  #tellFamily(copy: WorkingCopy, { tell }: FamilyNews): Promise<void> {
    return (tell === "parent" ? tellParent : tellChildren)(this, copy);
  }

  /** For a run that has just been stored with work that nobody has begun. */
  async setGoing(copy: WorkingCopy): Promise<void> {
    if (this.env.options.queue) await this.enqueue(copy);
    else this.background.lineUp(copy);
  }

  #moveLineOf({ membership }: WorkingCopy): void {
    if (membership) this.env.inBackground(moveLine(this, membership.key));
  }

  /** Sits out a run's backoffs here, for a caller who waits. On close they are left in the store. */
  async seeThrough(driving: Promise<WorkingCopy | undefined>): Promise<WorkingCopy | undefined> {
    const { env } = this;
    const copy = await driving;
    if (!copy || !isBackingOff(copy.record)) return copy;
    const dueAtMs = deadlineOf(copy.record) ?? 0;
    if (env.shift?.isAtWork(dueAtMs) === false) {
      env.shift.leave(copy.runId);
      return undefined;
    }
    const delayMs = dueAtMs - env.now();
    if (delayMs > 0) {
      // The run may be cancelled meanwhile, here or elsewhere.
      const watch = env.changes.watch(copy.runId);
      await watch.next(Math.min(delayMs, LONGEST_NAP_MS), [env.closing]);
      watch.stop();
    }
    return env.closing.aborted ? undefined : this.seeThrough(this.#resume(copy.runId));
  }

  /** Wakes a run that this process has taken on. Nobody else may ever look at it, so an outage is waited out. */
  async #resume(runId: string): Promise<WorkingCopy | undefined> {
    const copy = await WorkingCopy.openPatiently(this.env, runId, () => !this.env.closing.aborted);
    return copy && this.wake(runId, copy);
  }

  /** The store's due index is the outbox, so a wake-up that can't be enqueued is only late. */
  async enqueue({ record, runId }: WorkingCopy): Promise<void> {
    const wakeUp = { runId, tenant: record.context.run.tenant };
    await this.env.options.queue?.enqueue(wakeUp).catch((error: unknown) => this.env.report(error));
  }

  /**
   * Brings an event from outside to a run, and sets going whatever follows from it. `eventFor` is asked again after
   * each conflict, and gives undefined to leave the run alone. `late` are the payloads of a driver that has lost the run:
   * its fact can't be learnt again, and so is kept until it is stored.
   */
  async submit(
    runId: string,
    eventFor: (copy: WorkingCopy) => Promise<Submission | undefined> | Submission | undefined,
    late?: Payloads,
  ): Promise<Submitted | undefined> {
    const { env } = this;
    const copy = await (late ? WorkingCopy.openPatiently(env, runId, () => true, late) : WorkingCopy.open(env, runId));
    const fact = copy && (await eventFor(copy));
    if (!copy || !fact) return undefined;
    const before = copy.record;
    const applied = copy.apply({ ...fact, atMs: env.now() });
    if (!copy.isAhead) {
      const lateWrite =
        "outcome" in fact && typeof fact.outcome === "object" && fact.outcome.status === "succeeded" && fact.outcome;
      if (lateWrite) await noteLateWrite(copy, lateWrite.callId);
      await copy.note();
      if (lateWrite) {
        // The run has ended, and no commit can carry these.
        const context = { ...copy.record.context, nowMs: env.now() };
        await settleUnrecorded(env, context.run, closingsAfterAll(context, lateWrite.callId));
      }
      return { copy, applied };
    }
    const isDrivable = !env.options.queue && !env.closing.aborted;
    const room = isDrivable && copy.definition ? this.background.takeRoom() : undefined;
    let held: HeldLease | "conflict" | undefined;
    try {
      held = await this.#handOn(copy, room !== undefined);
    } finally {
      if (!(held instanceof HeldLease)) room?.giveBack();
    }
    if (held === "conflict") return this.submit(runId, eventFor, late);
    // The drive steps the copy on, and the caller is to see it as it was committed.
    const committed = { copy: copy.snapshot(), applied };
    if (held) room?.fill(this.drive(copy, held));
    else if (
      isDrivable &&
      isUnclaimed(copy.lease) &&
      (copy.definition ?? env.catalogue.successorOf(copy.record.context))
    )
      this.background.lineUp(copy);
    // Whoever goes on with the run tells its family too. But the caller is to find the tree as this event leaves it.
    for (const news of familyNewsBetween(before, committed.copy.record))
      await this.#tellFamily(committed.copy, news).catch((error: unknown) => env.report(error));
    return committed;
  }

  /** Commits steps that were taken without the lease. Gives the lease if it is this process that goes on. */
  async #handOn(
    copy: WorkingCopy,
    canDriveHere: boolean,
    ifLeaseEndedByMs?: number,
  ): Promise<HeldLease | "conflict" | undefined> {
    const { env } = this;
    const successor = successorFor(copy, canDriveHere);
    const held = successor === "thisProcess" ? new HeldLease(env, copy.runId) : undefined;
    const leaseOf = {
      sameHolder: () => "keep" as const,
      thisProcess: () => held?.lease() ?? null,
      anyWorker: () => unclaimedLease(env),
      nobody: () => null,
    };
    const commit = async (): Promise<boolean> =>
      (await copy.commit(leaseOf[successor](), ifLeaseEndedByMs)) === "committed";
    if (!(await (held ? held.acquireBy(commit) : commit()))) return "conflict";
    // While a slow store's answer was on its way, this process may have begun a drive that follows from the commit.
    const drive = this.#drives.get(copy.runId);
    if (successor !== "sameHolder" && drive && drive.version < copy.version) drive.held.lose();
    if (isUnclaimed(copy.lease)) await this.enqueue(copy);
    if (statusOf(copy.record) !== "running") this.#moveLineOf(copy);
    return held;
  }

  /** Does whatever is due, as `claimFor` decides it, and then drives on. */
  async wake(runId: string, opened?: WorkingCopy): Promise<WorkingCopy | undefined> {
    const copy = opened ?? (await WorkingCopy.open(this.env, runId));
    if (!copy || this.env.shift?.hasLeft(runId)) return undefined;
    const { record } = copy;
    const { holders, outages } = this.env;
    const atMs = this.env.now();
    const claim = claimFor(copy, atMs, (holder) => holders.has(holder) || !outages.trustsLapsedLeases);
    if (claim === "leave") return record.effect && !isInLine(copy.lease) ? undefined : copy;

    // A run whose life is over ends without its workflow, so it needs no migration.
    if (atMs < record.context.run.createdAtMs + record.context.limits.lifetimeMs) await migrate(copy);
    if (isOverdue(record, atMs)) copy.apply({ type: "deadline.passed", atMs });
    if (claim === "takeOver" && copy.hasSameEffect) copy.apply({ type: "worker.lost", atMs });
    if (claim === "takeOver" && this.env.declinesWriteIn(copy.record)) return undefined;

    // Work that is as it was stored needs no commit to change hands.
    if (!copy.isAhead || (claim === "claim" && copy.hasSameEffect)) return this.#swapAndDrive(copy);
    const held = await this.#handOn(copy, true, claim === "takeOver" ? atMs : undefined);
    if (held === "conflict") return undefined;
    if (held) return this.drive(copy, held);
    return copy.record.effect ? undefined : copy;
  }

  async #swapAndDrive(copy: WorkingCopy): Promise<WorkingCopy | undefined> {
    const { lease } = copy;
    const held = lease && new HeldLease(this.env, copy.runId);
    if (!held || !(await held.acquireBy(() => copy.insist(() => held.take(lease.holder))))) return undefined;
    copy.lease = held.lease();
    return this.drive(copy, held);
  }
}
