import type { Refusal } from "../guards/standing.ts";
import { parseRequestId } from "../run/approval.ts";
import type { Ruling } from "../run/approval-request.ts";
import type { Client } from "../runtime/api/client.ts";

// The harness answers a decision in one word. A reviewer also has to hear why a correction was refused, and whether
// their approval was the last one needed. HTTP, the command line and the studio all find that out here.

/** What still waits after an approval: the same request, short of its quorum, or a new one for the correction. */
export interface StillOpen {
  id: string;
  quorum?: number;
  approvedBy?: string[];
}

export type DecisionOutcome =
  { answer: "recorded"; stillOpen?: StillOpen } | { answer: "invalid"; defect: string } | { answer: Refusal };

type Log = Pick<Client, "history">;

/** The defect is found by a second try, and a check that reads the outside world may have changed its mind by then. */
const PASSING_DEFECT = "It did not pass a check that it passes now. Send it again.";

/** The log knows of the new request even where it is for another role, and so not in this reviewer's inbox. */
async function successorOf(log: Log, runId: string, id: string): Promise<string | undefined> {
  const correction = (await log.history(runId)).findLast(
    ({ reason, approvals }) => reason === "candidate_corrected" && approvals?.[0]?.id === id,
  );
  return correction?.approvals?.[1]?.id;
}

export async function submitDecision<Given extends Omit<Ruling, "reviewer">>(
  { approvals }: Pick<Client<Given>, "approvals">,
  log: Log,
  requestId: string,
  decision: Given,
): Promise<DecisionOutcome> {
  const answer = await approvals.decide(requestId, decision);
  if (answer === "invalid")
    return { answer, defect: (await approvals.defectIn(requestId, decision)) ?? PASSING_DEFECT };
  if (answer !== "recorded" || decision.decision !== "approve") return { answer };

  const runId = parseRequestId(requestId)?.runId ?? "";
  const successor = decision.value === undefined ? undefined : await successorOf(log, runId, requestId);
  const open = (await approvals.list({ runId, limit: 1_000 })).find(({ id }) => id === (successor ?? requestId));
  const id = successor ?? open?.id;
  return id === undefined
    ? { answer }
    : { answer, stillOpen: { id, quorum: open?.quorum, approvedBy: open?.approvedBy } };
}
