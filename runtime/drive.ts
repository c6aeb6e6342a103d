import { actors } from "../actors/index.ts";
import type { Assignment } from "../actors/job.ts";
import { isStoreFault, keepError } from "../actors/user-code.ts";
import type { Fact, RunEvent } from "../contract/events.ts";
import type { Payloads } from "../contract/payloads.ts";
import type { RunRecord, Unsettled } from "../contract/record.ts";
import { OUTWARD_ACTORS } from "../contract/states.ts";
import { Journal } from "./journal.ts";
import { settleCharges } from "./settlement.ts";
import type { Tenure } from "./tenure.ts";
import { TextWriter } from "./text-writer.ts";

type Effect = NonNullable<RunRecord["effect"]>;

export interface DriveHooks {
  /** Submits a fact that this drive can no longer commit itself. */
  deliver(fact: Fact & Pick<RunEvent, "effectId">, payloads: Payloads): Promise<unknown>;
  /** Runs once a new run is admitted, before anything of it is stored. */
  onAdmitted?(): Promise<void>;
  /** Someone is waiting for the run to be stored, so its first commit is not put off behind slow work. */
  onStored?(): void;
}

/**
 * The commit loop: step, commit, act, and step again on what the actor says. It decides nothing. Steps whose actors
 * can be run again for free ride along in the next commit.
 */
export class Drive {
  readonly #tenure: Tenure;
  readonly #hooks: DriveHooks;
  readonly #text: TextWriter;
  readonly #handoff: Assignment["handoff"] = {};
  readonly #lateFacts: Promise<Fact | undefined>[] = [];
  #journal: Journal;
  /** The first event since the last commit. All later ones follow from it. */
  #cause: { event: RunEvent; charges: Unsettled[]; isOutward: boolean } | undefined;

  constructor(journal: Journal, tenure: Tenure, hooks: DriveHooks) {
    this.#journal = journal;
    this.#tenure = tenure;
    this.#hooks = hooks;
    this.#text = new TextWriter(journal.core, journal.runId);
  }

  /** Runs until no effect is open. Gives the run as it left it, or undefined if someone else moved it first. */
  async run(): Promise<Journal | undefined> {
    try {
      if (this.#journal.version > 0) await this.#afterCommit();
      for (;;) {
        const { effect } = this.#journal.record;
        const mustCommit = this.#journal.isAhead && (!effect || OUTWARD_ACTORS.includes(effect.actor));
        if (!mustCommit && !effect) return await this.#rest();
        const isCurrent = mustCommit || !effect ? await this.#commit() : await this.#perform(effect);
        if (!isCurrent && !(await this.#catchUp())) return undefined;
      }
    } catch (error) {
      // The reply may be lost with the commit, but it was paid for.
      const charges = this.#cause?.charges ?? [];
      if (charges.length > 0) await settleCharges(this.#journal.core, this.#journal.record.context.run, charges);
      throw error;
    } finally {
      this.#tenure.end();
      const { core, payloads } = this.#journal;
      for (const late of this.#lateFacts)
        late.then((fact) => fact && core.inBackground(this.#hooks.deliver(fact, payloads))).catch(() => {});
    }
  }

  async #commit(): Promise<boolean> {
    const { effect, unsettled } = this.#journal.record;
    if ((await this.#journal.commit(effect || unsettled ? this.#tenure.lease() : null)) !== "committed") return false;
    this.#cause = undefined;
    this.#hooks.onStored?.();
    await this.#afterCommit();
    return true;
  }

  async #afterCommit(): Promise<void> {
    const journal = this.#journal;
    const { unsettled, context } = journal.record;
    if (journal.lease) this.#tenure.keepAlive();
    if (unsettled)
      journal.record = { ...journal.record, unsettled: await settleCharges(journal.core, context.run, unsettled) };
  }

  /** A charge that could not be settled keeps the lease, so that the run falls due and a worker tries again. */
  async #rest(): Promise<Journal> {
    const { lease, record, core } = this.#journal;
    if (lease && !record.unsettled) await this.#tenure.release().catch((error: unknown) => core.report(error));
    return this.#journal;
  }

  async #perform({ id, actor }: Effect): Promise<boolean> {
    const journal = this.#journal;
    const { core } = journal;
    const charges: Unsettled[] = [];
    const job = this.#assignment(charges);
    const startedAtMs = core.now();
    const working = actors[actor](job);
    const isUrgent =
      this.#cause?.isOutward || (this.#hooks.onStored && journal.version === 0 && journal.record.sequence > 0);
    // A paid reply or a tool's result is not left uncommitted behind slow work.
    if (isUrgent && (await isSlow(working)) && !(await this.#commit())) return false;
    let fact: Fact;
    try {
      fact = await working;
    } catch (error) {
      if (actor === "admission" || actor === "dispatch" || isStoreFault(error)) throw error;
      fact = { type: "actor.faulted", detail: keepError(job, error) };
    }
    if (this.#text.flushed) await this.#text.flushed;

    const atMs = core.now();
    const event = Object.assign(fact, { atMs, effectId: id, tookMs: atMs - startedAtMs });
    this.#cause ??= { event, charges, isOutward: OUTWARD_ACTORS.includes(actor) };
    if (this.#tenure.signal.aborted) return false;
    if (!this.#apply(event, charges) && !journal.isAhead)
      throw new Error(`The chart has no edge for ${fact.type} in ${journal.record.state}.`);
    if (this.#hooks.onAdmitted && fact.type === "request.admitted") await this.#hooks.onAdmitted();
    return true;
  }

  #assignment(charges: Unsettled[]): Assignment {
    const { context, definition, payloads, services, signal } = this.#journal.job(this.#tenure.signal);
    return {
      context,
      definition,
      payloads,
      services,
      signal,
      handoff: this.#handoff,
      owe: (charge) => charges.push(charge),
      deliverLate: (fact) => this.#lateFacts.push(fact),
      confirmLease: () => this.#tenure.renew(),
      showText: (attempt, text) => this.#text.write(attempt, text),
    };
  }

  #apply(event: RunEvent, charges: Unsettled[]): boolean {
    const journal = this.#journal;
    if (charges.length > 0)
      journal.record = { ...journal.record, unsettled: [...(journal.record.unsettled ?? []), ...charges] };
    const applied = journal.apply(event);
    // A deadline may have ended the run under a write.
    if (!applied) this.#lateFacts.push(...receiptsIn(event).map((fact) => Promise.resolve(fact)));
    return applied;
  }

  /** After a conflict: steps again from what is stored if the run is still this drive's, and otherwise lets go of it. */
  async #catchUp(): Promise<boolean> {
    const { core, runId, payloads, version, record } = this.#journal;
    const cause = this.#cause;
    const stored = version > 0 ? await Journal.open(core, runId, payloads) : undefined;
    if (stored?.lease?.holder === this.#tenure.holder && !this.#tenure.signal.aborted) {
      this.#journal = stored;
      if (cause) this.#apply(cause.event, cause.charges);
      return true;
    }
    this.#tenure.lose();
    if (!cause?.isOutward) return false;
    await settleCharges(core, record.context.run, cause.charges);
    const receipts = receiptsIn(cause.event);
    // With an id that no effect has, the event is recorded as late whatever has become of the run.
    for (const fact of receipts.length > 0 ? receipts : [{ ...cause.event, effectId: -1 }])
      await this.#hooks.deliver(fact, payloads);
    return false;
  }
}

function receiptsIn(event: RunEvent): Fact[] {
  const known = event.type === "calls.settled" ? event.outcomes.filter(({ status }) => status !== "unknown") : [];
  return known.map((outcome) => ({ type: "receipt.arrived", outcome }));
}

/** Slow is whatever waits for a timer or for I/O, and so outlasts this turn of the event loop. */
function isSlow(work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const turn = setImmediate(resolve, true);
    const finish = (): void => {
      clearImmediate(turn);
      resolve(false);
    };
    work.then(finish, finish);
  });
}
