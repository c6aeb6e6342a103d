import { spend } from "../contract/budget.ts";
import { shortHash } from "../contract/digest.ts";
import type { Fact } from "../contract/events.ts";
import type { TokenUsage } from "../contract/model.ts";
import { ROUTER, type RunContext } from "../contract/record.ts";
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
  { model, request, inputTokens, leastCost }: Fact<"request.built">,
): Update {
  const { run, sent = [], consulting } = context;
  const spent = spend(context.spent, { modelCalls: 1 });
  const id = shortHash(`${run.salt}attempt${spent.modelCalls}`);
  return {
    spent,
    attempt: { id, model, request, inputTokens, leastCost },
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
    usage: {
      inputTokens: total.inputTokens + usage.inputTokens,
      outputTokens: total.outputTokens + usage.outputTokens,
      estimated: total.estimated || usage.estimated,
    },
  };
}

/** An attempt whose reply will never be seen has still sent its prompt. */
export function writeOffAttempt(context: RunContext): Update {
  if (!context.attempt) return {};
  const { inputTokens, leastCost } = context.attempt;
  return closeAttempt(context, { usage: { inputTokens, outputTokens: 0, estimated: true }, cost: leastCost });
}

export function recordReply({ consulting, opinions = [] }: RunContext, { reply }: Fact<"model.replied">): Update {
  if (consulting !== undefined)
    return { consulting: undefined, failure: undefined, opinions: [...opinions, { of: consulting, reply }] };
  return { reply, opinions: undefined, candidate: undefined, failure: undefined, waivable: undefined };
}

export function spendTakeover({ spent }: RunContext): Update {
  return { spent: spend(spent, { takeovers: 1 }) };
}
