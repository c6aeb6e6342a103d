import { MAX_IGNORED_EVENTS } from "../../base/limits.ts";
import type { Payload } from "../../run/stored/payloads.ts";
import { homeOf } from "../../run/thread/ids.ts";
import { batched, MOST_RENEWALS, type Renewal } from "../batches.ts";
import { watchByMarks } from "../lookout.ts";
import type { Commit, CommitAnswer, Store, Topic } from "../ports/store.ts";
import type { Database } from "./database.ts";
import { changeOf } from "./threads.ts";
import { keyOf, type Value } from "./values.ts";

type Runs = Omit<Store, "due" | "list" | "inbox" | "ended" | "verify" | "close">;

const OF_RUN = "run = (SELECT run FROM pawl.runs WHERE run_id = $1)";

const MARKS: Record<Topic, string> = {
  log: "concat(entries, ' ', lease_holder)",
  text: "(SELECT max(number) FROM pawl.chunks WHERE run = watched.run)",
  lease: "lease_holder",
};

export function postgresRuns(db: Database): Runs {
  const readLog = async (table: string, runId: string, skip: number): Promise<string[]> =>
    (
      await db.rows(`SELECT body FROM pawl.${table} WHERE ${OF_RUN} AND number > $2 ORDER BY number`, runId, skip)
    ).flat();

  // An ordinary commit must not have to wait for a standby because a durable one does.
  const [durable, ordinary] = [db.sharing<CommitAnswer>("commit_run"), db.sharing<CommitAnswer>("commit_run")];

  const renewTogether = batched(async (renewals: Renewal[]) => {
    const rows = await db.call("renew_leases", {
      run_ids: renewals.map(({ runId }) => runId),
      holders: renewals.map(({ holder }) => holder),
      untils_ms: renewals.map(({ untilMs }) => String(untilMs)),
    });
    const renewed = new Set(rows.map(([at]) => Number(at) - 1));
    return renewals.map((_, at) => renewed.has(at));
  }, MOST_RENEWALS);

  return {
    commit: (commit) => (commit.durable ? durable : ordinary)(argumentsOf(commit)),
    async load(runId) {
      const [row] = await db.rows<[string, string, string | null, string, string, string]>(
        "SELECT version, record, lease_holder, lease_until_ms, ignored, payloads_erased FROM pawl.runs WHERE run_id = $1",
        runId,
      );
      if (!row) return undefined;
      const [version, record, holder, untilMs, ignored, erased] = row;
      const lease = holder === null ? null : { holder, untilMs: Number(untilMs) };
      return { version: Number(version), record, lease, ignored: Number(ignored), payloadsErased: erased === "t" };
    },
    async confirm(run_id) {
      await db.call("confirm", { run_id });
    },
    async payloads(runId, ids) {
      const all = `SELECT id, body FROM pawl.payloads WHERE ${OF_RUN}`;
      return Object.fromEntries(await (ids ? db.rows(`${all} AND id = ANY ($2)`, runId, ids) : db.rows(all, runId)));
    },
    events: (runId, skip) => readLog("events", runId, skip),
    async note(run_id, { events, payloads, keep }) {
      await db.call("note", { run_id, events, ...columnsOf(payloads), keep, most: MAX_IGNORED_EVENTS });
    },
    async swapLease(run_id, holder, next) {
      if (next?.holder === holder && (await renewTogether({ runId: run_id, ...next }))) return true;
      const args = { run_id, holder, next_holder: next?.holder, next_until_ms: next?.untilMs };
      return (await db.ask("swap_lease", args)) === "t";
    },

    async appendText(run_id, chunk) {
      await db.call("append_text", { run_id, chunk });
    },
    text: (runId, skip) => readLog("chunks", runId, skip),
    watch: watchByMarks((topic, runIds) =>
      db.rows(`SELECT run_id, ${MARKS[topic]} FROM pawl.runs AS watched WHERE run_id = ANY ($1)`, runIds),
    ),

    erase: (run_id, part) => db.ask("erase_run", { run_id, part }),
    async rewriteLog(runId, entries) {
      await db.rows(
        `UPDATE pawl.events SET body = entry.text FROM unnest($2::integer[], $3::text[]) AS entry (at, text)
         WHERE ${OF_RUN} AND number = entry.at + 1`,
        runId,
        entries.map(([number]) => String(number)),
        entries.map(([, text]) => text),
      );
    },
    async dropPayloads(runId, ids) {
      await db.rows(`DELETE FROM pawl.payloads WHERE ${OF_RUN} AND id = ANY ($2)`, runId, ids);
    },
  };
}

function columnsOf(payloads: Payload[]): Record<string, Value> {
  return { payload_ids: payloads.map(([id]) => id), payloads: payloads.map(([, body]) => body) };
}

function argumentsOf(commit: Commit): Record<string, Value> {
  const { runId, listing, opened } = commit;
  const lease = commit.lease === "keep" ? undefined : commit.lease;
  const isFirst = commit.expectedVersion === 0;
  return {
    run_id: runId,
    id: commit.id,
    expected_version: commit.expectedVersion,
    if_lease_ended_by_ms: commit.ifLeaseEndedByMs,
    durable: commit.durable,
    record: commit.record,
    events: commit.events,
    ...columnsOf(commit.payloads),
    drops_text: commit.dropsText,
    keeps_lease: commit.lease === "keep",
    lease_holder: lease?.holder,
    lease_until_ms: lease?.untilMs,
    deadline_at_ms: commit.deadlineAtMs,
    status: listing.status,
    ended_at_ms: listing.endedAtMs,
    listing: isFirst ? { json: fixedListingOf(commit) } : undefined,
    has_home: homeOf(runId) !== undefined,
    // A request that is opened again replaces the one before it.
    closed: [...commit.closed, ...opened].map(({ id }) => id),
    opened: opened.length > 0 ? { json: inboxRowsOf(commit) } : undefined,
    thread: commit.thread && changeOf(commit.thread),
  };
}

function fixedListingOf({ listing: { tenant = "", workflow, actor, createdAtMs }, correlation }: Commit): object {
  const keys = { tenant: keyOf(tenant), workflow: keyOf(workflow), actor: keyOf(actor), correlation };
  return { ...keys, createdAtMs, names: JSON.stringify({ tenant, workflow, actor }) };
}

function inboxRowsOf({ runId, listing, opened }: Commit): object[] {
  return opened.map(({ id, audience, openedAtMs, body }) => ({
    run_id: runId,
    id,
    tenant: keyOf(listing.tenant ?? ""),
    audience: keyOf(audience),
    opened_at_ms: openedAtMs,
    whole_audience: audience,
    body,
  }));
}
