import { randomHex, shortHash } from "../../base/digest.ts";
import { FORMAT } from "../record.ts";
import type { Caller } from "../scope.ts";
import type { ThreadEntry } from "./entries.ts";

// One run at a time works on a thread. A run is in the line exactly while its status is "running": the commit that
// changes the one changes the other. The first in line has the turn. A run that waits is out of the line, and joins
// its end again when it resumes.

export interface ThreadHead extends Omit<Caller, "roles"> {
  format: number;
  id: string;
  salt: string;
  createdAtMs: number;
  updatedAtMs: number;
  /** How many entries the log has. */
  length: number;
  /** Of those entries. A process can tell by it that the part which it has read is still the log's beginning. */
  digest?: string;
  line: string[];
  /** The runs that have not ended, and are not in the line. */
  waiting: string[];
  /** New each time that the turn changes hands. */
  turnId?: string;
  /** The run that has the turn or had it last, and how long the log was when it got it. */
  latest?: string;
  base: number;
  /** Since then, another run has changed the conversation. */
  hasNews?: boolean;
  /** Retention has removed all of its text. */
  expired?: boolean;
}

export type Place = "line" | "waiting" | "ended";

export function newHead(id: string, { tenant, actor }: Caller, nowMs: number): ThreadHead {
  const times = { createdAtMs: nowMs, updatedAtMs: nowMs };
  return { format: FORMAT, id, tenant, actor, salt: randomHex(), ...times, length: 0, line: [], waiting: [], base: 0 };
}

export function placeOf({ line, waiting }: ThreadHead, runId: string): Place {
  if (line.includes(runId)) return "line";
  return waiting.includes(runId) ? "waiting" : "ended";
}

export function liveRunsOf({ line, waiting }: ThreadHead): string[] {
  return [...line, ...waiting];
}

export function withPlace(head: ThreadHead, runId: string, place: Place): ThreadHead {
  if (placeOf(head, runId) === place) return head;
  const changed = (list: string[], name: Place): string[] =>
    place === name ? [...list, runId] : list.filter((other) => other !== runId);
  return { ...head, line: changed(head.line, "line"), waiting: changed(head.waiting, "waiting") };
}

/** Whether a run that went on from where it was would miss this, or would still see what it takes away. */
function isNewsTo(runId: string | undefined, entry: ThreadEntry): boolean {
  if (entry.kind === "said" || entry.kind === "withdrawn") return entry.runId !== runId;
  return entry.kind === "turn" ? entry.supersedes !== undefined : entry.kind === "erased" && entry.runId === runId;
}

/**
 * `hadTurn` is the run that was first in line before this change. One that gets the turn back with nothing said in
 * between keeps its base, and so goes on as if it had never waited.
 */
export function withEntries(head: ThreadHead, entries: ThreadEntry[], hadTurn: string | undefined): ThreadHead {
  const length = head.length + entries.length;
  const [first] = head.line;
  const hasNews = head.hasNews || entries.some((entry) => isNewsTo(head.latest, entry)) || undefined;
  const keepsBase = first === undefined || first === hadTurn || (first === head.latest && !hasNews);
  return keepsBase
    ? { ...head, length, hasNews }
    : { ...head, length, latest: first, base: length, hasNews: undefined };
}

/** The hash of a log, from that of its beginning and the entries that follow. */
export function digestAfter(digest: string, entries: string[]): string {
  return entries.reduce((before, entry) => shortHash(before + entry), digest);
}
