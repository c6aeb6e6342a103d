import { pause, systemClock } from "../../../base/clock.ts";
import type { LanguageModel } from "../../../base/model.ts";
import type { Execution, LeasedExecution } from "../../../execution/execution.ts";
import { isStoreFault, keepError, NEVER, NoAnswer } from "../../../execution/user-code.ts";
import { deadlineOf, isBackingOff, step as tryStep } from "../../../machines/step.ts";
import type { Fact, RunEvent } from "../../../run/events.ts";
import type { Call, RunRecord } from "../../../run/record.ts";
import { isTerminal } from "../../../run/states.ts";
import { callsWith, liveChildren, reservingCall } from "../../../run/turn.ts";
import { tellParent } from "../../../runtime/family/parent.ts";
import { Attempts } from "./attempts.ts";
import { callIn, RecordedCalls } from "./calls.ts";
import { Divergence } from "./divergence.ts";
import type { RecordedModels } from "./models.ts";
import { OWN_CODE } from "./own-code.ts";
import { RecordedPeople } from "./people.ts";
import { EMPTY_BOOK, type ScratchCopy } from "./scratch.ts";
import type { Surroundings } from "./surroundings.ts";
import type { Outcome, Step, Tape } from "./tape.ts";
import { RecordedThread } from "./thread.ts";

// Takes the place of the driver for one run of a replay. The chart, its guards and the workflow's code are the real
// ones. Where the driver would ask the world, this asks the tape, and where the tape has no answer the replay stops.

type Effect = NonNullable<RunRecord["effect"]>;

/** What a player needs of the session, which makes it. */
export interface Host extends Surroundings {
  admit(player: Player, execution: Execution): Promise<Fact>;
  startChild(parent: Player, call: Call): Promise<{ player: Player; recorded?: Call }>;
  diverge(player: Player, divergence: Divergence): void;
}

const UNADDRESSED: string[] = ["run.cancelled", "worker.lost", "deadline.passed"];
const OUTAGES: string[] = ["provider_unauthorized", "quota_exhausted", "provider_unavailable", "rate_limited"];

const nothing = (): void => {};
const timeOf = ({ first }: Step): number => Date.parse(first.at);
const tookMsOf = ({ first: { budget } }: Step): number => (budget.after.activeMs ?? 0) - (budget.before.activeMs ?? 0);

export class Player {
  readonly copy: ScratchCopy;
  readonly tape: Tape;
  readonly #session: Host;
  readonly #models: RecordedModels;
  readonly #attempts: Attempts;
  readonly #calls: RecordedCalls;
  readonly #people: RecordedPeople;
  readonly #thread: RecordedThread;
  readonly #handoff: LeasedExecution["handoff"] = {};
  /** By their call's id. */
  readonly #children = new Map<string, Player>();
  /** Steps that have not come yet, and that name what they are for: a request, a question or a call. */
  readonly #addressed: Step[];

  constructor(session: Host, copy: ScratchCopy, tape: Tape, models: RecordedModels) {
    this.#session = session;
    this.copy = copy;
    this.tape = tape;
    this.#models = models;
    this.#attempts = new Attempts(session, copy, tape, models);
    this.#calls = new RecordedCalls(tape);
    this.#people = new RecordedPeople(tape);
    this.#thread = new RecordedThread(session.recording.thread, session.originals.store, tape, copy.runId);
    this.#addressed = tape.steps.filter((step) => step.kind === "arrived" && !UNADDRESSED.includes(step.first.trigger));
  }

  execution(): LeasedExecution {
    const execution = this.copy.execution(NEVER);
    const { context } = execution;
    const services = {
      ...execution.services,
      model: this.#session.modelFor(this.#models.modelFor(context.consulting)) as LanguageModel,
      reservations: EMPTY_BOOK,
      fetchedBefore: (ref: string) => this.#models.withFiles.get(ref) ?? (this.#session.live ? undefined : ref),
    };
    return {
      ...execution,
      ...this.#thread.readersFor(context, this.#models.base),
      services,
      handoff: this.#handoff,
      holder: "",
      owe: nothing,
      deliverLate: nothing,
      showText: nothing,
      showProgress: nothing,
      confirmLease: async () => false,
    };
  }

  /** Plays until the run ends, or waits for what the recorded one still waits for. */
  async play(): Promise<void> {
    try {
      while (!isTerminal(this.copy.record.state)) {
        this.#session.signal?.throwIfAborted();
        await this.#followOpenings();
        if (isTerminal(this.copy.record.state) || (await this.#bringArrival())) continue;
        const { effect } = this.copy.record;
        if (effect) await this.#perform(effect);
        else if (!(await this.#moveOn())) return await this.#rest();
      }
    } catch (error) {
      if (error instanceof Divergence) this.#session.diverge(this, error);
      throw error;
    } finally {
      await this.#commit();
      await this.#attempts.noteLateBills();
    }
  }

  async #commit(): Promise<void> {
    if (this.copy.isAhead) await this.copy.commit(null);
  }

  #apply(fact: Fact, atMs: number, fields?: Pick<RunEvent, "effectId" | "tookMs">): void {
    this.#session.clock.atMs = atMs;
    this.copy.apply({ ...fact, ...fields, atMs });
    // No ledger is owed anything, and the family is told here.
    this.copy.record = { ...this.copy.record, unsettled: undefined };
    if (fact.type === "request.built") this.#attempts.noteRequest(fact);
  }

  /** Finds in the recording what the run has just begun, so that what then befell it can come before its outcome. */
  async #followOpenings(): Promise<void> {
    const { context } = this.copy.record;
    for (const request of context.requests ?? []) this.#people.follow(request);
    await this.#attempts.follow();
    const started = [...callsWith(context, "running"), ...callsWith(context, "pending")];
    for (const call of started.filter(({ child }) => !child)) await this.#calls.follow(this.execution(), call);
    for (const call of liveChildren(context)) await this.#tend(call);
  }

  /** A child depends on nothing but its own tape, so it is played to its end at once. Its parent hears of that later. */
  async #tend(call: Call): Promise<void> {
    let child = this.#children.get(call.id);
    if (!child) {
      await this.#commit();
      const started = await this.#session.startChild(this, call);
      child = started.player;
      this.#children.set(call.id, child);
      if (started.recorded) this.#calls.pair(started.recorded, call);
      await child.play();
    }
    if (this.copy.record.context.ending) await child.#stop(this.copy.record.context.nowMs);
  }

  async #stop(atMs: number): Promise<void> {
    if (isTerminal(this.copy.record.state)) return;
    this.#apply({ type: "run.cancelled", code: "cancelled" }, atMs);
    await this.play();
  }

  /** What a child has to tell its parent. */
  async #newsOf(callId: string | undefined): Promise<Fact | undefined> {
    const child = this.#children.get(callId ?? "");
    let fact: Fact | undefined;
    const submit = async (
      _: string,
      factFor: (parent: ScratchCopy) => Promise<Fact | undefined> | Fact | undefined,
    ) => {
      fact = await factFor(this.copy);
    };
    if (child) await tellParent({ submit, setGoing: async () => {} }, child.copy);
    return fact;
  }

  async #factIn(step: Step): Promise<Fact | undefined> {
    const { trigger: type, evidence = {}, facts, reason } = step.first;
    const { signature, detail, result, operator, message = "" } = evidence;
    switch (type) {
      case "approval.decided":
        return this.#people.decisionIn(this.execution(), step);
      case "clarification.answered":
        return this.#people.answerIn(this.execution(), step);
      case "run.steered":
        return { type, message, signature };
      case "run.cancelled":
        return { type, code: reason === "superseded" ? reason : "cancelled", detail, signature };
      case "worker.lost":
      case "deadline.passed":
        return { type };
      case "call.reconciled": {
        const callId = this.#calls.standInFor(callIn(step)?.id ?? "");
        return callId === undefined ? undefined : { type, callId, happened: result !== undefined, result, operator };
      }
      case "call.completed":
      case "receipt.arrived": {
        const callId = this.#calls.standInFor(facts?.outcome?.callId ?? "");
        if (callId === undefined || !facts?.outcome) return undefined;
        if (!this.#children.has(callId)) return { type, outcome: { ...facts.outcome, callId }, signature };
        const news = await this.#newsOf(callId);
        return news?.type === type ? news : undefined;
      }
      default:
        return undefined;
    }
  }

  /** Says no, and leaves the step for later, if the run has no use for it now. */
  async #bring(step: Step): Promise<boolean> {
    const { record, version } = this.copy;
    const atMs = timeOf(step);
    this.#session.clock.atMs = atMs;
    const fact = await this.#factIn(step);
    if (!fact || tryStep(record, { ...fact, atMs }, version + 1).record === record) return false;
    if (fact.type === "worker.lost") this.#attempts.priceLoss(step);
    this.#apply(fact, atMs);
    this.tape.use(step);
    return true;
  }

  /** Brings the next thing that came unasked, if the replay has got as far. Says whether the run or the mark has moved. */
  async #bringArrival(): Promise<boolean> {
    const { tape } = this;
    for (const step of this.#addressed.filter(({ at, isUsed }) => at < tape.mark && !isUsed))
      if (await this.#bring(step)) return true;
    const { next } = tape;
    const { state, effect } = this.copy.record;
    if (next?.kind !== "arrived") return false;
    // A lost worker or a deadline belongs to its state. Anything else comes at the latest when the run needs the world.
    const isTied = next.first.trigger === "worker.lost" || next.first.trigger === "deadline.passed";
    const isEarly = next.first.from !== state && effect !== undefined && (isTied || effect.actor in OWN_CODE);
    if (isEarly) return false;
    if (!(await this.#bring(next))) tape.pass(next);
    return true;
  }

  /** For a run with no work open. Says whether anything is left that could move it. */
  async #moveOn(): Promise<boolean> {
    const { copy, tape } = this;
    const { record } = copy;
    if (isBackingOff(record)) {
      const atMs = deadlineOf(record) ?? 0;
      // A real provider that has asked for a pause gets it.
      if (this.#attempts.hasFailedLive) await pause(systemClock, atMs - record.context.nowMs, this.#session.signal);
      this.#apply({ type: "deadline.passed" }, atMs);
      return true;
    }
    if (tape.next?.kind === "workedOut") {
      tape.pass(tape.next);
      return true;
    }
    for (const step of this.#addressed) if (!step.isUsed && (await this.#bring(step))) return true;
    for (const { id } of liveChildren(record.context)) {
      const news = await this.#newsOf(id);
      if (!news) continue;
      this.#apply(news, record.context.nowMs);
      return true;
    }
    return false;
  }

  /** The replay may be left waiting only for what the run itself waited for to the last. */
  async #rest(): Promise<void> {
    const { state, context } = this.copy.record;
    const recorded = this.tape.original?.record;
    const undecided = context.requests?.find((request) => !this.#people.wasLeftOpen(request));
    if (undecided) throw await this.#people.unrecorded(this.execution(), undecided);
    const hasWaitedSo = (expiry: string): boolean =>
      recorded?.state === state || recorded?.context.failure?.code === expiry;
    if (state === "awaitingClarification" && !hasWaitedSo("clarification_expired")) {
      const after = await this.copy.payloads.get<string>(context.question?.text ?? "");
      throw new Divergence("answer", "The recording has no answer to this question.", { path: "question", after });
    }
    if (state === "awaitingReconciliation" && !hasWaitedSo("reconciliation_expired"))
      throw new Divergence("tool", "The recording does not say whether this write took effect.");
  }

  async #perform({ id, actor }: Effect): Promise<void> {
    const { nowMs } = this.copy.record.context;
    const { fact, step, tookMs = step ? tookMsOf(step) : 0 } = await this.#outcomeOf(actor);
    const atMs = step ? timeOf(step) : nowMs;
    if (this.#attempts.hasFailedLive) await this.#stopAtOutage({ ...fact, atMs, effectId: id, tookMs });
    this.#apply(fact, atMs, { effectId: id, tookMs });
    if (this.copy.record.effect?.id === id) throw new Error(`The chart has no edge for ${fact.type} in a replay.`);
  }

  /** Today's trouble with a provider says nothing of the change. The run may try again, and must not end for it. */
  async #stopAtOutage(event: RunEvent): Promise<void> {
    const { record, version, payloads } = this.copy;
    if (event.type !== "model.failed" || !OUTAGES.includes(event.code)) return;
    if (isBackingOff(tryStep(record, event, version + 1).record)) return;
    const detail = event.detail ? ` ${await payloads.get<string>(event.detail)}` : "";
    throw new Divergence("request", `The live model gave no reply (${event.code}).${detail}`);
  }

  async #outcomeOf(actor: Effect["actor"]): Promise<Outcome> {
    const { tape, copy } = this;
    const execution = this.execution();
    const { context } = execution;
    if (actor === "invocation") return this.#attempts.outcome(execution);
    if (actor === "dispatch") return this.#calls.settle(execution);
    if (actor === "reservation") return this.#calls.reserve(reservingCall(context) as Call);
    if (actor === "approval") {
      const [request] = context.requests?.filter(({ announced }) => !announced) ?? [];
      return this.#people.announce(execution, request as NonNullable<typeof request>);
    }
    const step = tape.workedOutIn(copy.record.state);
    this.#session.clock.atMs = step ? timeOf(step) - tookMsOf(step) : context.nowMs;
    if (actor === "admission") return { fact: await this.#session.admit(this, execution), step };
    try {
      return { fact: await OWN_CODE[actor](execution, tape, step), step };
    } catch (error) {
      if (error instanceof Divergence || isStoreFault(error)) throw error;
      const unanswered = error instanceof NoAnswer || undefined;
      return { fact: { type: "actor.faulted", detail: keepError(execution, error), unanswered }, step };
    }
  }
}
