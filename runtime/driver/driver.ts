import { actors } from "../../actors/index.ts";
import type { LeasedExecution } from "../../execution/execution.ts";
import { isStoreFault, keepError, NoAnswer } from "../../execution/user-code.ts";
import { isWriteInFlight } from "../../guards/calls.ts";
import type { Fact, RunEvent } from "../../run/events.ts";
import type { FamilyNews, RunRecord, Unsettled } from "../../run/record.ts";
import { OUTWARD_ACTORS } from "../../run/states.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import { type HeldLease, lineLease, unclaimedLease } from "./lease.ts";
import { settleOwed, settleUnrecorded } from "./settlement.ts";
import { comesTooLate, leadsToLateRepeat, stopsAt } from "./stopping.ts";
import { TextWriter } from "./text-writer.ts";
import { WorkingCopy } from "./working-copy.ts";

type Effect = NonNullable<RunRecord["effect"]>;

export interface DriverHooks {
  /** Submits a fact that this drive can no longer commit itself. */
  deliver(fact: Fact & Pick<RunEvent, "effectId">, payloads: Payloads): Promise<unknown>;
  /** Tells the run's parent or its children of what was just committed. */
  tellFamily(copy: WorkingCopy, news: FamilyNews): Promise<void>;
  /** The run was left due, since this process is closing. */
  onHandedOver(): Promise<void>;
  /** Runs once a new run is admitted, before anything of it is stored. */
  onAdmitted?(): Promise<void>;
  /** Someone is waiting for the run to be stored, so its first commit is not put off behind slow work. */
  onStored?(): void;
}

/**
 * The commit loop: step, commit, act, and step again on what the actor says. It decides nothing. Steps whose actors
 * can be run again for free ride along in the next commit.
 *
 * Once its run is stored, a driver waits for a store that is away. Closing ends that wait, unless the driver holds a
 * fact that cost money or had an effect, which nobody could learn again.
 */
export class Driver {
  readonly #held: HeldLease;
  readonly #hooks: DriverHooks;
  readonly #text: TextWriter;
  readonly #lateFacts: Promise<Fact | undefined>[] = [];
  readonly #onSettled: (() => void)[] = [];
  #copy: WorkingCopy;
  #handoff: LeasedExecution["handoff"] = {};
  #isLeftInDoubt = false;
  /** The first event since the last commit. All later ones follow from it. */
  #cause: { event: RunEvent; charges: Unsettled[]; isOutward: boolean } | undefined;

  constructor(copy: WorkingCopy, held: HeldLease, hooks: DriverHooks) {
    this.#copy = copy;
    this.#held = held;
    this.#hooks = hooks;
    this.#text = new TextWriter(copy.env, copy.runId);
    copy.waitOutOutages(this.#isWorthWaiting);
  }

  readonly #isWorthWaiting = (): boolean => {
    const { version, env } = this.#copy;
    return version > 0 && (!env.closing.aborted || this.#cause?.isOutward === true);
  };

  /** A write was started only because it ends in time. */
  readonly #cutOff = (): void => {
    if (this.#copy.version > 0 && !isWriteInFlight(this.#copy.record.context)) this.#held.lose();
  };

  /** Runs until no effect is open. Gives the run as it left it, or undefined if someone else moved it first. */
  async run(): Promise<WorkingCopy | undefined> {
    const cutOff = this.#copy.env.shift?.cutOff;
    cutOff?.addEventListener("abort", this.#cutOff);
    try {
      if (this.#copy.version > 0) await this.#afterCommit();
      for (;;) {
        const { effect } = this.#copy.record;
        const mustStop = !effect || stopsAt(this.#copy, effect.actor);
        const mustCommit = this.#copy.isAhead && (mustStop || OUTWARD_ACTORS.includes(effect.actor));
        if (!mustCommit && mustStop) return await (effect ? this.#handOver() : this.#rest());
        const place = !mustCommit && effect && this.#needsTurn(effect) ? await this.#placeInLine() : "first";
        if (place === "behind") return await this.#restInLine();
        const isReady = !mustCommit && effect && place === "first";
        const isCurrent = isReady ? await this.#perform(effect) : await this.#commit();
        if (!isCurrent && !(await this.#catchUp())) return cutOff?.aborted ? await this.#endLease() : undefined;
        if (this.#isLeftInDoubt) return await this.#endLease();
      }
    } catch (error) {
      // The reply may be lost with the commit, but it was paid for.
      const charges = this.#cause?.charges ?? [];
      if (charges.length > 0) await settleUnrecorded(this.#copy.env, this.#copy.record.context.run, charges);
      throw error;
    } finally {
      cutOff?.removeEventListener("abort", this.#cutOff);
      this.#held.end();
      this.#handoff.ticket?.leave();
      this.#announceSettled();
      const { env, payloads } = this.#copy;
      for (const late of this.#lateFacts)
        late.then((fact) => fact && env.inBackground(this.#hooks.deliver(fact, payloads))).catch(() => {});
    }
  }

  /** An outward actor carries out what was decided in the run's turn, and admission comes before the line. */
  #needsTurn({ actor }: Effect): boolean {
    return this.#copy.membership !== undefined && actor !== "admission" && !OUTWARD_ACTORS.includes(actor);
  }

  /** A run that is "outside" the line joins it with its next commit. */
  async #placeInLine(): Promise<"first" | "behind" | "outside"> {
    const { thread, membership, runId, version, isAhead } = this.#copy;
    const head = version === 0 ? undefined : (await thread?.())?.head;
    const at = head?.line.indexOf(runId) ?? -1;
    if (at === 0 && membership) membership.turnId ??= head?.turnId;
    if (at === 0) return "first";
    return at < 0 || isAhead ? "outside" : "behind";
  }

  async #restInLine(): Promise<WorkingCopy> {
    const copy = this.#copy;
    const lease = (copy.lease = lineLease(copy.env));
    await copy.insist(() => this.#held.release(lease));
    return copy;
  }

  async #commit(): Promise<boolean> {
    const { effect, unsettled } = this.#copy.record;
    if ((await this.#copy.commit(effect || unsettled ? this.#held.lease() : null)) !== "committed") return false;
    this.#cause = undefined;
    this.#hooks.onStored?.();
    await this.#afterCommit();
    if (!effect) return true;
    // Both of these take any length of time. The run may have been cancelled meanwhile, and must then start no call.
    const hasToldFamily = OUTWARD_ACTORS.includes(effect.actor) && unsettled?.some((owed) => "tell" in owed);
    return this.#copy.wasResent || hasToldFamily ? this.#confirmLease() : true;
  }

  #confirmLease(): Promise<boolean> {
    const { env, runId } = this.#copy;
    return env.outages.outlast(
      () => this.#held.renew(),
      () => true,
      runId,
    );
  }

  async #afterCommit(): Promise<void> {
    const copy = this.#copy;
    const { unsettled, context } = copy.record;
    if (copy.lease) this.#held.keepAlive();
    if (unsettled) {
      const tellFamily = (news: FamilyNews): Promise<void> => copy.insist(() => this.#hooks.tellFamily(copy, news));
      copy.record = { ...copy.record, unsettled: await settleOwed(copy.env, context.run, unsettled, tellFamily) };
    }
    this.#announceSettled();
  }

  #announceSettled(): void {
    for (const tell of this.#onSettled.splice(0)) tell();
  }

  /** A charge that could not be settled keeps the lease, so that the run falls due and a worker tries again. */
  async #rest(): Promise<WorkingCopy> {
    const { lease, record, env } = this.#copy;
    if (lease && !record.unsettled) await this.#held.release(null).catch((error: unknown) => env.report(error));
    return this.#copy;
  }

  /** Nothing of the open effect has begun, so whoever claims the run needs no takeover. */
  async #handOver(): Promise<undefined> {
    const { env } = this.#copy;
    await this.#held.release(unclaimedLease(env)).catch((error: unknown) => env.report(error));
    await this.#hooks.onHandedOver();
  }

  /** The open effect was cut off or left in doubt, so the next process has to take over. It need not wait for the lease to run out. */
  async #endLease(): Promise<undefined> {
    const { env } = this.#copy;
    // Under a new name, since a store's watchers hear of a new holder and not of a new time.
    const lapsed = { holder: env.newId(), untilMs: env.now() };
    await this.#held.release(lapsed).catch((error: unknown) => env.report(error));
  }

  async #perform({ id, actor }: Effect): Promise<boolean> {
    const copy = this.#copy;
    const { env } = copy;
    if (actor !== "invocation") this.#handoff.ticket?.leave();
    const charges: Unsettled[] = [];
    const execution = this.#execution(charges);
    const startedAtMs = env.now();
    const working = actors[actor](execution);
    const isUrgent = this.#cause?.isOutward || (this.#hooks.onStored && copy.version === 0 && copy.record.sequence > 0);
    // A paid reply or a tool's result is not left uncommitted behind slow work.
    if (isUrgent && (await isSlow(working)) && !(await this.#commit())) return this.#abandon(working);
    let fact: Fact;
    try {
      fact = await working;
    } catch (error) {
      if (actor === "admission" || actor === "dispatch" || actor === "reservation" || isStoreFault(error)) throw error;
      fact = {
        type: "actor.faulted",
        detail: keepError(execution, error),
        unanswered: error instanceof NoAnswer || undefined,
      };
    }
    if (this.#text.flushed) await this.#text.flushed;
    const atMs = env.now();
    const event = { ...fact, atMs, effectId: id, tookMs: atMs - startedAtMs };
    this.#isLeftInDoubt = leadsToLateRepeat(copy, event);
    if (this.#isLeftInDoubt || comesTooLate(copy, actor, event)) return true;

    this.#cause ??= { event, charges, isOutward: OUTWARD_ACTORS.includes(actor) };
    if (this.#held.signal.aborted) return false;
    if (!this.#apply(event, charges) && !copy.isAhead)
      throw new Error(`The chart has no edge for ${fact.type} in ${copy.record.state}.`);
    if (this.#hooks.onAdmitted && fact.type === "request.admitted") await this.#hooks.onAdmitted();
    return true;
  }

  /** An actor can't be stopped. What it goes on to leave for the next one is out of date, and must not reach it. */
  #abandon(working: Promise<Fact>): false {
    const handoff = this.#handoff;
    const leave = (): void => handoff.ticket?.leave();
    this.#handoff = {};
    leave();
    working.then(leave, leave);
    return false;
  }

  #execution(charges: Unsettled[]): LeasedExecution {
    const execution = this.#copy.execution(this.#held.signal);
    return {
      ...execution,
      holder: this.#held.holder,
      handoff: this.#handoff,
      owe: (charge, onSettled) => {
        charges.push(charge);
        this.#onSettled.push(onSettled);
      },
      deliverLate: (fact) => this.#lateFacts.push(fact),
      confirmLease: () => this.#confirmLease(),
      showText: (attempt, text, kind) => this.#text.write(attempt, text, kind),
      showProgress: (progress) => this.#text.report(execution, progress),
    };
  }

  #apply(event: RunEvent, charges: Unsettled[]): boolean {
    const copy = this.#copy;
    if (charges.length > 0) copy.record = { ...copy.record, unsettled: [...(copy.record.unsettled ?? []), ...charges] };
    const applied = copy.apply(event);
    // A deadline may have ended the run under a write.
    if (!applied) this.#lateFacts.push(...receiptsIn(event).map((fact) => Promise.resolve(fact)));
    return applied;
  }

  /** After a conflict: steps again from what is stored if the run is still this drive's, and otherwise lets go of it. */
  async #catchUp(): Promise<boolean> {
    const { env, runId, payloads, version, record } = this.#copy;
    const cause = this.#cause;
    const stored =
      version > 0 ? await WorkingCopy.openPatiently(env, runId, this.#isWorthWaiting, payloads) : undefined;
    if (stored?.lease?.holder === this.#held.holder && !this.#held.signal.aborted) {
      this.#copy = stored;
      // The run may have lost its thread's turn, or a race for a write, so what it worked out is worked out again.
      if (stored.writeLog && !cause?.isOutward) this.#cause = undefined;
      else if (cause) this.#apply(cause.event, cause.charges);
      return true;
    }
    this.#held.lose();
    if (!cause?.isOutward) return false;
    await settleUnrecorded(env, record.context.run, cause.charges);
    const receipts = receiptsIn(cause.event);
    // With an id that no effect has, the event is recorded as late whatever has become of the run.
    for (const fact of receipts.length > 0 ? receipts : [{ ...cause.event, effectId: -1 }])
      await this.#hooks.deliver(fact, payloads);
    return false;
  }
}

function receiptsIn(event: RunEvent): Fact[] {
  if (event.type !== "calls.settled") return [];
  return event.outcomes.flatMap((outcome) =>
    outcome.status === "unknown" || outcome.status === "pending" ? [] : { type: "receipt.arrived", outcome },
  );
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
