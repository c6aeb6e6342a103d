import { parseRequestId } from "../../../run/approval.ts";
import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import { homeOf, isChildId } from "../../../run/thread/ids.ts";

// The ids that the server gives a page say where in which run a message stands.

/** A run is one assistant message, and one more for each of its or its descendants' questions that is answered. */
export interface MessagePosition {
  runId: string;
  answers: number;
}

export function messageIdOf({ runId, answers }: MessagePosition): string {
  return answers === 0 ? runId : `${runId}~${answers}`;
}

export function parseMessageId(messageId: string | undefined): MessagePosition | undefined {
  const [, runId, answers = 0] = /^(run_\w+)(?:~(\d{1,9}))?$/.exec(messageId ?? "") ?? [];
  return runId === undefined || isChildId(runId) ? undefined : { runId, answers: Number(answers) };
}

export function isAnswer({ kind, reason }: ControlEvent): boolean {
  return kind === "transition" && reason === "question_answered";
}

/** A call's id is unique only in its own run. This is what a descendant's is called in its root's receipts. */
export function callIdBelow(runId: string, callId: string): string {
  return `${runId}:${callId}`;
}

/** The descendant that made this call, if the run itself did not. */
export function descendantIn(callId: string): string | undefined {
  return /^(\w+):/.exec(callId)?.[1];
}

/** Whether a run is this one, or may be one of its descendants. In a thread, an id names no more than the thread. */
export function mayBeWithin(rootId: string, runId: string | undefined): boolean {
  return runId === rootId || (runId !== undefined && isChildId(runId) && homeOf(runId) === (homeOf(rootId) ?? rootId));
}

/** The digest comes back with the response, which binds it to what the user was shown. */
export function approvalIdOf({ id, digest }: ApprovalRequest): string {
  return `${id}:${digest}`;
}

export function parseApprovalId(approvalId: string): { runId?: string; requestId: string; digest: string } {
  const [requestId = "", digest = ""] = approvalId.split(":");
  return { runId: parseRequestId(requestId)?.runId, requestId, digest };
}

/** For a message that no page gave an id: one in the input of a turn that the host's own code began. */
export function inputIdOf(runId: string, index: number): string {
  return `${runId}-${index}`;
}

/** For the user's answer to the question at this position. A run keeps an answer's words, and no id. */
export function answerIdOf(asked: MessagePosition): string {
  return `${messageIdOf(asked)}-answer`;
}
