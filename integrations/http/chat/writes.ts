import type { AuditedCall, ControlEvent } from "../../../run/control-event.ts";
import { DENIALS, describeReason } from "../../../run/reasons.ts";
import type { RunView } from "../../../run/result.ts";
import type { PendingCall } from "../../../runtime/api/stream-extras/items.ts";
import type { DroppedWrite } from "../../../runtime/api/threads.ts";
import { descendantIn } from "./ids.ts";

/** How a write or an external call stands. It comes from the run's record, and never from what the model said. */
export interface WriteStatus {
  callId: string;
  /** The child run, or the fork's origin, that made it. Its `callId` then begins with this id. */
  runId?: string;
  /** That of the call's tool part in this message. A call may have none while the requester has another to decide. */
  toolCallId?: string;
  tool: string;
  status: "done" | "refused" | "failed" | "unknown" | "waiting" | "running";
  /** Why it was refused: a denial's code. */
  code?: string;
  /** It was refused by the requester, and not by a reviewer. */
  declined?: true;
  /** What the person who refused it wrote. */
  note?: string;
  /** Its arguments are a reviewer's, and not those that the model proposed. */
  revised?: true;
  /** The run that made it, if that is a turn which this message replaced by an edit or a regeneration. */
  droppedFrom?: string;
}

const STATUSES: Record<AuditedCall["status"], WriteStatus["status"]> = {
  succeeded: "done",
  denied: "refused",
  failed: "failed",
  unknown: "unknown",
  running: "running",
  pending: "running",
};

export const DECLINED = "You declined.";
export const NOT_KNOWN = "It is not known whether this happened.";
const DONE_EARLIER = "Done in a reply that was replaced. It has not been undone.";

const SENTENCES: Record<WriteStatus["status"], string> = {
  done: "Done.",
  refused: "Not done.",
  failed: "Not done. It failed.",
  unknown: NOT_KNOWN,
  waiting: "Not done yet. It is waiting for a person's decision.",
  running: "Under way.",
};

const isWrite = ({ risk }: Pick<AuditedCall, "risk">): boolean => risk === "write" || risk === "external";

/** What Markdown or HTML would make something of: emphasis, links, images, tags, entities, tables and maths. */
const MARKUP = /[\\`*~<>[\]&|@]|(?<![\p{L}\p{N}])_|\$[^$]*\$|:\/\/|www\./iu;

/** Many pages render a text part as Markdown. Nothing is markup in a code span, and a plain page can still read one. */
function literally(words: string, quote = ""): string {
  const line = words.replaceAll(/\s+/g, " ").trim();
  if (!MARKUP.test(line)) return quote + line + quote;
  const longest = (line.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 0);
  const fence = "`".repeat(longest + 1);
  return longest > 0 ? `${fence} ${line} ${fence}` : fence + line + fence;
}

/** The stock sentence for a call that a message withdrew is addressed to the model. */
export function describeForRequester(code: string, isDeclined = false): string | undefined {
  if (isDeclined) return DECLINED;
  return code === "steered" ? "A new message arrived before it had started." : describeReason(code);
}

export function describeRefusal(code: string, note: string | undefined, isDeclined = false): string {
  const quoted = note?.trim() && `${isDeclined ? "Your" : "Their"} note: ${literally(note, '"')}`;
  return [describeForRequester(code, isDeclined), quoted].filter(Boolean).join(" ");
}

/** The note of a reviewer who refused the answer itself. Any other reason's message is not for the requester. */
export function noteOnAnswer(run: RunView): string | undefined {
  if (run.status !== "rejected" || run.reason.code !== "approval_refused") return undefined;
  return run.reason.message.slice(DENIALS.approval_refused.length).trim() || undefined;
}

export function asDropped({ runId, callId, tool, status, isInherited }: DroppedWrite): WriteStatus {
  if (isInherited) {
    const child = descendantIn(callId);
    return { callId: child ? callId : `${runId}:${callId}`, runId: child ?? runId, tool, status };
  }
  return { callId, tool, status, droppedFrom: runId };
}

/** Whether a model's answer may stand alone beside this write. */
export function isAsProposed({ status, revised, droppedFrom }: WriteStatus): boolean {
  return status === "done" && !revised && droppedFrom === undefined;
}

export function describeWrite({ tool, status, code, declined, note, revised, droppedFrom }: WriteStatus): string {
  if (droppedFrom !== undefined)
    return `${literally(tool)}: ${status === "done" ? DONE_EARLIER : `Started in a reply that was replaced. ${NOT_KNOWN}`}`;
  if (revised && status === "done") return `${literally(tool)}: Done, with changes that a reviewer made.`;
  if (revised && code === "duplicate_call")
    return `${literally(tool)}: Not done. A reviewer changed it into one that had already been requested.`;
  // "Not done" would be read as news of the first one, which may well have happened.
  if (code === "duplicate_call") return `${literally(tool)}: Not repeated. It had already been requested.`;
  return `${literally(tool)}: ${SENTENCES[status]}${code === undefined ? "" : ` ${describeRefusal(code, note, declined)}`}`;
}

/** Keeps count of one message's writes. */
export class Writes {
  readonly #byCall = new Map<string, WriteStatus>();
  /** The payloads of the arguments that reviewers gave, each with those that the model had proposed. */
  readonly #revisions = new Map<string, string>();

  /** An event that was ignored counts too: a receipt that came after the run's end is still a receipt. */
  follow({ kind, call, reason, approvals = [] }: ControlEvent, isDeclined: boolean): void {
    for (const { changed } of approvals)
      if (changed) this.#revisions.set(changed.to, this.#revisions.get(changed.from) ?? changed.from);
    if (!call || !isWrite(call) || (kind === "ignored" && call.status !== "succeeded")) return;
    const code = call.status === "denied" ? reason : undefined;
    const { args } = call.refs;
    const revised = (this.#revisions.get(args) ?? args) !== args || undefined;
    this.#set(call, { status: STATUSES[call.status], code, revised, declined: isDeclined || undefined });
  }

  await(calls: PendingCall[]): void {
    for (const call of calls.filter(isWrite)) this.#set(call, { status: "waiting" });
  }

  #set({ id: callId, tool }: Pick<AuditedCall, "id" | "tool">, facts: Omit<WriteStatus, "callId" | "tool">): void {
    this.#byCall.set(callId, { callId, runId: descendantIn(callId), tool, ...facts });
  }

  statusesIn({ receipts, denials }: Pick<RunView, "receipts" | "denials">): WriteStatus[] {
    // A receipt that overrules an operator has no event of its call's.
    const done = new Set(receipts.map(({ callId }) => callId));
    const notes = new Map(denials.map(({ callId, note }) => [callId, note]));
    const all = [...this.#byCall.values()];
    const lastOfTool = new Map(all.map((write) => [write.tool, write]));
    // Arguments that the model got wrong and then put right are no news to anyone, nor is a call that it made anew
    // after it was steered.
    return all
      .filter(
        (write) => !["invalid_call", "steered"].includes(write.code ?? "") || lastOfTool.get(write.tool) === write,
      )
      .map((write) => ({ ...write, note: notes.get(write.callId), ...(done.has(write.callId) && { status: "done" }) }));
  }
}
