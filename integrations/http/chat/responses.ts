import type { z } from "zod";
import { MAX_CALLS_PER_REPLY, MAX_NOTE_CHARACTERS } from "../../../base/limits.ts";
import type { Visit } from "../endpoint.ts";
import { isExposed, isRunExposed, rootWorkflowOf, unlessMissing } from "../exposure.ts";
import { Problem } from "../problems.ts";
import { mayBeWithin, parseApprovalId } from "./ids.ts";
import type { approvalResponse, UiMessage } from "./input.ts";

// A response to an approval is a decision on a stored request, by the caller, and nothing more.

type ApprovalResponse = z.infer<typeof approvalResponse>;

export function responsesIn({ role, parts }: UiMessage): ApprovalResponse[] {
  return parts.flatMap(
    ({ state, approval }) => (role === "assistant" && state === "approval-responded" && approval) || [],
  );
}

function decide({ client }: Visit, { id, approved, reason }: ApprovalResponse): Promise<string> {
  const { requestId, digest } = parseApprovalId(id);
  return client.approvals.decide(requestId, { digest, decision: approved ? "approve" : "reject", note: reason });
}

/** Those of the message that the request is about. The run's stream tells the rest. */
export async function decideResponses(visit: Visit, runId: string, responses: ApprovalResponse[]): Promise<void> {
  if (responses.length > MAX_CALLS_PER_REPLY || responses.some(({ approved }) => approved === undefined))
    throw new Problem("invalid_request", "Give one response for each request, with `approved`.");
  for (const asker of new Set(responses.map(({ id }) => parseApprovalId(id).runId)))
    if (!mayBeWithin(runId, asker) || !(await isRunExposed(visit, asker ?? ""))) throw new Problem("not_found");
  for (const response of responses) {
    const outcome = await decide(visit, response);
    if (outcome === "forbidden" || outcome === "not_found") throw new Problem(outcome);
  }
}

/**
 * Those of other messages, which the SDK had no occasion to send. A page may send them with every request from then on,
 * so one that is of no use is passed over, and does not fail the request.
 */
export async function decideLateResponses(visit: Visit, responses: ApprovalResponse[]): Promise<void> {
  for (const response of responses.slice(-MAX_CALLS_PER_REPLY)) {
    const { runId, digest } = parseApprovalId(response.id);
    const { approved, reason = "" } = response;
    if (!runId || !/^[\w-]{1,100}$/.test(digest) || approved === undefined || reason.length > MAX_NOTE_CHARACTERS)
      continue;
    const workflow = await rootWorkflowOf(visit, runId).catch(unlessMissing);
    if (workflow !== undefined && isExposed(visit, workflow)) await decide(visit, response);
  }
}
