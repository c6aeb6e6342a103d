import type { RunStatus } from "../../run/states.ts";
import type { Payload } from "../../run/stored/payloads.ts";
import type { Erasable, Page } from "./queries.ts";
import type { ThreadChange, ThreadStore } from "./threads.ts";
import type { TransactionStore } from "../../run/transactions.ts";

export type { Erasable, Page };

/** Who is driving a run, and until when others should believe it. */
export interface Lease {
  holder: string;
  untilMs: number;
}

/** What lists are filtered and ordered by. Only `status` and `endedAtMs` ever change. */
export interface Listing {
  workflow: string;
  tenant?: string;
  actor?: string;
  status: RunStatus;
  createdAtMs: number;
  endedAtMs?: number;
}

/** An open approval request, complete in itself, so that reading the inbox loads no record and no payload. */
export interface InboxEntry {
  id: string;
  /** Who may decide it, as an opaque label. */
  audience: string;
  openedAtMs: number;
  body: string;
}

/** Everything that one version of a run writes. A store writes all of it or none. */
export interface Commit {
  runId: string;
  /** Unique. A commit that repeats one of the run's last `REMEMBERED_COMMITS` answers "committed" and writes nothing. */
  id: string;
  /** The version that this one follows; 0 creates the run. */
  expectedVersion: number;
  /** For a takeover: conflict, too, if the stored lease runs beyond this time. */
  ifLeaseEndedByMs?: number;
  record: string;
  /** One entry for the run's log. */
  events: string;
  /** The same id always comes with the same text, and may come again. */
  payloads: Payload[];
  listing: Listing;
  lease: Lease | null | "keep";
  /** The run is due at this time or at the end of its lease, whichever is first. With neither, it is never due. */
  deadlineAtMs?: number;
  opened: InboxEntry[];
  closed: Omit<InboxEntry, "body">[];
  /** A hash of the run's correlation id, by which `list` can find it. It is the same in each of the run's commits. */
  correlation?: string;
  /** Answer only once neither a restart nor a failover can lose the commit. Throw if that can't be confirmed. */
  durable: boolean;
  /** The run's provisional text is of no more use. A store that ignores this keeps it until the payloads are erased. */
  dropsText?: boolean;
  /** Given only to a store with `threads`. */
  thread?: ThreadChange;
}

/** "thread_conflict": the run is at the expected version, and its thread is not. */
export type CommitAnswer = "committed" | "conflict" | "missing" | "thread_conflict";

export const REMEMBERED_COMMITS = 4;

export interface StoredRun {
  version: number;
  record: string;
  lease: Lease | null;
  /** How many ignored events were noted, kept or not. */
  ignored: number;
  payloadsErased: boolean;
}

/**
 * What can be watched of a run.
 *
 * - "log": a commit, a note, or a change of the lease's holder.
 * - "text": a chunk of provisional text.
 * - "lease": a change of the lease's holder.
 */
export type Topic = "log" | "text" | "lease";

/** An event that changed nothing. */
export interface Note {
  events: string;
  payloads: Payload[];
  /** Store it even beyond `MAX_IGNORED_EVENTS`. */
  keep: boolean;
}

export interface Row {
  runId: string;
  cursor: string;
}

export type RunFilter = Partial<Pick<Listing, "workflow" | "tenant" | "actor" | "status">>;

/**
 * Narrows a list further. A store may ignore any of it, since the harness checks each row. It then has more rows to
 * read. A store that follows `correlation` must do so for all of its runs, however old.
 *
 * It is kept out of `RunFilter`, because a store may compare every field of a filter with its rows, known or not.
 */
export interface RunSearch {
  /** Created at this time or later. */
  sinceMs?: number;
  /** Created before this time. */
  untilMs?: number;
  /** As the run's commits gave it. */
  correlation?: string;
}

export interface InboxFilter {
  runId?: string;
  tenant?: string;
  /** Any of these. */
  audiences?: string[];
}

/**
 * Where runs live. Records, events and payloads are opaque text, and come back as they went in. Times come from the
 * caller: a store has no clock. A write to a missing run does nothing. A throw means that the outcome is unknown.
 *
 * Throw `store_unavailable` for whatever may pass, since callers try again. A write that can never be taken is
 * `limit_exceeded`.
 *
 * A filter that is left out matches everything. A `tenant` of "" matches the runs that have none. A page shorter than
 * its limit is the last.
 */
export interface Store {
  /** A store without it serves everything but threads. */
  threads?: ThreadStore;
  /** A store without it serves everything but transactional tools. */
  transactions?: TransactionStore;

  commit(commit: Commit): Promise<CommitAnswer>;
  load(runId: string): Promise<StoredRun | undefined>;
  /**
   * Resolves once what `load` shows of a run is as safe as a commit that was answered. Only a store needs this in which
   * a commit that threw can be read, and yet be lost later.
   */
  confirm?(runId: string): Promise<void>;
  /** Those of `ids` that exist, or all of the run's. */
  payloads(runId: string, ids?: string[]): Promise<Record<string, string>>;
  /** The run's log, commits and notes in the order written, less its first `skip` entries. */
  events(runId: string, skip: number): Promise<string[]>;
  /** Appends to the log and leaves the version alone. */
  note(runId: string, note: Note): Promise<void>;
  /**
   * Replaces the lease if `holder` or `next.holder` has it, and says whether it did. This renews, claims and releases.
   * The version stays, and the due time follows. A claim, which changes the holder, must be as durable as the run's
   * latest commit: if it were lost, work that has begun would be on offer again.
   */
  swapLease(runId: string, holder: string, next: Lease | null): Promise<boolean>;

  /** Provisional text. It needn't survive a crash, is erased with the payloads, and needn't be taken once a run has ended. */
  appendText(runId: string, chunk: string): Promise<void>;
  text(runId: string, skip: number): Promise<string[]>;

  /**
   * Tells of what any process does to a run, so that readers and drivers needn't keep asking. Returns a function that
   * stops. It calls `onNews(true)` once it has begun to watch, and soon after each change from then on. If it can watch no
   * longer it calls `onNews(false)`, and may begin again later. A call too many does no harm, and it never throws.
   */
  watch?(runId: string, topic: Topic, onNews: (isLive: boolean) => void): () => void;

  /** Runs that are due by `nowMs`, the longest overdue first. */
  due(nowMs: number, page: Page): Promise<Row[]>;
  /** Newest first. */
  list(filter: RunFilter, page: Page, search?: RunSearch): Promise<(Row & Listing)[]>;
  /** Oldest first. */
  inbox(filter: InboxFilter, page: Page): Promise<(Row & InboxEntry)[]>;
  /** Runs that ended by `endedByMs` and still have `part`. */
  ended(part: Erasable, endedByMs: number, limit: number): Promise<string[]>;
  /** Removes a finished run's payloads and text, or every trace of it. A live run is left as it is. */
  erase(runId: string, part: Erasable): Promise<"erased" | "live" | "missing">;
  /**
   * Replaces entries of a run's log, each given with its number from 0. Format 1 kept redacted text there, which
   * retention removes through this. Without it that text is hidden from readers, and stays until the run is erased.
   */
  rewriteLog?(runId: string, entries: [number: number, text: string][]): Promise<void>;
  /**
   * Removes some of a run's payloads, for a summary of a turn that is being erased. Without it, such a summary is never
   * sent again, and stays until its own run's payloads are erased.
   */
  dropPayloads?(runId: string, ids: string[]): Promise<void>;

  /** Rejects with `store_unsafe` or `store_unavailable` unless the store is fit to use. Describes its durability. */
  verify(): Promise<string>;
  /** Closes what the store opened itself. Safe to call twice. */
  close(): Promise<void>;
}
