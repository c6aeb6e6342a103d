import { type Commit, type Lease, REMEMBERED_COMMITS } from "./ports/store.ts";

interface Head {
  version: number;
  lease: Lease | null;
  /** The ids of the latest commits. */
  commits: string[];
}

/** The answer to a commit that must write nothing, or undefined for one that may go ahead. */
export function answerWithoutWriting(
  head: Head | undefined,
  commit: Commit,
): "committed" | "conflict" | "missing" | undefined {
  if (!head) return commit.expectedVersion === 0 ? undefined : "missing";
  if (head.commits.includes(commit.id)) return "committed";
  if (head.version !== commit.expectedVersion) return "conflict";
  return head.lease && head.lease.untilMs > (commit.ifLeaseEndedByMs ?? Infinity) ? "conflict" : undefined;
}

export function remember(commits: string[], id: string): string[] {
  return [...commits, id].slice(-REMEMBERED_COMMITS);
}

export function maySwap(lease: Lease | null, holder: string, next: Lease | null): boolean {
  return lease !== null && (lease.holder === holder || lease.holder === next?.holder);
}

export function dueAt(lease: Lease | null, deadlineAtMs: number | undefined): number | undefined {
  return lease ? Math.min(lease.untilMs, deadlineAtMs ?? Infinity) : deadlineAtMs;
}
