import { RUN_STATUSES, type RunStatus } from "../../run/states.ts";
import { listingOf } from "../listing.ts";
import { checkLimit, cursorAt, newestStartOf, startOf } from "../paging.ts";
import type { Listing, Row, Store } from "../ports/store.ts";
import type { Database } from "./database.ts";
import { readPage } from "./pages.ts";
import { keyOf } from "./values.ts";

const rowAt = (atMs: string, runId: string, id = ""): Row => ({
  runId,
  cursor: cursorAt({ atMs: Number(atMs), runId, id }),
});

export function postgresLists(db: Database): Pick<Store, "due" | "list" | "inbox" | "ended"> {
  return {
    async due(nowMs, page) {
      const rows = await readPage<[string, string]>(db, {
        table: "runs",
        order: ["due_at_ms", "run_id"],
        toMs: nowMs,
        after: startOf(page),
        limit: page.limit,
      });
      return rows.map((row) => rowAt(...row));
    },

    async list({ tenant, workflow, actor, status }, page, search = {}) {
      const rows = await readPage<[string, string, RunStatus, string | null, string]>(db, {
        table: "listings",
        order: ["created_at_ms", "run_id"],
        newestFirst: true,
        columns: ["status", "ended_at_ms", "names"],
        names: {
          tenant: keyOf(tenant),
          workflow: keyOf(workflow),
          actor: keyOf(actor),
          correlation: search.correlation,
        },
        anyOf: ["status", status === undefined ? [...RUN_STATUSES] : [status]],
        fromMs: search.sinceMs,
        after: newestStartOf(page, search),
        limit: page.limit,
      });
      return rows.map(([created, runId, status, ended, names]) => ({
        ...rowAt(created, runId),
        ...listingOf({
          ...(JSON.parse(names) as Pick<Listing, "tenant" | "workflow" | "actor">),
          status,
          createdAtMs: Number(created),
          endedAtMs: ended === null ? null : Number(ended),
        }),
      }));
    },

    async inbox({ runId, tenant, audiences }, page) {
      const rows = await readPage<[string, string, string, string, string]>(db, {
        table: "inbox",
        order: ["opened_at_ms", "run_id", "id"],
        columns: ["whole_audience", "body"],
        names: { run_id: runId, tenant: keyOf(tenant) },
        anyOf: audiences && ["audience", audiences.map((audience) => keyOf(audience))],
        after: startOf(page),
        limit: page.limit,
      });
      return rows.map(([opened, runId, id, audience, body]) => ({
        ...rowAt(opened, runId, id),
        id,
        audience,
        openedAtMs: Number(opened),
        body,
      }));
    },

    async ended(part, endedByMs, limit) {
      checkLimit(limit);
      const rows = await readPage<[string, string]>(db, {
        table: "runs",
        order: ["ended_at_ms", "run_id"],
        tests: "NOT has_home AND ",
        anyOf: ["payloads_erased", part === "payloads" ? ["false"] : ["false", "true"]],
        toMs: endedByMs,
        limit,
      });
      return rows.map(([, runId]) => runId);
    },
  };
}
