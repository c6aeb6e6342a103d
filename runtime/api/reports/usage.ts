import { z } from "zod";
import { PawlError } from "../../../base/errors.ts";
import { withoutGaps } from "../../../base/json.ts";
import { lazy } from "../../../base/lazy.ts";
import type { Listing, Row } from "../../../persistence/ports/store.ts";
import type { Environment } from "../../environment.ts";
import { checked, nameSchema, type Viewer } from "../access.ts";
import { visibleRuns } from "../records.ts";
import { giveWay, LARGEST_PAGE } from "../scanning.ts";
import { inOrder, spanShape, type TimeSpan } from "./span.ts";
import { addSpend, NO_SPEND, type Spend, type SpentCall, spentCallsOf } from "./spend.ts";

export const GROUPINGS = ["model", "workflow", "tenant", "day"] as const;

export type Grouping = (typeof GROUPINGS)[number];

/** `since` and `until` go by when a call was made, whenever its run began or its reply came. */
export interface UsageQuery extends TimeSpan {
  /** What to group by. The groups are sorted by these, in this order. */
  by?: readonly Grouping[];
  tenant?: string;
  workflow?: string;
}

/** It has the fields that were grouped by. `day` is in UTC, as "2026-03-01". Runs without a tenant have no `tenant`. */
export type UsageGroup = Partial<Record<Grouping, string>> & Spend;

export interface UsageReport {
  total: Spend;
  /** Empty without `by`. */
  groups: UsageGroup[];
  /** How many runs are left out because they are damaged. `onError` is told of each. */
  unreadable: number;
}

/** Enough to hide a remote store's round trips. No more logs than this are in memory at a time. */
const READ_AT_ONCE = 32;

const querySchema = lazy(() =>
  z
    .strictObject({
      by: z.array(z.enum(GROUPINGS)).default([]),
      tenant: nameSchema().optional(),
      workflow: nameSchema().optional(),
      ...spanShape(),
    })
    .check(inOrder),
);

type Run = Row & Listing;

class Tally {
  readonly #by: Grouping[];
  readonly #total = { ...NO_SPEND };
  readonly #groups = new Map<string, UsageGroup>();
  unreadable = 0;

  constructor(by: Grouping[]) {
    this.#by = by;
  }

  add({ workflow, tenant }: Run, { model, at, spend }: SpentCall): void {
    addSpend(this.#total, spend);
    if (this.#by.length === 0) return;
    const names = { model, workflow, tenant, day: at.slice(0, 10) };
    const labels = this.#by.map((field) => [field, names[field]] as const);
    const key = JSON.stringify(labels);
    const group = this.#groups.get(key) ?? { ...withoutGaps(Object.fromEntries(labels)), ...NO_SPEND };
    this.#groups.set(key, group);
    addSpend(group, spend);
  }

  report(): UsageReport {
    const groups = [...this.#groups.values()].sort((a, b) => {
      const field = this.#by.find((each) => a[each] !== b[each]);
      return field && (a[field] ?? "") < (b[field] ?? "") ? -1 : 1;
    });
    return { total: this.#total, groups, unreadable: this.unreadable };
  }
}

async function* inBatches(runs: AsyncIterable<Run>, isWanted: (run: Run) => boolean): AsyncGenerator<Run[], void> {
  let batch: Run[] = [];
  for await (const run of runs) {
    if (!isWanted(run) || batch.push(run) < READ_AT_ONCE) continue;
    yield batch;
    batch = [];
    await giveWay();
  }
  yield batch;
}

const isUnreadable = (error: unknown): boolean =>
  error instanceof PawlError && ["record_corrupt", "format_too_new"].includes(error.code);

/**
 * Nothing is counted as runs go, so no commit pays for this report and no counter can drift from the runs. A run of any
 * age may have made a call in the span, so all earlier runs are listed, but only those that were still live are read.
 */
export async function reportUsage(env: Environment, viewer: Viewer, query: UsageQuery = {}): Promise<UsageReport> {
  const { by, since = -Infinity, until, ...names } = checked(querySchema(), query, "The query");
  const tally = new Tally(by);

  async function count(run: Run): Promise<void> {
    try {
      for (const call of await spentCallsOf(env, run.runId)) {
        const atMs = Date.parse(call.at);
        if (atMs >= since && atMs < (until ?? Infinity)) tally.add(run, call);
      }
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      tally.unreadable += 1;
      env.report(error);
    }
  }

  const runs = visibleRuns(env, viewer, names, { untilMs: until }, { limit: LARGEST_PAGE });
  for await (const batch of inBatches(runs, ({ endedAtMs = Infinity }) => endedAtMs >= since)) {
    // `close` waits for this call, and should not have to wait for the whole store to be read.
    env.assertOpen();
    await Promise.all(batch.map(count));
  }
  return tally.report();
}
