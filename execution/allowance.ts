import { atOnce } from "../base/awaitable.ts";
import type { LanguageModel, ModelRequest, TokenUsage } from "../base/model.ts";
import { type Budget, remaining } from "../run/budget.ts";
import type { OpenAttempt } from "../run/record.ts";
import { dearest } from "../transport/gates/dearest.ts";
import type { Attempt } from "../transport/gates/meter.ts";
import type { HoldPrice } from "../transport/gates/metering.ts";
import { boundOutputTokens, thinkingTokens } from "../transport/output-options.ts";
import { boundInputTokens, estimateInputTokens } from "../transport/token-estimate.ts";
import type { Execution } from "./execution.ts";
import { type LimitPlan, planLimit } from "./output-limit.ts";
import { ifWithin } from "./user-code.ts";

/** More than models write when no limit is sent. */
const LONGEST_REPLY_TOKENS = 131_072;
/** The lowest limit that OpenAI takes. A balance that can't pay for this much is spent. */
const SHORTEST_REPLY_TOKENS = 16;
/** A call that has waited this long for others' holds goes ahead on what is free, if that pays for a fair reply. */
const LONG_WAIT_MS = 5_000;
const LONG_WAIT_THROTTLES = 3;
const FAIR_REPLY_TOKENS = 1_024;

export interface Allowance {
  inputTokens: number;
  /** What the call costs if it writes a single token. */
  leastCost: number;
  maxOutputTokens: number | undefined;
  limit: LimitPlan;
  toWriteMore?: { tokens: number; cost: number };
  most?: OpenAttempt["most"];
  holdPrice?: () => HoldPrice;
}

interface Terms {
  limits: Budget;
  identity: string;
  isMetered: boolean;
  funds: Funds | undefined;
}

interface Funds {
  /** What is free. */
  now: number;
  /** With what other calls hold and will mostly give back, if the run can still wait for that. */
  soon: number;
  /** Those calls are slow, or their workers are dead. */
  hasWaited: boolean;
}

export function attemptOf({ context: { run, attempt } }: Execution, model: LanguageModel): Attempt {
  return {
    id: attempt?.id ?? "",
    runId: run.id,
    workflow: run.workflow,
    tenant: run.tenant,
    provider: model.provider,
    model: model.modelId,
  };
}

export function costOf(execution: Execution, model: LanguageModel, usage: TokenUsage): number {
  if (!execution.services.price || usage.inputTokens + usage.outputTokens === 0) return 0;
  const cost = Math.ceil(atOnce(execution.services.price(usage, attemptOf(execution, model)), "`price`"));
  if (!Number.isSafeInteger(cost) || cost < 0)
    throw new Error(`The price of a call came to ${cost}. It must be a number, zero or more.`);
  return cost;
}

/** A call's bounds as a hold states them. A meter that keeps its prices to itself is told the usual dearest case. */
export function usageToHold(execution: Execution, model: LanguageModel, request: ModelRequest): TokenUsage {
  const most = { inputTokens: boundInputTokens(request), outputTokens: boundOutputTokens(request), estimated: true };
  if (execution.services.price) return dearest(most, (usage) => costOf(execution, model, usage)).usage;
  return { ...most, cacheWriteTokens: most.inputTokens, cacheWrite1hTokens: most.inputTokens };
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

/** What the tenant's balance can come up with, if the meter says. The request has been in line for `inLineMs`. */
export async function fundsOf(execution: Execution, inLineMs: number): Promise<Funds | undefined> {
  const { context, services } = execution;
  const { meter, timeouts } = services;
  if (!meter?.balance || !meter.price) return undefined;
  // If the meter is away, the hold says so.
  const balance = await ifWithin(execution, () => meter.balance?.(context.run.tenant ?? ""), timeouts.codeMs);
  if (!balance || !Number.isFinite(balance.available + balance.held)) return undefined;
  const now = balance.available;
  const hasWaited = inLineMs >= LONG_WAIT_MS || (context.spent.throttles ?? 0) >= LONG_WAIT_THROTTLES;
  return { now, soon: remaining(context, "throttles") > 0 ? now + balance.held : now, hasWaited };
}

/** How much a request may write, so that the reply can't take the run over its budget, or the tenant over its balance. */
export function allowanceFor(
  execution: Execution,
  model: LanguageModel,
  request: ModelRequest,
  { limits, isMetered, identity, funds }: Terms,
): Allowance {
  const { spent, lent } = execution.context;
  const account = { limits, spent, lent };
  const isCapped = limits.cost !== undefined;
  if (isCapped && !execution.services.price)
    throw new Error("A cost budget needs prices. Give the harness a `price` or a meter that has one.");
  const inputTokens = estimateInputTokens(request);
  const thinking = thinkingTokens(request);
  const pricedTokens = isCapped || isMetered ? boundInputTokens(request) : inputTokens;
  const outputAt = (maxOutputTokens: number): number =>
    boundOutputTokens({ maxOutputTokens, providerOptions: request.providerOptions });
  const priced = (usage: TokenUsage): number => costOf(execution, model, usage);
  const costAt = (tokens: number): number => {
    const usage = { inputTokens: pricedTokens, outputTokens: outputAt(tokens), estimated: true };
    return isCapped || isMetered ? dearest(usage, priced).cost : priced(usage);
  };

  const tokensLeft = Math.max(1, remaining(account, "tokens") - inputTokens - thinking);
  const needsBound = isMetered || isCapped || tokensLeft < LONGEST_REPLY_TOKENS;
  const limit = planLimit(execution.context, model, request, { identity, inputTokens, needsBound });
  const more = limit.cutOffAt === undefined ? undefined : limit.cutOffAt + 1;
  const toWriteMore = more === undefined ? undefined : { tokens: inputTokens + thinking + more, cost: costAt(more) };
  const allowance = { inputTokens, leastCost: costAt(1), limit, toWriteMore };
  if (limit.wanted === undefined) return { ...allowance, maxOutputTokens: undefined };

  const paidBy = (credits: number | undefined, most: number): number =>
    credits === undefined || costAt(most) <= credits ? most : largest(most, (tokens) => costAt(tokens) <= credits);
  const inBudget = paidBy(isCapped ? remaining(account, "cost") : undefined, Math.min(limit.wanted, tokensLeft));
  // Below this a reply would be paid for and of no use, so the hold is left to be refused.
  const shortest = Math.min(inBudget, more ?? SHORTEST_REPLY_TOKENS);
  // Only Pawl's own limit is raised if it then cuts the reply off.
  const isFair = funds?.hasWaited && limit.isOwn && !more && costAt(Math.min(inBudget, FAIR_REPLY_TOKENS)) <= funds.now;
  const maxOutputTokens = Math.max(shortest, paidBy(isFair ? funds.now : funds?.soon, inBudget));
  const most = { outputTokens: outputAt(maxOutputTokens), cost: isCapped ? costAt(maxOutputTokens) : undefined };
  const holdPrice = isMetered ? () => ({ whole: costAt(maxOutputTokens), least: costAt(shortest) }) : undefined;
  return { ...allowance, maxOutputTokens, most, holdPrice };
}
