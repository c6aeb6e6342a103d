import type { Ref, Told } from "../record.ts";

// A thread is a head, which each change replaces, and a log, which only grows. Neither holds anything that was said.
// An entry points into the payloads of one run, so nothing is stored twice, and erasing a run erases its turn.

/** A run has been added to the thread. */
export interface TurnEntry {
  kind: "turn";
  runId: string;
  /** The run's own, with which its payloads are read. */
  salt: string;
  workflow: string;
  createdAtMs: number;
  messageIds?: string[];
  /** That run's turn, and all that came after it, leave the conversation. */
  supersedes?: string;
  /** It is a fork of that run, and has its calls. */
  isFork?: boolean;
}

/** What a run has added to the conversation by the time that it waits or ends. */
export interface SaidEntry {
  kind: "said";
  runId: string;
  /** The last entries of its conversations, one for each stage. With none, it has only `words` for a later prompt. */
  chains: Ref[];
  /**
   * How much of the log its requests began with. It replaces what the run has said since then, which nobody else has
   * seen. Left out, this is an aside: news from a run that sent no request, while another may have been at work.
   */
  base?: number;
  /** For the `input` of a later chat turn: this run's own input, and the words that followed it. */
  input?: Ref;
  words?: Ref;
  told?: Told;
  /** The run ended before any reply, so nobody knows yet whether a provider takes what it adds. */
  isUntried?: boolean;
  /** Only for such a run. */
  hasFiles?: boolean;
  /** A compaction has left something out of it, or out of the turns before it. */
  isCut?: boolean;
  /** How many of the run's calls and answers the thread now knows of, and which calls still have no outcome. */
  calls: number;
  answers: number;
  open?: string[];
}

/** How a write stands. "unknown": it is running, or may have happened. "none": it did not happen, and won't. */
export interface WriteEntry {
  kind: "write";
  /** A descendant's write is entered under its root, and its `callId` begins with its own run's id. */
  runId: string;
  callId: string;
  child?: { runId: string; salt: string };
  state: "pending" | "unknown" | "done" | "none";
  /** Hashes of its tool and arguments, under the thread's salt. They outlive the run. */
  keys: string[];
  tool: string;
  args: Ref;
  /** When a pending write's request or grant expires. */
  untilMs?: number;
  /** Its reviewer was shown `duplicateOf`. */
  isKnownRepeat?: boolean;
}

/** The payloads of this run are gone, or without a `runId` those of every run so far. */
export interface ErasedEntry {
  kind: "erased";
  runId?: string;
}

/** This run's request failed, perhaps for what others had said before it. That leaves the conversation. */
export interface WithdrawnEntry {
  kind: "withdrawn";
  runId: string;
  /** The numbers of their `said` entries. */
  said: number[];
}

/** These payloads of this run tell of the turns before it, and go when one of those is erased. */
export interface SummaryEntry {
  kind: "summary";
  runId: string;
  refs: Ref[];
}

export type ThreadEntry = SummaryEntry | TurnEntry | SaidEntry | WriteEntry | ErasedEntry | WithdrawnEntry;
