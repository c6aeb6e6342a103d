import { sharesOf } from "../../base/usage.ts";
import type { ChildUsage } from "../../run/record.ts";
import type { Usage } from "../../run/result.ts";
import { withUsageOf } from "../../run/shares.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { openChild } from "../family/relatives.ts";

async function usagesBelow(copy: WorkingCopy): Promise<ChildUsage[]> {
  const { childUsage, unbilled = [] } = copy.record.context;
  const latest = unbilled.map(async ({ number, usage }) => {
    const child = await openChild(copy, number);
    return child ? usageOf(child) : usage;
  });
  return [...(childUsage ? [childUsage] : []), ...(await Promise.all(latest))];
}

/**
 * What a run and its finished children have used, as the meter was told of it. The budget paid in advance for each attempt that was written off.
 * What such an attempt really came to is known only if its outcome arrived late, and that is in the log alone.
 */
export async function usageOf(copy: WorkingCopy): Promise<Usage> {
  const { spent, usage, writtenOff, childCount } = copy.record.context;
  const { modelCalls = 0, toolCalls = 0, cost = 0, activeMs = 0 } = spent;
  const own = { modelCalls, toolCalls, ...usage, cost, activeMs };
  const total = childCount ? (await usagesBelow(copy)).reduce<Usage>(withUsageOf, own) : own;
  if (!writtenOff) return total;

  const events = await copy.storedEvents();
  const lateOutcomes = events.filter((event) => event.cost !== undefined);
  for (const lost of writtenOff) {
    const late = lateOutcomes.find(({ attempt }) => attempt?.id === lost.id);
    total.cost += (late?.cost ?? 0) - lost.cost;
    if (!late?.usage) continue;
    total.inputTokens += late.usage.inputTokens - lost.inputTokens;
    total.outputTokens += late.usage.outputTokens;
    Object.assign(total, sharesOf(total, late.usage));
  }
  return total;
}
