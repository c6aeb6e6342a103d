// A run's totals don't say which model was called or when, so its calls are read from its log. Each is valued as
// `usageOf` values it, which makes the calls of a run add up to that run's `usage`.

import type { TokenUsage } from "../../../base/model.ts";
import type { BudgetLine } from "../../../run/budget.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import { unpackEvents } from "../../../run/stored/log.ts";
import { WorkingCopy } from "../../driver/working-copy.ts";
import type { Environment } from "../../environment.ts";

export interface Spend extends Required<TokenUsage> {
  modelCalls: number;
  /** As each call was priced when it was made; 0 without prices. */
  cost: number;
}

export const NO_SPEND: Readonly<Spend> = {
  modelCalls: 0,
  inputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  cacheWrite1hTokens: 0,
  outputTokens: 0,
  reasoningTokens: 0,
  estimated: false,
  cost: 0,
};

export function addSpend(total: Spend, more: Partial<Spend>): void {
  total.modelCalls += more.modelCalls ?? 0;
  total.inputTokens += more.inputTokens ?? 0;
  total.cacheReadTokens += more.cacheReadTokens ?? 0;
  total.cacheWriteTokens += more.cacheWriteTokens ?? 0;
  total.cacheWrite1hTokens += more.cacheWrite1hTokens ?? 0;
  total.outputTokens += more.outputTokens ?? 0;
  total.reasoningTokens += more.reasoningTokens ?? 0;
  total.estimated ||= more.estimated ?? false;
  total.cost += more.cost ?? 0;
}

export interface SpentCall {
  model: string;
  /** When it was made, as an ISO time in UTC. */
  at: string;
  spend: Partial<Spend>;
}

interface Attempt extends SpentCall {
  /** It was given up with no outcome, and `spend` is what the budget paid for it. */
  isLost?: boolean;
}

const grown = ({ budget }: ControlEvent, line: BudgetLine): number =>
  (budget.after[line] ?? 0) - (budget.before[line] ?? 0);

function attemptsIn(events: ControlEvent[]): Map<string, Attempt> {
  const attempts = new Map<string, Attempt>();
  for (const event of events) {
    const { id, model = "" } = event.attempt ?? {};
    if (event.kind !== "transition" || id === undefined) continue;
    const attempt = attempts.get(id);
    if (!attempt) {
      attempts.set(id, { model, at: event.at, spend: { modelCalls: grown(event, "modelCalls") } });
    } else if (event.usage) {
      Object.assign(attempt.spend, event.usage, { cost: grown(event, "cost") });
    } else if (grown(event, "tokens") > 0) {
      attempt.isLost = true;
      Object.assign(attempt.spend, {
        inputTokens: grown(event, "tokens"),
        cost: grown(event, "cost"),
        estimated: true,
      });
    }
  }
  return attempts;
}

/** A run's model calls. It needs no payload, and the record only if a call was lost. */
export async function spentCallsOf(env: Environment, runId: string): Promise<SpentCall[]> {
  const events = (await env.store.events(runId, 0)).flatMap((entry) => unpackEvents(runId, entry));
  const attempts = attemptsIn(events);
  const calls = [...attempts.values()];
  if (!calls.some(({ isLost }) => isLost)) return calls;

  // Read after the log, so it knows of every loss that the log has. Format 1 lists none: its results
  // count what the budget paid.
  const writtenOff = (await WorkingCopy.open(env, runId))?.record.context.writtenOff ?? [];
  for (const { id, inputTokens } of writtenOff) {
    const spend = attempts.get(id)?.spend;
    const late = events.find(({ cost, attempt }) => cost !== undefined && attempt?.id === id);
    if (spend) Object.assign(spend, { inputTokens }, late?.usage, { cost: late?.cost ?? 0, estimated: true });
  }
  return calls;
}
