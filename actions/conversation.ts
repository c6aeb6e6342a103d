import { spend } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import { type RunContext, SUMMARISER } from "../run/record.ts";
import { callsOf, isUnstarted } from "../run/turn.ts";
import { closeRequests } from "./requests.ts";
import { withdrawCalls } from "./turn.ts";
import type { Update } from "./update.ts";

/** What was proposed before the message can't be waived either, and repeating a call may now be what is wanted. */
export function recordSteer(context: RunContext, { message }: Fact<"run.steered">): Update {
  const { steers = [], spent } = context;
  const withdrawn = callsOf(context).some(isUnstarted) && { ...withdrawCalls(context), screened: undefined };
  return {
    ...withdrawn,
    steers: [...steers, message],
    spent: spend(spent, { steers: 1 }),
    waivable: undefined,
    warned: undefined,
  };
}

/** The candidate answered a conversation that has since moved on, so the model is asked again. */
export function withdrawCandidate(context: RunContext): Update {
  return {
    ...closeRequests(context, () => true, "stale"),
    attemptType: "steer",
    candidate: undefined,
    corrected: undefined,
    consulting: undefined,
    opinions: undefined,
    feedback: undefined,
  };
}

export function compact({ compaction, spent }: RunContext, { cuts }: Fact<"request.oversized">): Update {
  return {
    compaction: { ...compaction, due: [...(compaction?.due ?? []), ...cuts] },
    spent: spend(spent, { compactions: 1 }),
  };
}

export function consultSummariser({ compaction, spent }: RunContext, event: Fact<"request.oversized">): Update {
  return {
    compaction: { ...compaction, drafted: { cuts: event.cuts, text: event.toSummarise ?? "" } },
    consulting: SUMMARISER,
    spent: spend(spent, { compactions: 1 }),
  };
}

export function recordSummary({ compaction }: RunContext, { reply }: Fact<"model.replied">): Update {
  const cuts = compaction?.drafted?.cuts.map((cut) => (cut.dropTo > 0 ? { ...cut, summary: reply } : cut)) ?? [];
  return {
    compaction: { ...compaction, drafted: undefined, due: [...(compaction?.due ?? []), ...cuts] },
    consulting: undefined,
    failure: undefined,
  };
}

/** The run's own request may well get through, so the summary's failure is not the run's. */
export function forgoSummary({ compaction, spent }: RunContext): Update {
  return {
    compaction: { ...compaction, drafted: undefined, forgoneAt: spent.modelCalls ?? 0 },
    consulting: undefined,
    failure: undefined,
    retryAtMs: undefined,
  };
}

/** The budget pays when the cuts are made. If it was the summary's request that was too large, that is drafted anew. */
export function retrySmaller({ compaction }: RunContext): Update {
  return { attemptType: "compact", consulting: undefined, compaction: { ...compaction, drafted: undefined } };
}
