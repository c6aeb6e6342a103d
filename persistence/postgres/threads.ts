import { checkLimit, cursorAt, startOf } from "../paging.ts";
import type { ThreadChange, ThreadStore } from "../ports/threads.ts";
import type { Database } from "./database.ts";
import { readPage } from "./pages.ts";
import { keyOf, type Value } from "./values.ts";

const BY_UPDATE = { table: "threads", order: ["updated_at_ms", "key"] };

export function changeOf({ listing, ...change }: ThreadChange): Value {
  return { json: { ...change, ...listing, tenant: keyOf(listing.tenant ?? ""), actor: keyOf(listing.actor) } };
}

export function postgresThreads(db: Database): ThreadStore {
  return {
    commit: (change) => db.ask("commit_thread", { change: changeOf(change) }),

    async load(key, skip) {
      // One statement sees one moment, so the log is never ahead of the head.
      const [first, ...rest] = await db.rows<[number: string, text: string, version: string]>(
        `SELECT 0, head, version FROM pawl.threads WHERE key = $1
         UNION ALL SELECT number, body, '' FROM pawl.thread_entries
           WHERE thread = (SELECT thread FROM pawl.threads WHERE key = $1) AND number > $2
         ORDER BY 1`,
        key,
        skip,
      );
      return first && { version: first[2], head: first[1], entries: rest.map(([, body]) => body) };
    },

    async list({ tenant, actor }, page) {
      const rows = await readPage<[string, string, string]>(db, {
        ...BY_UPDATE,
        newestFirst: true,
        columns: ["head"],
        names: { tenant: keyOf(tenant), actor: keyOf(actor) },
        after: startOf(page),
        limit: page.limit,
      });
      return rows.map(([atMs, key, head]) => ({
        key,
        head,
        cursor: cursorAt({ atMs: Number(atMs), runId: key, id: "" }),
      }));
    },

    async ended(part, byMs, limit) {
      checkLimit(limit);
      const states = part === "payloads" ? ["idle"] : ["idle", "expired"];
      const rows = await readPage<[string, string]>(db, { ...BY_UPDATE, anyOf: ["state", states], toMs: byMs, limit });
      return rows.map(([, key]) => key);
    },

    erase: async (key, version) => (await db.ask("erase_thread", { key, version })) === "t",
  };
}
