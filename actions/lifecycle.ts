import { type BudgetLine, DAY_MS, spend } from "../run/budget.ts";
import type { RunContext } from "../run/record.ts";
import { writeOffAttempt } from "./attempt.ts";
import { closeRequests } from "./requests.ts";
import { abandonTurn } from "./screening.ts";
import { inOrder, type Update } from "./update.ts";

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 8_000;

/** Jitter comes from the run's id: runs that failed together come back apart, and the step stays pure. */
function backoffMs({ spent, run }: RunContext, line: BudgetLine): number {
  const jitter = 1 - (run.id.charCodeAt(run.id.length - 1) % 16) / 64;
  return Math.round(Math.min(FIRST_BACKOFF_MS * 2 ** (spent[line] ?? 0), LONGEST_BACKOFF_MS) * jitter);
}

export function startBackoff(context: RunContext): Update {
  const { failure, nowMs } = context;
  const statedMs = failure?.code === "worker_lost" ? 0 : failure?.retryAfterMs;
  return { untilMs: nowMs + (statedMs ?? backoffMs(context, failure?.remedy === "wait" ? "throttles" : "replays")) };
}

/** The run stays where it is, with no work open, and nothing that the checks said is kept. */
export function postponeCheck(context: RunContext): Update {
  return {
    retryAtMs: context.nowMs + backoffMs(context, "checkRetries"),
    spent: spend(context.spent, { checkRetries: 1 }),
  };
}

export function endPostponement(): Update {
  return { retryAtMs: undefined };
}

export function startClarification({ nowMs, policy }: RunContext): Update {
  return { untilMs: nowMs + (policy.clarificationMs ?? DAY_MS) };
}

export function startReconciliation({ nowMs, policy }: RunContext): Update {
  return { untilMs: nowMs + (policy.reconciliationMs ?? 7 * DAY_MS) };
}

export function endWait(): Update {
  return { untilMs: undefined };
}

function withdrawRequests(context: RunContext): Update {
  return closeRequests(context, () => true, "stale");
}

/** Nothing more may be approved for a run that is only waiting for its last receipt, or for its children. */
function defer(context: RunContext, ending: RunContext["ending"]): Update {
  return { ...withdrawRequests(context), ending, screened: undefined };
}

export const deferCancellation = (context: RunContext): Update => defer(context, "cancelled");
export const deferFailure = (context: RunContext): Update => defer(context, "failed");
export const deferTransfer = (context: RunContext): Update => defer(context, "transferred");

/** Leaves nothing open, and drops what only a live run needs. */
export function closeRun(context: RunContext): Update {
  const closed = inOrder(context, writeOffAttempt, abandonTurn, withdrawRequests);
  return {
    ...closed,
    sent: undefined,
    fingerprints: undefined,
    feedback: undefined,
    waivable: undefined,
    ending: undefined,
    compaction: undefined,
    retryAtMs: undefined,
  };
}
