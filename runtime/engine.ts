import { type SpanPlan, traced } from "../actors/telemetry.ts";
import type { Fact, RunEvent } from "../contract/events.ts";
import type { Payloads } from "../contract/payloads.ts";
import { isTerminal } from "../contract/states.ts";
import type { Commit } from "../contract/store.ts";
import { deadlineOf } from "../machines/step.ts";
import type { Core } from "./core.ts";
import { Drive, type DriveHooks } from "./drive.ts";
import { Journal } from "./journal.ts";
import { migrate } from "./migration.ts";
import { isOffer, offer, Tenure } from "./tenure.ts";

const LONGEST_NAP_MS = 1_000;

type Submission = Fact & Pick<RunEvent, "effectId">;

export interface Submitted {
  journal: Journal;
  applied: boolean;
}

/** One span for each stretch that a process drives. A run that waits or is taken over has several. */
function spanOf({ record: { context }, runId }: Journal): SpanPlan<Journal | undefined> {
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
export class Engine {
  readonly core: Core;
  readonly #tenures = new Map<string, Tenure>();

  constructor(core: Core) {
    this.core = core;
  }

  isDriving(runId: string): boolean {
    return this.#tenures.has(runId);
  }

  /** Drives a run whose lease `tenure` holds, or which is not stored yet. */
  async drive(journal: Journal, tenure: Tenure, hooks: Partial<DriveHooks> = {}): Promise<Journal | undefined> {
    const { runId } = journal;
    const deliver: DriveHooks["deliver"] = (fact, payloads) => this.submit(runId, () => fact, payloads);
    // Of two drives that race to create one keyed run, the first stays the one that a cancellation stops.
    if (journal.version > 0 || !this.#tenures.has(runId)) this.#tenures.set(runId, tenure);
    try {
      return await traced(
        () => spanOf(journal),
        () => new Drive(journal, tenure, { deliver, ...hooks }).run(),
      );
    } finally {
      if (this.#tenures.get(runId) === tenure) this.#tenures.delete(runId);
      this.core.changes.announce(runId);
    }
  }

  /** Sits out a run's backoffs here, so that it needs no worker. On close they are left in the store. */
  async seeThrough(driving: Promise<Journal | undefined>): Promise<Journal | undefined> {
    const { core } = this;
    const journal = await driving;
    if (journal?.record.state !== "recoverable") return journal;
    const delayMs = (deadlineOf(journal.record) ?? 0) - core.now();
    if (delayMs > 0) {
      // The run may be cancelled meanwhile, here or elsewhere.
      const watch = core.changes.watch(journal.runId);
      await watch.next(Math.min(delayMs, LONGEST_NAP_MS), [core.closing]);
      watch.stop();
    }
    return core.closing.aborted ? undefined : this.seeThrough(this.wake(journal.runId));
  }

  /** The store's due index is the outbox, so a wake-up that can't be enqueued is only late. */
  async enqueue({ record, runId }: Journal): Promise<void> {
    const wakeUp = { runId, tenant: record.context.run.tenant };
    await this.core.options.queue?.enqueue(wakeUp).catch((error: unknown) => this.core.report(error));
  }

  /**
   * Brings an event from outside to a run, and sets going whatever follows from it. `eventFor` is asked again after
   * each conflict, and gives undefined to leave the run alone.
   */
  async submit(
    runId: string,
    eventFor: (journal: Journal) => Promise<Submission | undefined> | Submission | undefined,
    payloads?: Payloads,
  ): Promise<Submitted | undefined> {
    const { core } = this;
    const journal = await Journal.open(core, runId, payloads);
    const fact = journal && (await eventFor(journal));
    if (!journal || !fact) return undefined;
    const applied = journal.apply({ ...fact, atMs: core.now() });
    if (!journal.isAhead) {
      await journal.note();
      return { journal, applied };
    }
    const isDrivable = !core.options.queue && !core.closing.aborted;
    const tenure = await this.#handOn(journal, isDrivable && journal.definition !== undefined);
    if (tenure === "conflict") return this.submit(runId, eventFor, payloads);
    // The drive steps the journal on, and the caller is to see it as it was committed.
    const committed = { journal: journal.snapshot(), applied };
    if (tenure) core.inBackground(this.seeThrough(this.drive(journal, tenure)));
    else if (isDrivable && isOffer(journal.lease) && core.catalogue.successorOf(journal.record.context))
      core.inBackground(this.seeThrough(this.wake(runId)));
    return committed;
  }

  /** Commits steps taken without the lease, and settles who goes on: its holder, this process, a worker or nobody. */
  async #handOn(
    journal: Journal,
    isHere: boolean,
    ifLeaseEndedByMs?: number,
  ): Promise<Tenure | "conflict" | undefined> {
    const { core } = this;
    const { effect, unsettled, state } = journal.record;
    const hasWork = effect !== undefined || unsettled !== undefined || state === "recoverable";
    const tenure = hasWork && isHere && !journal.hasSameEffect ? new Tenure(core, journal.runId) : undefined;
    const lease: Commit["lease"] = journal.hasSameEffect ? "keep" : (tenure?.lease() ?? (hasWork ? offer(core) : null));
    if ((await journal.commit(lease, ifLeaseEndedByMs)) !== "committed") return "conflict";
    if (lease !== "keep") this.#tenures.get(journal.runId)?.lose();
    if (isOffer(journal.lease)) await this.enqueue(journal);
    return tenure;
  }

  /** Does whatever is due: fires a deadline, claims offered work, or takes over from a lost worker. Then drives on. */
  async wake(runId: string, opened?: Journal): Promise<Journal | undefined> {
    const { core } = this;
    const journal = opened ?? (await Journal.open(core, runId));
    if (!journal) return undefined;
    const { lease, record } = journal;
    const atMs = core.now();
    const isOverdue = (deadlineOf(record) ?? Infinity) <= atMs;
    const isUnheld = lease !== null && (isOffer(lease) || lease.untilMs <= atMs);
    if (!isOverdue && !isUnheld) return record.effect ? undefined : journal;

    const isLost = isUnheld && !isOffer(lease) && record.effect !== undefined;
    const hasLifeLeft =
      !isTerminal(record.state) && atMs < record.context.run.createdAtMs + record.context.limits.lifetimeMs;
    if (hasLifeLeft) await migrate(journal);
    if (isOverdue) journal.apply({ type: "deadline.passed", atMs });
    if (isLost && journal.hasSameEffect) journal.apply({ type: "worker.lost", atMs });

    if (!journal.isAhead || (journal.hasSameEffect && isUnheld)) {
      const tenure = new Tenure(core, runId);
      return lease && (await tenure.take(lease.holder))
        ? this.drive(Object.assign(journal, { lease: tenure.lease() }), tenure)
        : undefined;
    }
    const tenure = await this.#handOn(journal, true, isLost ? atMs : undefined);
    if (tenure === "conflict" || (!tenure && journal.record.effect)) return undefined;
    return tenure ? this.drive(journal, tenure) : journal;
  }
}
