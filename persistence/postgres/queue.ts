import { setTimeout as sleep } from "node:timers/promises";
import { PawlError } from "../../base/errors.ts";
import type { Queue } from "../ports/queue.ts";
import type { Database } from "./database.ts";
import { keyOf } from "./values.ts";

/**
 * Workers poll, since LISTEN doesn't pass through a pooler. Taking a wake-up deletes it: if its worker dies before it has
 * claimed the run, the run is still due, and a sweep enqueues it again.
 */
export function queueIn(database: Database, pollMs: number): Queue {
  /** One for each worker of this process. An enqueue here cuts their rests short. */
  const alarms = new Set<() => void>();
  const ring = (): void => alarms.forEach((alarm) => alarm());
  let isClosed = false;

  function db(): Database {
    if (isClosed) throw new PawlError("store_closed", "This queue is closed. Open a new one.");
    return database;
  }

  return {
    async enqueue({ runId, tenant }) {
      await db().call("enqueue", { run_id: runId, line: keyOf(tenant ?? ""), tenant });
      ring();
    },
    async missing(runIds) {
      if (runIds.length === 0) return [];
      const rows = await db().rows("SELECT run_id FROM pawl.wake_ups WHERE run_id = ANY ($1)", runIds);
      const found = new Set(rows.flat());
      return runIds.filter((runId) => !found.has(runId));
    },
    async withdraw(runId) {
      await db().rows("DELETE FROM pawl.wake_ups WHERE run_id = $1", runId);
    },
    async *take({ signal }) {
      let rest = new AbortController();
      const alarm = (): void => rest.abort(null);
      alarms.add(alarm);
      signal.addEventListener("abort", alarm);
      try {
        while (!signal.aborted) {
          rest = new AbortController();
          const [row] = await db().call<[string, string | null]>("take_wake_up", {});
          if (row) yield { runId: row[0], tenant: row[1] ?? undefined };
          // Rests differ, so that workers that were started together don't all look at the same moment.
          else await sleep(pollMs * (0.5 + Math.random()), undefined, { signal: rest.signal }).catch(() => {});
        }
      } finally {
        alarms.delete(alarm);
        signal.removeEventListener("abort", alarm);
      }
    },
    async close() {
      isClosed = true;
      ring();
    },
  };
}
