// Pending calls, child runs, compaction and steering in words, the same on the page and in the terminal.

import type { EdgeId } from "../machines/edges.ts";
import type { AuditedCall } from "../run/control-event.ts";

const AFTER_CHILDREN = "once its children have ended";

/** The states that these edges lead to don't say what happened. */
export const LONG_WORK_HEADLINES: Partial<Record<EdgeId, string>> = {
  compact: "Compacted: old tool results left out",
  consultSummariser: "A summary is needed, to make room",
  hearSummariser: "The summariser replied",
  retrySmaller: "Too large: to be compacted and sent again",
  lackCompaction: "Too large, with no budget left to compact",

  steer: "Steered",
  withdrawReview: "Steered, and the review withdrawn",
  withdrawCandidate: "Reply withdrawn, for a new message",
  rebuildRequest: "Request built again, for a new message",

  awaitBudget: "Short of budget until the pending calls end",
  putOffScreening: "Screening put off until the pending calls end",
  completeCall: "A pending call got its outcome",
  completeAfterAll: "A write that was ruled out happened after all",
  expireCompletion: "A pending call expired",
  resumeTurn: "Back to the turn's calls",
  reviewTurn: "Back to the turn's calls",
  releaseOperator: "Nothing is left to reconcile",

  noteChild: "A child run began or ceased to wait",
  delegateFallback: "Falling back to a child run",
  endFallbackChild: "The fallback's child run ended",
  stopAfterFault: `A fault: to fail ${AFTER_CHILDREN}`,
  stopAfterTakeovers: `Too many takeovers: to fail ${AFTER_CHILDREN}`,
  stopUnreconciled: `Not reconciled in time: to fail ${AFTER_CHILDREN}`,
};

const CHILD_WORDS: Partial<Record<AuditedCall["status"], string>> = {
  pending: "started",
  succeeded: "was accepted",
  failed: "was not accepted",
};

/** Undefined for a call that has started no child. */
export function childHeadline({ tool, status, child }: AuditedCall): string | undefined {
  return child && `Child run ${tool} ${CHILD_WORDS[status] ?? status}`;
}
