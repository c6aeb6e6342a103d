import type { ModelOutcome } from "../base/model.ts";
import { ThinkingFilter } from "../base/reasoning.ts";
import { attemptOf, costOf, usageToHold } from "../execution/allowance.ts";
import { archiveTurn } from "../execution/calls/history.ts";
import { providerCallsIn } from "../execution/calls/provider-calls.ts";
import { type Actor, type ClearedRequest, type LeasedExecution, stageOf, timeLeftMs } from "../execution/execution.ts";
import { limitFactsOf, limitFactsOfRefusedHold } from "../execution/output-limit.ts";
import { chatOutcome, providerNameOf, type SpanPlan, traced } from "../execution/telemetry.ts";
import { keepError, within } from "../execution/user-code.ts";
import { isCommentary, shownTextOf } from "../run/conversation/answer.ts";
import type { StoredReply } from "../run/conversation/replies.ts";
import type { Fact } from "../run/events.ts";
import { type Ref, SUMMARISER } from "../run/record.ts";
import type { StreamListeners } from "../transport/draft.ts";
import type { Busy } from "../transport/gates/limiter.ts";
import type { Meter } from "../transport/gates/meter.ts";
import { type HoldPrice, type HoldRefusal, type Metered, metered } from "../transport/gates/metering.ts";
import { callModel } from "../transport/transport.ts";
import { NO_USAGE } from "../transport/usage.ts";

/** Time to commit the reply and settle it, or for a takeover to do so, before the hold lapses. */
const SETTLING_MS = 120_000;

function timeoutOf(execution: LeasedExecution): number {
  return Math.min(execution.services.transport.timeoutMs, timeLeftMs(execution));
}

/** No check reads reasoning, and it may say the very thing that a check would refuse in the text. */
function mayShowReasoning(execution: LeasedExecution): boolean {
  return !execution.context.policy.screensText && stageOf(execution).checks.length === 0;
}

/** Shows as much of a stream as looks like the answer, and notes in the reply what a late reader has to know. */
function previewOf(execution: LeasedExecution): StreamListeners & { mark(reply: StoredReply): StoredReply } {
  const attemptId = execution.context.attempt?.id ?? "";
  const filter = new ThinkingFilter();
  let shown = "";
  let hasReasoned = false;
  const onReasoning = (delta: string): void => {
    hasReasoned = true;
    execution.showText(attemptId, delta, "reasoning");
  };
  return {
    onText(delta, labels) {
      const text = isCommentary(labels) ? "" : filter.take(delta);
      shown += text;
      if (text) execution.showText(attemptId, text);
    },
    onReasoning: mayShowReasoning(execution) ? onReasoning : undefined,
    mark: (reply) => ({
      ...reply,
      ...(hasReasoned && { showsReasoning: true }),
      ...(!shownTextOf(reply).startsWith(shown) && { withdrawn: shown.length }),
    }),
  };
}

/** What an outcome tells the provider's limiter. */
function verdictOn(outcome: ModelOutcome): "served" | Busy | undefined {
  if (outcome.ok) return "served";
  const { isBusy, code, retryAfterMs } = outcome.failure;
  return isBusy ? { code: code === "rate_limited" ? code : "provider_unavailable", retryAfterMs } : undefined;
}

async function send(
  execution: LeasedExecution,
  { model, request, isProvisional }: ClearedRequest,
): Promise<ModelOutcome> {
  const { context, services, signal } = execution;
  const preview = isProvisional ? previewOf(execution) : undefined;
  const onText = preview?.onText ?? (() => {});
  const options = {
    clock: services.clock,
    attempts: services.transport.attempts,
    timeoutMs: timeoutOf(execution),
    signal,
    onText: context.run.stream && context.consulting === undefined ? onText : undefined,
    onReasoning: preview?.onReasoning,
    wantsSources: isProvisional,
  };
  const span = (): SpanPlan<ModelOutcome> => ({
    operation: "chat",
    subject: model.modelId,
    attributes: {
      "gen_ai.provider.name": providerNameOf(model),
      "gen_ai.request.model": model.modelId,
      "gen_ai.request.max_tokens": request.maxOutputTokens,
      "pawl.run.id": context.run.id,
      "pawl.attempt.id": context.attempt?.id,
      "pawl.attempt.type": context.attemptType,
    },
    conclude: chatOutcome,
  });
  const outcome = await traced(span, () => callModel(model, request, options));
  execution.handoff.ticket?.provider?.leave(verdictOn(outcome));
  return preview && outcome.ok ? { ...outcome, reply: preview.mark(outcome.reply) } : outcome;
}

function sendMetered(
  execution: LeasedExecution,
  cleared: ClearedRequest,
  meter: Meter,
  price: () => HoldPrice,
): Promise<Metered<ModelOutcome>> {
  const { request, model } = cleared;
  const { clock, timeouts } = execution.services;
  const usage = usageToHold(execution, model, request);
  const expiresAtMs = clock.now() + timeouts.codeMs + timeoutOf(execution) + SETTLING_MS;
  const balance = meter.price && meter.balance?.bind(meter);
  const patient: Meter = {
    reserve: async (hold) => within(execution, () => meter.reserve(hold)),
    release: async (attempt) => within(execution, () => meter.release(attempt)),
    settle: (charge) => meter.settle(charge),
    balance: balance && (async (tenant) => within(execution, () => balance(tenant))),
  };
  const hold = { ...attemptOf(execution, model), usage, expiresAtMs };
  return metered(patient, hold, price, () => send(execution, cleared));
}

function reportRefusal({ context, handoff }: LeasedExecution, cleared: ClearedRequest, refusal: HoldRefusal): Fact {
  const failed = { type: "model.failed", usage: NO_USAGE, cost: 0 } as const;
  if (refusal === "meter_unavailable") return { ...failed, code: refusal };
  if (refusal === "credit_refused") return { ...failed, code: refusal, ...limitFactsOfRefusedHold(context, cleared) };
  handoff.ticket?.credit?.leave({ code: "credit_refused" });
  return { ...failed, code: "credit_refused", isBusy: true };
}

/** A provider's own tools may take any number of turns. Without them a pause is a mishap, and going on is a replay. */
function interruption(execution: LeasedExecution, reply: Ref): Omit<Fact<"model.failed">, "usage" | "cost"> {
  const paused = execution.context.consulting === undefined ? { reply, previous: archiveTurn(execution) } : undefined;
  return { type: "model.failed", code: "reply_interrupted", retryAfterMs: 0, paused };
}

async function report(execution: LeasedExecution, cleared: ClearedRequest, outcome: ModelOutcome): Promise<Fact> {
  const { model, request } = cleared;
  const { usage } = outcome;
  const spent = { usage, cost: costOf(execution, model, usage), attemptId: execution.context.attempt?.id };
  const { consulting, compaction } = execution.context;
  const summaryOf = consulting === SUMMARISER ? compaction?.drafted?.text : undefined;
  const replied = (reply: StoredReply): Fact => {
    try {
      const ref = execution.payloads.put(summaryOf ? { ...reply, summaryOf } : reply);
      if (reply.paused && !request.tools?.some(({ provider }) => provider))
        return { ...interruption(execution, ref), ...spent };
      return { type: "model.replied", reply: ref, providerCalls: providerCallsIn(execution, reply), ...spent };
    } catch (error) {
      return { type: "model.failed", code: "reply_malformed", detail: keepError(execution, error), ...spent };
    }
  };
  if (outcome.ok) return replied(outcome.reply);
  const { code, message, retryAfterMs, isBusy } = outcome.failure;
  if (code === "model_refused") return replied({ content: [], refusal: message });
  const limits = limitFactsOf(execution.context, cleared, outcome.failure, usage);
  const isTooLarge = code === "request_too_large" && limits.limit === undefined && limits.code === undefined;
  return {
    type: "model.failed",
    code,
    ceiling: isTooLarge ? await cleared.shrink(outcome.failure.window) : undefined,
    detail: keepError(execution, message),
    retryAfterMs,
    isBusy,
    ...spent,
    ...limits,
  };
}

/** Makes the one attempt that was just committed. */
export const invocation: Actor = async (execution) => {
  const { meter, breakers } = execution.services;
  const cleared = execution.handoff.request;
  if (!cleared) throw new Error("An attempt is made only by the worker that cleared it.");
  execution.handoff.request = undefined;

  if (!meter || !cleared.holdPrice) {
    const outcome = await send(execution, cleared);
    breakers?.record(cleared.breaker, outcome);
    return report(execution, cleared, outcome);
  }
  const result = await sendMetered(execution, cleared, meter, cleared.holdPrice);
  breakers?.record(cleared.breaker, result.refused ? undefined : result.outcome);
  if (result.refused) return reportRefusal(execution, cleared, result.refused);
  const { id, provider, model, usage } = result.charge;
  // The next call in line for credit can have it only once this hold is settled.
  const { ticket } = execution.handoff;
  execution.handoff.ticket = undefined;
  execution.owe({ id, provider, model, usage }, () => ticket?.credit?.leave("served"));
  return report(execution, cleared, result.outcome);
};
