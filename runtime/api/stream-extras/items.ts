import type { Json } from "../../../base/json.ts";
import type { Source } from "../../../base/model.ts";
import type { AuditedCall } from "../../../run/control-event.ts";

/** A call that has neither started nor been denied, and so has no event yet. `args` are redacted as an event's are. */
export type PendingCall = Pick<AuditedCall, "id" | "toolCallId" | "tool" | "risk" | "args"> & { approvalId?: string };

/**
 * What a stream gives only to a reader who asks for it, so that a reader never meets a type that it doesn't know. None
 * of them moves the cursor, so after a reconnection one may come again. The `text` of reasoning begins `offset`
 * characters into the attempt's.
 */
export type ExtraItem = { cursor: string } & (
  | { type: "reasoning"; attempt: string; text: string; offset: number; provisional: true }
  | { type: "source"; attempt: string; source: Source; provisional: true }
  /** It replaces the call's earlier progress. */
  | { type: "progress"; callId: string; tool: string; value: Json; provisional: true }
  /** Comes just before the event that answers it. */
  | { type: "question"; text: string; questionNumber: number; options?: string[] }
  /** Comes just before a result that waits. */
  | { type: "pending"; calls: PendingCall[] }
  /** The reader has all that is stored, and the run is still at work. */
  | { type: "current" }
);

export type Extra = ExtraItem["type"];

export const EXTRAS = ["reasoning", "source", "progress", "question", "pending", "current"] as const satisfies Extra[];
