import { shortHash } from "../../../base/digest.ts";
import { parseRequestId } from "../../../run/approval.ts";
import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { ControlEvent } from "../../../run/control-event.ts";

// The server keeps no chats. The ids that it gives the client say where in which run a message stands.

/** A run is one assistant message, and one more for each of its questions that is answered. */
export interface MessagePosition {
  runId: string;
  answers: number;
}

export function messageIdOf({ runId, answers }: MessagePosition): string {
  return answers === 0 ? runId : `${runId}~${answers}`;
}

export function parseMessageId(messageId: string | undefined): MessagePosition | undefined {
  const [, runId, answers = 0] = /^(run_\w+)(?:~(\d{1,9}))?$/.exec(messageId ?? "") ?? [];
  return runId === undefined ? undefined : { runId, answers: Number(answers) };
}

export function isAnswer({ kind, reason }: ControlEvent): boolean {
  return kind === "transition" && reason === "question_answered";
}

export function answersIn(events: ControlEvent[]): number {
  return events.filter(isAnswer).length;
}

/** The digest comes back with the response, which binds it to what the user was shown. */
export function approvalIdOf({ id, digest }: ApprovalRequest): string {
  return `${id}:${digest}`;
}

export function parseApprovalId(approvalId: string): { runId?: string; requestId: string; digest: string } {
  const [requestId = "", digest = ""] = approvalId.split(":");
  return { runId: parseRequestId(requestId)?.runId, requestId, digest };
}

/** Without digits, which the audit might take for an account number and redact. */
function inLetters(id: string): string {
  return shortHash(id).replaceAll(/[^a-z]/gi, "");
}

/**
 * The correlation id of a chat's runs for one wording of a user's message. Without the input, or without the message,
 * it is how all of those ids begin.
 */
export function correlationOf(chatId: string, message?: { id: string; input?: unknown }): string {
  const ofChat = `chat-${inLetters(chatId)}-`;
  if (!message) return ofChat;
  const ofMessage = `${ofChat}${inLetters(message.id)}-`;
  // Salted with the ids, so that someone who only reads events can't match it against guesses.
  return message.input === undefined ? ofMessage : ofMessage + inLetters(JSON.stringify([chatId, message]));
}
