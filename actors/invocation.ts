import { remaining } from "../contract/budget.ts";
import type { Fact } from "../contract/events.ts";
import type { Meter } from "../contract/meter.ts";
import type { ModelOutcome } from "../contract/model.ts";
import { type Metered, metered } from "../transport/metering.ts";
import { boundInputTokens, thinkingTokens } from "../transport/token-estimate.ts";
import { callModel } from "../transport/transport.ts";
import { attemptOf, costOf } from "./allowance.ts";
import type { StoredReply } from "./conversation.ts";
import type { Actor, Assignment, ClearedRequest } from "./job.ts";
import { chatOutcome, type SpanPlan, traced } from "./telemetry.ts";
import { keepError, within } from "./user-code.ts";

/** Time to commit the reply and settle it, or for a takeover to do so, before the hold lapses. */
const SETTLING_MS = 120_000;
const NOTHING = { inputTokens: 0, outputTokens: 0, estimated: false };

function timeoutOf({ context, services }: Assignment): number {
  const lifeLeftMs = context.run.createdAtMs + context.limits.lifetimeMs - services.clock.now();
  return Math.min(services.transport.timeoutMs, remaining(context, "activeMs"), Math.max(1, lifeLeftMs));
}

function send(job: Assignment, { model, request, isProvisional }: ClearedRequest): Promise<ModelOutcome> {
  const { context, services, signal } = job;
  const show = (text: string): void => (isProvisional ? job.showText(context.attempt?.id ?? "", text) : undefined);
  const onText = context.run.stream && context.consulting === undefined ? show : undefined;
  const options = {
    clock: services.clock,
    attempts: services.transport.attempts,
    timeoutMs: timeoutOf(job),
    signal,
    onText,
  };
  const span = (): SpanPlan<ModelOutcome> => ({
    operation: "chat",
    subject: model.modelId,
    attributes: {
      // The AI SDK writes "openai.responses" where the conventions want "openai".
      "gen_ai.provider.name": model.provider.split(".")[0],
      "gen_ai.request.model": model.modelId,
      "gen_ai.request.max_tokens": request.maxOutputTokens,
      "pawl.run.id": context.run.id,
      "pawl.attempt.id": context.attempt?.id,
      "pawl.attempt.type": context.attemptType,
    },
    conclude: chatOutcome,
  });
  return traced(span, () => callModel(model, request, options));
}

function sendMetered(job: Assignment, cleared: ClearedRequest, meter: Meter): Promise<Metered<ModelOutcome>> {
  const { request, model } = cleared;
  const { clock, timeouts } = job.services;
  const usage = {
    inputTokens: boundInputTokens(request),
    outputTokens: (request.maxOutputTokens ?? 0) + thinkingTokens(request),
    estimated: true,
  };
  const expiresAtMs = clock.now() + timeouts.codeMs + timeoutOf(job) + SETTLING_MS;
  const patient: Meter = {
    reserve: async (hold) => within(job, () => meter.reserve(hold)),
    release: async (attempt) => within(job, () => meter.release(attempt)),
    settle: (charge) => meter.settle(charge),
  };
  return metered(patient, { ...attemptOf(job, model), usage, expiresAtMs }, () => send(job, cleared));
}

function report(job: Assignment, { model }: ClearedRequest, outcome: ModelOutcome): Fact {
  const spent = { usage: outcome.usage, cost: costOf(job, model, outcome.usage) };
  const replied = (reply: StoredReply): Fact => {
    try {
      return { type: "model.replied", reply: job.payloads.put(reply), ...spent };
    } catch (error) {
      return { type: "model.failed", code: "reply_malformed", detail: keepError(job, error), ...spent };
    }
  };
  if (outcome.ok) return replied(outcome.reply);
  const { code, message, retryAfterMs } = outcome.failure;
  if (code === "model_refused") return replied({ content: [], refusal: message });
  return { type: "model.failed", code, detail: keepError(job, message), retryAfterMs, ...spent };
}

/** Makes the one attempt that was just committed. */
export const invocation: Actor = async (job) => {
  const { meter, breakers } = job.services;
  const cleared = job.handoff.request;
  if (!cleared) throw new Error("An attempt is made only by the worker that cleared it.");
  job.handoff.request = undefined;

  if (!meter || cleared.byok) {
    const outcome = await send(job, cleared);
    breakers?.record(cleared.breaker, outcome);
    return report(job, cleared, outcome);
  }
  const result = await sendMetered(job, cleared, meter);
  breakers?.record(cleared.breaker, result.refused ? undefined : result.outcome);
  if (result.refused) return { type: "model.failed", code: result.refused, usage: NOTHING, cost: 0 };
  const { id, provider, model, usage } = result.charge;
  job.owe({ id, provider, model, usage });
  return report(job, cleared, result.outcome);
};
