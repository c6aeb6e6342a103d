import { type Budget, remaining } from "../contract/budget.ts";
import type { Attempt } from "../contract/meter.ts";
import type { LanguageModel, ModelRequest, TokenUsage } from "../contract/model.ts";
import { boundInputTokens, estimateInputTokens, thinkingTokens } from "../transport/token-estimate.ts";
import type { Job } from "./job.ts";

/** Gives a hold, or a budget that is running low, something to bound. */
const DEFAULT_OUTPUT_TOKENS = 8_192;
/** More than models write when no limit is sent. */
const LONGEST_REPLY_TOKENS = 131_072;

export interface Allowance {
  inputTokens: number;
  /** What the call costs if it writes a single token. */
  leastCost: number;
  maxOutputTokens: number | undefined;
}

export function attemptOf({ context: { run, attempt } }: Job, model: LanguageModel): Attempt {
  return {
    id: attempt?.id ?? "",
    runId: run.id,
    workflow: run.workflow,
    tenant: run.tenant,
    provider: model.provider,
    model: model.modelId,
  };
}

export function costOf(job: Job, model: LanguageModel, usage: TokenUsage): number {
  if (!job.services.price || usage.inputTokens + usage.outputTokens === 0) return 0;
  const cost = Math.ceil(job.services.price(usage, attemptOf(job, model)));
  if (!Number.isSafeInteger(cost) || cost < 0)
    throw new Error(`The price of a call came to ${cost}. It must be a number, zero or more.`);
  return cost;
}

/** The largest number up to `most` that `fits`, for a test that only ever turns from true to false. */
function largest(most: number, fits: (n: number) => boolean): number {
  let [low, high] = [1, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    [low, high] = fits(middle) ? [middle, high] : [low, middle - 1];
  }
  return low;
}

/** How much a request may write, so that the reply can't take the run over its budget. */
export function allowanceFor(
  job: Job,
  model: LanguageModel,
  request: ModelRequest,
  limits: Budget,
  isMetered: boolean,
): Allowance {
  const account = { limits, spent: job.context.spent };
  const isCapped = limits.cost !== undefined;
  if (isCapped && !job.services.price)
    throw new Error("A cost budget needs prices. Give the harness a `price` or a meter that has one.");
  const inputTokens = estimateInputTokens(request);
  const thinking = thinkingTokens(request);
  const pricedTokens = isCapped ? boundInputTokens(request) : inputTokens;
  const costAt = (outputTokens: number): number =>
    costOf(job, model, { inputTokens: pricedTokens, outputTokens: outputTokens + thinking, estimated: true });

  const tokensLeft = Math.max(1, remaining(account, "tokens") - inputTokens - thinking);
  const needsBound = isMetered || isCapped || tokensLeft < LONGEST_REPLY_TOKENS;
  const wanted = request.maxOutputTokens ?? (needsBound ? DEFAULT_OUTPUT_TOKENS : undefined);
  const most = wanted && Math.min(wanted, tokensLeft);
  const maxOutputTokens =
    most && isCapped ? largest(most, (tokens) => costAt(tokens) <= remaining(account, "cost")) : most;
  return { inputTokens, leastCost: costAt(1), maxOutputTokens };
}
