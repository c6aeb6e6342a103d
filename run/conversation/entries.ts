import type { Message, ToolOutput } from "../../base/model.ts";
import type { Cut, Ref } from "../record.ts";

// A conversation is a chain of payloads, each of which names the one before it. So one ref stands for a whole request,
// a request costs only the entries that it adds, and no entry can be changed without changing every later ref.
//
//   start ◀─ turn ◀─ turn ◀─ messages (an answer) ◀─ start (a break) ◀─ turn ◀─ messages (feedback)
//
// A request is the system text and the prompt of its latest start, and then the messages of all the other entries.

/** What a request begins with, and whom it goes to. */
export interface Start {
  route?: string;
  provider: string;
  modelId: string;
  /** A hash of the name of a tenant's own key. */
  account?: string;
  system?: Ref;
  tools?: Ref;
  /** A named tool choice for Claude, whose provider packages may then send that tool alone. */
  forcedTool?: string;
  responseSchema?: Ref;
  settings?: Ref;
  prompt: Ref;
  /** In a thread: how much of its log comes before the prompt, and the latest entry that had erased a turn. */
  upTo?: number;
  erasedAt?: number;
  /** In a thread: a hash of the system messages that the prompt begins with. */
  preamble?: string;
  /** The prompt takes the place of the thread's messages. */
  whole?: boolean;
  /** In a thread: the list of cuts that this run has made in the earlier turns. */
  cuts?: Ref;
}

/** A prompt is a text or a list of messages. A chat's may also be its input, or this. */
export interface PromptAroundInput {
  ahead: Message[];
  input: Ref;
}

/** Why a request does not begin with the one before it. "upgrade": the earlier ones were sent by a Pawl that kept none. */
export type BreakCause =
  | "route"
  | "model"
  | "account"
  | "system"
  | "tools"
  | "settings"
  | "prompt"
  | "thread"
  | "stage"
  | "compaction"
  | "upgrade";

/**
 * Most results are shown as they are, and then `value` is the payload that the call already has. What was recalled may
 * be a copy of an earlier turn, and is erased with it.
 */
export type StoredOutput = { type: ToolOutput["type"]; value: Ref } | { whole: Ref; isRecalled?: true };

export interface StartEntry extends Start {
  kind: "start";
  break?: BreakCause[];
  /** The prompt with the files that Pawl had to fetch. */
  withFiles?: Ref;
  /** The cuts that are made here in the turns before it. */
  ownCuts?: Cut[];
}

export type Entry = { previous?: Ref } & (
  | StartEntry
  /** A reply that called tools or was paused, and their results in the same order. */
  | { kind: "turn"; reply: Ref; outputs: StoredOutput[] }
  /** What Pawl itself added, in the words that it used at the time. */
  | { kind: "messages"; messages: Message[] }
);

/** What an attempt's first event keeps of its request. */
export interface StoredRequest {
  /** The request's last entry. */
  entry: Ref;
  /** As they were sent, with the output limit that the budget allowed. */
  settings?: Ref;
  break?: BreakCause[];
  /** Its text is streamed to readers before it is checked. */
  provisional?: boolean;
}

const CAUSES: Record<keyof Start, BreakCause> = {
  route: "route",
  provider: "model",
  modelId: "model",
  account: "account",
  system: "system",
  preamble: "system",
  tools: "tools",
  forcedTool: "tools",
  responseSchema: "settings",
  settings: "settings",
  prompt: "prompt",
  whole: "prompt",
  upTo: "thread",
  erasedAt: "thread",
  cuts: "compaction",
};

const FIELDS = Object.keys(CAUSES) as (keyof Start)[];

/** Empty if a request with the one start can extend a request with the other. */
export function differences(before: Start, after: Start): BreakCause[] {
  return [...new Set(FIELDS.filter((field) => before[field] !== after[field]).map((field) => CAUSES[field]))];
}
