import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import type { Listing } from "../../persistence/ports/store.ts";
import { isRunId, WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { assertAdmin, checked, nameSchema, notFound, openFor, type Viewer } from "./access.ts";

const BATCH = 200;

export interface Erased {
  erased: number;
  /** The tenant's runs that were left, because they have not ended. */
  live: string[];
}

/** Without a record to read it from, a run's listing has to be looked for. */
async function liveListingOf({ store }: Environment, runId: string): Promise<Listing | undefined> {
  for (const status of ["running", "waiting"] as const) {
    for (let rows = await store.list({ status }, { limit: BATCH }); rows.length > 0; ) {
      const row = rows.find((each) => each.runId === runId);
      if (row)
        return { workflow: row.workflow, tenant: row.tenant, actor: row.actor, status, createdAtMs: row.createdAtMs };
      rows = await store.list({ status }, { limit: BATCH, after: rows.at(-1)?.cursor });
    }
  }
  return undefined;
}

/** A run whose record is corrupt can't take a step, so it can't be cancelled. This ends it in the store's eyes alone. */
async function endIfCorrupt(env: Environment, runId: string): Promise<boolean> {
  const { store } = env;
  // Read first, so that the commit conflicts if the run is restored and moves on in the meantime.
  const stored = await store.load(runId);
  const isCorrupt = await WorkingCopy.open(env, runId).then(
    () => false,
    (error: unknown) => (error instanceof PawlError && error.code === "record_corrupt") || Promise.reject(error),
  );
  const listing = isCorrupt && (await liveListingOf(env, runId));
  if (!stored || !listing) return false;
  const answer = await store.commit({
    runId,
    id: env.newId(),
    expectedVersion: stored.version,
    record: stored.record,
    events: "[]",
    payloads: [],
    listing: { ...listing, status: "failed", endedAtMs: env.now() },
    lease: null,
    opened: [],
    closed: await store.inbox({ runId }, { limit: BATCH }),
    durable: false,
  });
  return answer === "committed";
}

async function eraseRun(env: Environment, viewer: Viewer, runId: string): Promise<Erased> {
  if (viewer) await openFor(env, viewer, runId);
  let answer = isRunId(runId) ? await env.store.erase(runId, "run") : "missing";
  if (answer === "live" && (await endIfCorrupt(env, runId))) answer = await env.store.erase(runId, "run");
  if (answer === "missing") throw notFound(runId);
  if (answer === "live")
    throw new PawlError("run_is_live", `Run ${runId} has not ended. Cancel it first; it is unchanged.`);
  return { erased: 1, live: [] };
}

async function eraseTenant({ store }: Environment, tenant: string): Promise<Erased> {
  const outcome: Erased = { erased: 0, live: [] };
  for (let rows = await store.list({ tenant }, { limit: BATCH }); rows.length > 0; ) {
    const answers = await Promise.all(rows.map(({ runId }) => store.erase(runId, "run")));
    outcome.erased += answers.filter((answer) => answer === "erased").length;
    outcome.live.push(...rows.filter((_, index) => answers[index] === "live").map(({ runId }) => runId));
    rows = await store.list({ tenant }, { limit: BATCH, after: rows.at(-1)?.cursor });
  }
  return outcome;
}

/** Erasing a run removes its audit trail and frees its key, so in a caller's view it is for admins alone. */
export async function erase(env: Environment, viewer: Viewer, target: string | { tenant: string }): Promise<Erased> {
  assertAdmin(viewer, "erase runs");
  if (typeof target === "string") return eraseRun(env, viewer, target);
  const { tenant } = checked(z.strictObject({ tenant: nameSchema() }), target, "What is to be erased");
  if (viewer && viewer.tenant !== tenant) throw new PawlError("forbidden", "A caller can erase only their own tenant.");
  return eraseTenant(env, tenant);
}
