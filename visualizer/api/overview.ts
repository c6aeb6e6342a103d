import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { Hono } from "hono";
import { LRUCache } from "lru-cache";
import { PawlError } from "../../base/errors.ts";
import { json } from "../../integrations/http/json.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { ADVANCES } from "../../run/reasons.ts";
import type { RunStatus } from "../../run/states.ts";
import type { RunQuery } from "../../runtime/api/records.ts";
import type { Harness } from "../../runtime/harness.ts";
import { marksOf } from "../chart/bundles.ts";
import { unlessUnreadable } from "../unreadable.ts";
import { countIn, queryOf } from "./queries.ts";
import { type RunRow, runRowOf } from "./runs.ts";

// Runs come and move on while an overview is open, so no query of the store would give the runs behind a figure.
// What was counted is kept instead, and a figure leads to its part of that.

const KEPT_COUNTS = 20;

/** The run goes on after these, but something has gone wrong. */
const MISHAPS: readonly string[] = [
  "outcome_unknown",
  "call_failed",
  "completion_expired",
  "rule_overridden",
  "summary_forgone",
] satisfies (keyof typeof ADVANCES)[];

export interface Overview {
  /** Names what was counted. */
  id: string;
  runs: number;
  /** Listed, but erased meanwhile or damaged. Their edges and reasons are not counted. */
  unreadable: number;
  /** Due, and driven by nobody. */
  stalled: number;
  since?: string;
  statuses: Partial<Record<RunStatus, number>>;
  /** By an edge's id: how often it was taken, and by how many runs. */
  taken: Record<string, number>;
  takers: Record<string, number>;
  /** Why runs stopped, recovered or had a call go wrong, the commonest first. A run counts once for each. */
  reasons: { code: string; runs: number }[];
}

/** One figure of an overview. With none of these, it is all its runs. */
export interface Figure {
  status?: string;
  reason?: string;
  /** Any of these, with commas between them. */
  edges?: string;
  only?: "stalled" | "unreadable";
}

export interface FigureRuns {
  countedAt: string;
  total: number;
  runs: RunRow[];
}

interface Counted {
  row: RunRow;
  isUnreadable: boolean;
  taken: Record<string, number>;
  reasons: string[];
}

function troubleIn({ kind, reason, checks = [] }: ControlEvent): string[] {
  const isTrouble = kind !== "ignored" && (!Object.hasOwn(ADVANCES, reason) || MISHAPS.includes(reason));
  return [...(isTrouble ? [reason] : []), ...checks.flatMap(({ code, status }) => (status === "passed" ? [] : code))];
}

/** Reads the history of one page of runs, so its cost does not grow with the store. */
async function count(harness: Harness, query: RunQuery): Promise<Counted[]> {
  const counted: Counted[] = [];
  for (const run of await harness.runs.list(query)) {
    const events = await harness.history(run.runId).catch(unlessUnreadable);
    const reasons = [...new Set(events?.flatMap(troubleIn))];
    counted.push({
      row: await runRowOf(harness, run),
      isUnreadable: !events,
      taken: marksOf(events ?? []).taken,
      reasons,
    });
    // SQLite answers without yielding, and the page has other requests.
    await setImmediate();
  }
  return counted;
}

function sums(amounts: [name: string, amount: number][]): Map<string, number> {
  const totals = new Map<string, number>();
  for (const [name, amount] of amounts) totals.set(name, (totals.get(name) ?? 0) + amount);
  return totals;
}

function overviewOf(id: string, counted: Counted[]): Overview {
  const runsBy = (namesOf: (run: Counted) => string[]) => sums(counted.flatMap(namesOf).map((name) => [name, 1]));
  return {
    id,
    runs: counted.length,
    unreadable: counted.filter(({ isUnreadable }) => isUnreadable).length,
    stalled: counted.filter(({ row }) => row.isStalled).length,
    since: counted.at(-1)?.row.createdAt,
    statuses: Object.fromEntries(runsBy(({ row }) => [row.status])),
    taken: Object.fromEntries(sums(counted.flatMap(({ taken }) => Object.entries(taken)))),
    takers: Object.fromEntries(runsBy(({ taken }) => Object.keys(taken))),
    reasons: [...runsBy(({ reasons }) => reasons)]
      .map(([code, runs]) => ({ code, runs }))
      .sort((a, b) => b.runs - a.runs),
  };
}

function isIn({ status, reason, edges, only }: Figure, { row, isUnreadable, taken, reasons }: Counted): boolean {
  if (only) return only === "stalled" ? row.isStalled : isUnreadable;
  if (edges) return edges.split(",").some((id) => Object.hasOwn(taken, id));
  return reason ? reasons.includes(reason) : !status || row.status === status;
}

export function overviewApi(harness: Harness): Hono {
  const counts = new LRUCache<string, { countedAt: string; counted: Counted[] }>({ max: KEPT_COUNTS });
  return new Hono()
    .get("/", async ({ req }) => {
      const [id, countedAt] = [randomUUID(), new Date().toISOString()];
      const counted = await count(harness, queryOf(req.query()));
      counts.set(id, { countedAt, counted });
      return json(overviewOf(id, counted));
    })
    .get("/:id", ({ req }) => {
      const kept = counts.get(req.param("id"));
      if (!kept)
        throw new PawlError("invalid_argument", "The studio no longer has this count. Open the overview again.");
      const { after, limit = "100", ...figure } = req.query();
      const rows = kept.counted.filter((run) => isIn(figure, run)).map(({ row }) => row);
      const from = rows.findIndex(({ cursor }) => cursor === after) + 1;
      const runs = rows.slice(from, from + countIn(limit));
      return json({ countedAt: kept.countedAt, total: rows.length, runs } satisfies FigureRuns);
    });
}
