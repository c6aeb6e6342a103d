import { shortHash } from "../base/digest.ts";
import type { TokenUsage } from "../base/model.ts";
import { addUsage } from "../base/usage.ts";
import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import { secretOf } from "../run/lineage.ts";
import { callsToCount } from "../run/needs.ts";
import { ROUTER, type RunContext } from "../run/record.ts";
import type { Update } from "./update.ts";

export function consultRouter(): Update {
  return { consulting: ROUTER };
}

export function consultJudge(_: RunContext, { judge }: Fact<"candidate.checked">): Update {
  return { consulting: judge };
}

/** The attempt is counted, and has its id, before the call is made. */
export function openAttempt(
  context: RunContext,
  { model, request, inputTokens, leastCost, most, conversation }: Fact<"request.built">,
): Update {
  const { run, sent = [], consulting } = context;
  const modelCalls = callsToCount(context);
  const spent = spend(context.spent, { modelCalls });
  // No two attempts open in one commit.
  const id = shortHash(`${secretOf(run)}attempt${spent.modelCalls}${modelCalls ? "" : `.${context.version}`}`);
  return {
    spent,
    ...(conversation && {
      conversation,
      steersSent: conversation.steers,
      compaction: context.compaction && { ...context.compaction, due: undefined },
    }),
    attempt: { id, model, request, inputTokens, leastCost, most },
    sent: consulting !== undefined || sent.includes(request) ? context.sent : [...sent, request],
  };
}

export function closeAttempt(
  { usage: total, spent }: RunContext,
  { usage, cost }: { usage: TokenUsage; cost: number },
): Update {
  return {
    attempt: undefined,
    spent: spend(spent, { tokens: usage.inputTokens + usage.outputTokens, cost }),
    usage: addUsage(total, usage),
  };
}

/** The guess at a shorter request says little about the model's tokeniser, and nothing about its window. */
const TELLING_TOKENS = 1_000;

export function noteSize({ attempt, consulting, compaction }: RunContext, { usage }: Fact<"model.replied">): Update {
  if (!attempt || attempt.inputTokens < TELLING_TOKENS || consulting !== undefined) return {};
  const fitted = { model: attempt.model, guessed: attempt.inputTokens, counted: usage.inputTokens };
  return { compaction: { ...compaction, fitted } };
}

/**
 * An attempt that is given up has sent its prompt, and its reply may yet come and be billed. So the budget pays for
 * the most that it can come to, and later attempts get only what is left after that.
 */
export function writeOffAttempt(context: RunContext): Update {
  if (!context.attempt) return {};
  const { id, inputTokens, leastCost, most } = context.attempt;
  const cost = most?.cost ?? leastCost;
  const closed = closeAttempt(context, { usage: { inputTokens, outputTokens: 0, estimated: true }, cost });
  return {
    ...closed,
    spent: spend(closed.spent ?? {}, { tokens: most?.outputTokens }),
    writtenOff: [...(context.writtenOff ?? []), { id, inputTokens, cost }],
  };
}

export function recordReply({ consulting, opinions = [] }: RunContext, { reply }: Fact<"model.replied">): Update {
  if (consulting !== undefined)
    return { consulting: undefined, failure: undefined, opinions: [...opinions, { of: consulting, reply }] };
  return {
    reply,
    opinions: undefined,
    candidate: undefined,
    corrected: undefined,
    failure: undefined,
    waivable: undefined,
  };
}

export function spendTakeover({ spent }: RunContext): Update {
  return { spent: spend(spent, { takeovers: 1 }) };
}
