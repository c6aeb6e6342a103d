import { setImmediate } from "node:timers/promises";
import { ADVANCES } from "../run/reasons.ts";
import type { RunStatus } from "../run/states.ts";
import type { RunQuery } from "../runtime/api/records.ts";
import type { Harness } from "../runtime/harness.ts";
import { unlessUnreadable } from "./unreadable.ts";

export interface Overview {
  runs: number;
  /** Listed, but erased meanwhile or damaged. Their edges and reasons are not counted. */
  unreadable: number;
  since?: string;
  statuses: Partial<Record<RunStatus, number>>;
  /** How often each edge was taken, by its id. */
  taken: Record<string, number>;
  /** Why runs stopped, recovered or had a call denied, the commonest first. A run counts once for each. */
  reasons: { code: string; runs: number }[];
}

/** Reads the history of one page of runs, so its cost does not grow with the store. */
export async function overviewOf(harness: Harness, query: RunQuery): Promise<Overview> {
  const runs = await harness.runs.list(query);
  const statuses: Overview["statuses"] = {};
  const taken: Overview["taken"] = {};
  const reasons = new Map<string, number>();
  let unreadable = 0;
  for (const { runId, status } of runs) {
    statuses[status] = (statuses[status] ?? 0) + 1;
    const events = await harness.history(runId).catch(unlessUnreadable);
    if (!events) unreadable += 1;
    const codes = new Set<string>();
    for (const { kind, transition, reason, checks = [] } of events ?? []) {
      if (transition) taken[transition] = (taken[transition] ?? 0) + 1;
      if (kind !== "ignored" && !Object.hasOwn(ADVANCES, reason)) codes.add(reason);
      for (const check of checks) if (check.status !== "passed") codes.add(check.code);
    }
    for (const code of codes) reasons.set(code, (reasons.get(code) ?? 0) + 1);
    // SQLite answers without yielding, and the page has other requests.
    await setImmediate();
  }
  const ranked = [...reasons].map(([code, count]) => ({ code, runs: count })).sort((a, b) => b.runs - a.runs);
  return { runs: runs.length, unreadable, since: runs.at(-1)?.createdAt, statuses, taken, reasons: ranked };
}
