import type { LanguageModel, ModelFailure, ModelRequest, OutputRoom, TokenUsage } from "../base/model.ts";
import type { Facts } from "../run/events.ts";
import type { OutputLimit, RunContext } from "../run/record.ts";
import { limitInOptions, thinkingTokens } from "../transport/output-options.ts";

// The output limit that Pawl sets where the user has set none. It starts low, to keep credit holds
// small, and follows what a run finds out:
//
//   a reply is cut off            the next limit is four times as high
//   the provider refuses a limit  the next is the most that it takes
//   the meter refuses a raise     the next is half as high
//
// The record keeps these findings for each model, and the chart decides whether there is a next call.

/** Gives a hold, or a budget that is running low, something to bound. */
const DEFAULT_OUTPUT_TOKENS = 8_192;
/** One raise gets past the 25,000 tokens that OpenAI advises for reasoning models. */
const RAISE = 4;
/** No model's own limit is lower. A server's default can be, and gives way to a limit that is sent. */
const LOWEST_MODEL_LIMIT = 1_024;

/** The limits that providers have stated, so that later runs in this process needn't be refused too. */
const statedLimits = new WeakMap<LanguageModel, number>();

/** How a request's limit was chosen. */
export interface LimitPlan {
  /** Pawl chose it, and so may change it. */
  isOwn: boolean;
  wanted: number | undefined;
  /** The most that the provider and the meter are known to take. */
  ceiling: number;
  /** The limit at which this very request was cut off, which it must now exceed. */
  cutOffAt: number | undefined;
}

export const nameOf = (model: LanguageModel): string => `${model.provider}/${model.modelId}`;

function findingsOn({ outputLimits }: RunContext, model: LanguageModel): OutputLimit {
  const name = nameOf(model);
  return outputLimits?.find((known) => known.model === name) ?? { model: name };
}

function ceilingOf({ most = Infinity, atInputTokens }: OutputLimit, inputTokens: number): number {
  if (atInputTokens === undefined) return most;
  // What the prompt has gained, the reply loses. The estimate may be as little as half of the truth.
  const left = most - 2 * Math.max(0, inputTokens - atInputTokens);
  return Math.max(left, Math.min(most, LOWEST_MODEL_LIMIT));
}

export function planLimit(
  context: RunContext,
  model: LanguageModel,
  request: ModelRequest,
  { identity, inputTokens, needsBound }: { identity: string; inputTokens: number; needsBound: boolean },
): LimitPlan {
  const initial = needsBound ? DEFAULT_OUTPUT_TOKENS : undefined;
  const inOptions = limitInOptions(request);
  if (request.maxOutputTokens !== undefined || inOptions > 0) {
    const wanted = request.maxOutputTokens ?? (needsBound ? inOptions : undefined);
    return { isOwn: false, wanted, ceiling: Infinity, cutOffAt: undefined };
  }
  const findings = findingsOn(context, model);
  const cutOff = findings.cutOff?.consulting === context.consulting ? findings.cutOff : undefined;
  const cutOffAt = cutOff?.request === identity ? cutOff.tokens : undefined;
  const stated = (statedLimits.get(model) ?? Infinity) - thinkingTokens(request);
  // Another run may have learnt it since the cut-off. A refusal is free, and a second cut-off is not.
  const ceiling = Math.min(ceilingOf(findings, inputTokens), stated > (cutOffAt ?? 0) ? stated : Infinity);
  const wanted = cutOff ? Math.max(cutOff.tokens, DEFAULT_OUTPUT_TOKENS) * RAISE : initial;
  return { isOwn: true, wanted: wanted && Math.min(wanted, ceiling), ceiling, cutOffAt };
}

/** What a failed call adds to its report. */
type LimitFacts = Partial<Pick<Facts["model.failed"], "code" | "outputLimit" | "limit" | "retryAfterMs">>;

interface FailedCall {
  model: LanguageModel;
  request: ModelRequest;
  limit: LimitPlan;
}

function afterCutOff(context: RunContext, { model, request, limit }: FailedCall, usage: TokenUsage): LimitFacts {
  const sent = request.maxOutputTokens;
  // Some packages and servers lower a limit to the model's own, and say nothing.
  const stoppedShort =
    !usage.estimated && usage.outputTokens >= LOWEST_MODEL_LIMIT && usage.outputTokens < 0.9 * (sent ?? Infinity);
  const tokens = sent ?? usage.outputTokens;
  if (!limit.isOwn || stoppedShort || tokens >= limit.ceiling) return { limit: "fixed" };
  const cutOff = { tokens, consulting: context.consulting, request: context.attempt?.request ?? "" };
  return { outputLimit: { ...findingsOn(context, model), cutOff } };
}

function lowerTo(context: RunContext, { model }: FailedCall, most: number, of: OutputRoom["of"]): LimitFacts {
  const atInputTokens = of === "context" ? context.attempt?.inputTokens : undefined;
  // The refusal cost nothing and says nothing of the provider's health, so there is no backoff.
  return { limit: "lowered", retryAfterMs: 0, outputLimit: { ...findingsOn(context, model), most, atInputTokens } };
}

export function limitFactsOf(
  context: RunContext,
  call: FailedCall,
  { code, outputRoom, neededMoreTime }: ModelFailure,
  usage: TokenUsage,
): LimitFacts {
  if (neededMoreTime) return { limit: "fixed" };
  if (code === "reply_cut_off") return afterCutOff(context, call, usage);
  if (!outputRoom || !call.limit.isOwn) return {};
  if (outputRoom.of === "model") statedLimits.set(call.model, outputRoom.tokens);
  const most = outputRoom.tokens - thinkingTokens(call.request);
  if (most > (call.limit.cutOffAt ?? 0)) return lowerTo(context, call, most, outputRoom.of);
  return call.limit.cutOffAt === undefined ? {} : { code: "reply_cut_off", limit: "fixed" };
}

/** A balance that doesn't cover the whole raise may cover a smaller one. */
export function limitFactsOfRefusedHold(context: RunContext, call: FailedCall): LimitFacts {
  const half = Math.floor((call.request.maxOutputTokens ?? 0) / 2);
  return half > (call.limit.cutOffAt ?? Infinity) ? lowerTo(context, call, half, "model") : {};
}
