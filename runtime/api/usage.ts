import { sharesOf } from "../../base/usage.ts";
import type { Usage } from "../../run/result.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";

/**
 * What a run has used, as the meter was told of it. The budget paid in advance for each attempt that was written off.
 * What such an attempt really came to is known only if its outcome arrived late, and that is in the log alone.
 */
export async function usageOf(copy: WorkingCopy): Promise<Usage> {
  const { spent, usage, writtenOff } = copy.record.context;
  const { modelCalls = 0, toolCalls = 0, cost = 0, activeMs = 0 } = spent;
  const total = { modelCalls, toolCalls, ...usage, cost, activeMs };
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
