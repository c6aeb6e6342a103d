import { systemClock } from "../../../base/clock.ts";
import { archiveTurn } from "../../../execution/calls/history.ts";
import { providerCallsIn } from "../../../execution/calls/provider-calls.ts";
import type { Execution, LeasedExecution } from "../../../execution/execution.ts";
import type { StoredReply } from "../../../run/conversation/replies.ts";
import type { Fact } from "../../../run/events.ts";
import type { RunContext } from "../../../run/record.ts";
import { NO_USAGE } from "../../../transport/usage.ts";
import type { ReplayedCall } from "../report.ts";
import { Divergence } from "./divergence.ts";
import { addSpend } from "./live.ts";
import type { RecordedAttempt, RecordedModels } from "./models.ts";
import type { ScratchCopy } from "./scratch.ts";
import type { Surroundings } from "./surroundings.ts";
import type { Outcome, Step, Tape } from "./tape.ts";

/** What a recorded attempt came to, as the fact that the replay's own attempt reports. */
async function outcomeOfAttempt(execution: Execution, { first }: Step): Promise<Fact> {
  const { context, payloads } = execution;
  const { usage = NO_USAGE, budget, evidence: { reply, detail } = {}, facts } = first;
  const spent = { usage, cost: (budget.after.cost ?? 0) - (budget.before.cost ?? 0), attemptId: context.attempt?.id };
  if (reply !== undefined) {
    const providerCalls = providerCallsIn(execution, await payloads.get<StoredReply>(reply));
    return { type: "model.replied", reply, providerCalls, ...spent };
  }
  const { paused, outputLimit, ...failure } = facts?.failure ?? {};
  const cutOff = outputLimit?.cutOff;
  const isThisCutOff = cutOff !== undefined && cutOff.request === first.attempt?.request;
  return {
    type: "model.failed",
    code: first.reason as Fact<"model.failed">["code"],
    detail,
    ...failure,
    ...spent,
    outputLimit: isThisCutOff
      ? outputLimit && { ...outputLimit, cutOff: { ...cutOff, request: context.attempt?.request ?? "" } }
      : outputLimit,
    paused: paused === undefined ? undefined : { reply: paused, previous: archiveTurn(execution) },
  };
}

function purposeOf({ consulting, attemptType }: RunContext): string {
  return consulting === undefined ? attemptType : consulting.replace(/^\((.*)\)$/, "$1");
}

interface OpenAttempt {
  call: ReplayedCall;
  /** The recorded attempt that sent the same request. */
  same?: RecordedAttempt;
  /** What to report if nothing answers it. */
  divergence: Divergence;
}

/** The model calls of one replayed run. Each is answered by the recording, by the live model, or not at all. */
export class Attempts {
  /** The latest call went to a real provider, which failed. */
  hasFailedLive = false;
  readonly #session: Surroundings;
  readonly #copy: ScratchCopy;
  readonly #tape: Tape;
  readonly #models: RecordedModels;
  #request: Fact<"request.built">["stored"];
  #latest: OpenAttempt | undefined;
  /** By the id of a recorded attempt that was given up: that of the replay's. */
  readonly #givenUp = new Map<string | undefined, string>();

  constructor(session: Surroundings, copy: ScratchCopy, tape: Tape, models: RecordedModels) {
    this.#session = session;
    this.#copy = copy;
    this.#tape = tape;
    this.#models = models;
  }

  noteRequest({ stored }: Fact<"request.built">): void {
    this.#request = stored;
  }

  /** Looks up an attempt that has just been opened, and moves the tape's mark there. */
  async follow(): Promise<void> {
    const [copy, tape, { live, reusesReplies, modelCalls }] = [this.#copy, this.#tape, this.#session];
    const { context } = copy.record;
    const { attempt: { id } = {}, attemptType: type, consulting } = context;
    if (id === undefined || id === this.#latest?.call.attemptId) return;
    await copy.commit(null);
    const { recorded, contrast } = await this.#models.find(copy, { ...this.#request, type, id, consulting });
    const same = reusesReplies && !contrast ? recorded : undefined;
    const recordedAs = recorded && { runId: tape.original?.runId ?? "", attemptId: recorded.attempt.id ?? "" };
    const call: ReplayedCall = { runId: copy.runId, attemptId: id, source: same ? "recording" : "none", recordedAs };
    modelCalls.push(call);
    const lack = contrast ? "differs from the recorded one" : "has no reply in the recording";
    const divergence = new Divergence("request", `The model's request (${purposeOf(context)}) ${lack}.`, contrast);
    if (!same && !live) throw divergence;
    this.#latest = { call, same, divergence };
    if (!recorded) return;
    recorded.isTaken = true;
    tape.pass(recorded.opening);
    if (same && !same.closing) this.#givenUp.set(same.attempt.id, id);
    // A live call stands where the recorded one stood, but does not share the loss of its worker.
    if (!same && tape.next?.first.trigger === "worker.lost") tape.use(tape.next);
  }

  async outcome(execution: LeasedExecution): Promise<Outcome> {
    const [tape, { live, liveSpend, signal = execution.signal }] = [this.#tape, this.#session];
    const { call, same, divergence } = this.#latest as OpenAttempt;
    this.hasFailedLive = false;
    if (same?.closing) return { fact: await outcomeOfAttempt(execution, same.closing), step: tape.use(same.closing) };
    // Also where the recorded attempt was given up, for something that has not befallen the replay.
    call.source = "none";
    if (!live) throw divergence;
    const { next } = tape;
    const step = next?.first.from === "invoking" && next.kind === "fetched" ? tape.use(next) : undefined;
    const startedAtMs = systemClock.now();
    const fact = await live.call({ ...execution, signal }, (spent) => {
      call.source = "live";
      addSpend(liveSpend, spent);
    });
    signal.throwIfAborted();
    this.hasFailedLive = fact.type === "model.failed";
    return { fact, step, tookMs: systemClock.now() - startedAtMs };
  }

  /** The budget pays the most that a lost attempt could have come to. That followed from the tenant's balance too. */
  priceLoss({ first: { budget } }: Step): void {
    const { record } = this.#copy;
    const { attempt } = record.context;
    if (!attempt || !this.#latest?.same) return;
    const grown = (line: "tokens" | "cost"): number => (budget.after[line] ?? 0) - (budget.before[line] ?? 0);
    const most = { outputTokens: Math.max(0, grown("tokens") - attempt.inputTokens), cost: grown("cost") };
    this.#copy.record = { ...record, context: { ...record.context, attempt: { ...attempt, most } } };
  }

  /** An attempt that was given up may still have been billed, and that counts in the run's usage. */
  async noteLateBills(): Promise<void> {
    const copy = this.#copy;
    for (const { usage, cost, attempt } of this.#tape.events) {
      const attemptId = this.#givenUp.get(attempt?.id);
      if (!usage || cost === undefined || attemptId === undefined) continue;
      this.#givenUp.delete(attempt?.id);
      const bill = { type: "model.failed", code: "call_aborted", usage, cost, attemptId } as const;
      copy.apply({ ...bill, effectId: -1, atMs: copy.record.context.nowMs });
      await copy.note();
    }
  }
}
