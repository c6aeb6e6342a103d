import { DAY_MS } from "../contract/budget.ts";
import type { RunContext } from "../contract/record.ts";
import { writeOffAttempt } from "./attempt.ts";
import { closeRequests } from "./requests.ts";
import { abandonTurn } from "./screening.ts";
import { inOrder, type Update } from "./update.ts";

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 8_000;

/** Jitter comes from the run's id: runs that failed together come back apart, and the step stays pure. */
function backoffMs({ failure, spent, run }: RunContext): number {
  if (failure?.code === "worker_lost") return 0;
  if (failure?.retryAfterMs !== undefined) return failure.retryAfterMs;
  const jitter = 1 - (run.id.charCodeAt(run.id.length - 1) % 16) / 64;
  return Math.round(Math.min(FIRST_BACKOFF_MS * 2 ** (spent.replays ?? 0), LONGEST_BACKOFF_MS) * jitter);
}

export function startBackoff(context: RunContext): Update {
  return { untilMs: context.nowMs + backoffMs(context) };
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

/** Nothing more may be approved for a run that is only waiting for its last receipt. */
function defer(context: RunContext, ending: RunContext["ending"]): Update {
  return { ...withdrawRequests(context), ending };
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
  };
}
