// Votes, decisions and corrections in words, the same on the page and in the terminal.

import type { Change } from "../base/changes.ts";
import type { RequestFacts } from "../run/approval-request.ts";
import type { ControlEvent } from "../run/control-event.ts";

/** How far a request has come towards its quorum, if it has one. */
export function votesText({
  quorum,
  approvedBy = [],
}: Pick<RequestFacts, "quorum" | "approvedBy">): string | undefined {
  if (quorum === undefined) return undefined;
  if (approvedBy.length === 0) return `0 of ${quorum} approvals`;
  return `${approvedBy.length} of ${quorum} approvals (${approvedBy.join(", ")}), ${quorum - approvedBy.length} more needed`;
}

const DECIDED: Record<string, string> = {
  approve: "approved",
  reject: "refused",
  revise: "sent back",
  transfer: "handed over",
};

function earlierVoters(events: readonly ControlEvent[], { sequence }: ControlEvent, requestId: string): string[] {
  return events
    .filter((event) => event.reason === "vote_recorded" && event.sequence < sequence)
    .flatMap(({ approvals = [] }) => approvals.flatMap(({ id, reviewer }) => (id === requestId && reviewer) || []));
}

/** Who decided what with this event, if anyone did. `events` are those of its run. */
export function decisionText(event: ControlEvent, events: readonly ControlEvent[]): string | undefined {
  const { kind, reason, approvals } = event;
  if (reason === "approved_by_rule") return "approved by the tool's rule, with no reviewer";
  const decided = approvals?.find(({ decision }) => decision);
  if (!decided) return undefined;
  const { id, decision = "", reviewer = "the approver's standing policy", changed } = decided;
  const verb = DECIDED[decision] ?? decision;
  if (kind === "ignored") return `would have been ${verb} by ${reviewer}`;
  if (changed && (decision === "revise" || reason === "candidate_corrected")) return `corrected by ${reviewer}`;
  if (changed) return `corrected and ${verb} by ${reviewer}`;
  const voters = decision === "approve" ? earlierVoters(events, event, id) : [];
  if (reason === "vote_recorded") return `vote ${voters.length + 1}, by ${reviewer}`;
  return `${verb} by ${new Intl.ListFormat("en-GB").format([...voters, reviewer])}`;
}

/** The payloads of what a reviewer changed with this event: as it was shown, and as they left it. */
export function correctionOf({ approvals }: ControlEvent): { from: string; to: string } | undefined {
  return approvals?.find(({ changed }) => changed)?.changed;
}

/** `shorten` is applied to each side, so that a long old value can't push the new one out of sight. */
export function changeText({ path, from, to }: Change, shorten = (text: string): string => text): string {
  const side = (value: unknown): string => (value === undefined ? "(absent)" : shorten(JSON.stringify(value)));
  return `${path && `${path}: `}${side(from)} → ${side(to)}`;
}
