import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import type { Listing } from "../../persistence/ports/store.ts";
import { isTerminal } from "../../run/states.ts";
import { isChildId, threadKeyIn } from "../../run/thread/ids.ts";
import { isRunId, WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { eraseWhole, rootOf } from "../family/erasure.ts";
import { eraseThread, eraseTurn } from "../threads/erasure.ts";
import { assertAdmin, checked, nameSchema, notFound, openFor, type Viewer } from "./access.ts";
import { scan } from "./scanning.ts";
import { keyFor, type ThreadOwner } from "./threads.ts";

const BATCH = 200;

export interface Erased {
  /** A run with its descendants counts as one. */
  erased: number;
  /** The runs that were left, because they have not ended. */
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

/** A turn's text goes first and its run last, so that after a crash the same call finishes the job. */
async function eraseStored(env: Environment, runId: string): Promise<"erased" | "live" | "missing"> {
  const root = await rootOf(env, runId);
  if (root && !isTerminal(root.record.state)) return "live";
  const key = env.store.threads && threadKeyIn(runId);
  if (key && (await eraseWhole(env, runId, "payloads")) === "erased") await eraseTurn(env, key, runId);
  return eraseWhole(env, runId, "run");
}

async function eraseRun(env: Environment, viewer: Viewer, runId: string): Promise<Erased> {
  if (viewer) await openFor(env, viewer, runId);
  let answer = isRunId(runId) ? await eraseStored(env, runId) : "missing";
  if (answer === "live" && (await endIfCorrupt(env, runId))) answer = await eraseStored(env, runId);
  if (answer === "missing") throw notFound(runId);
  if (answer === "live")
    throw new PawlError(
      "run_is_live",
      `Run ${runId}${isChildId(runId) ? " or its root" : ""} has not ended. Cancel it first; it is unchanged.`,
    );
  return { erased: 1, live: [] };
}

async function eraseEach(env: Environment, runIds: string[], outcome: Erased): Promise<void> {
  const answers = await Promise.all(runIds.map((runId) => eraseStored(env, runId)));
  // A child may have gone with its root a moment earlier, so none is counted by itself.
  outcome.erased += runIds.filter((runId, at) => answers[at] === "erased" && !isChildId(runId)).length;
  outcome.live.push(...runIds.filter((_, index) => answers[index] === "live"));
}

/** A thread that has a live run stays, and loses its finished turns with the other runs. */
async function eraseAllOf(env: Environment, owner: ThreadOwner): Promise<Erased> {
  const { store } = env;
  const outcome: Erased = { erased: 0, live: [] };
  for await (const { key } of scan(async (page) => (await store.threads?.list(owner, page)) ?? [], { limit: BATCH }))
    outcome.erased += await eraseThread(env, key, "run");
  for (let rows = await store.list(owner, { limit: BATCH }); rows.length > 0; ) {
    const runIds = rows.map(({ runId }) => runId);
    await eraseEach(env, runIds, outcome);
    rows = await store.list(owner, { limit: BATCH, after: rows.at(-1)?.cursor });
  }
  return outcome;
}

/** A field that is named but undefined is most likely a missing login, and must not widen what is erased. */
const ownerSchema = lazy(() =>
  z
    .strictObject({ tenant: nameSchema().optional(), actor: nameSchema().optional() })
    .refine((owner) => (owner.actor ?? owner.tenant) !== undefined, "Name a `tenant`, an `actor`, or both.")
    .refine((owner) => owner.actor !== undefined || !("actor" in owner), "The `actor` is undefined."),
);

/** Erasing a run removes its audit trail and frees its key, so in a caller's view it is for admins alone. */
export async function erase(env: Environment, viewer: Viewer, target: string | ThreadOwner): Promise<Erased> {
  assertAdmin(viewer, "erase runs");
  if (typeof target === "string") return eraseRun(env, viewer, target);
  const { tenant = viewer?.tenant, actor } = checked(ownerSchema(), target, "What is to be erased");
  if (viewer && viewer.tenant !== tenant) throw new PawlError("forbidden", "A caller can erase only their own tenant.");
  return eraseAllOf(env, { tenant: tenant ?? "", actor });
}

export async function eraseOneThread(
  env: Environment,
  viewer: Viewer,
  id: string,
  owner?: ThreadOwner,
): Promise<Erased> {
  assertAdmin(viewer, "erase threads");
  const key = keyFor(viewer, id, owner);
  if (key === undefined) throw new PawlError("forbidden", "A caller can erase only their own tenant.");
  const outcome: Erased = { erased: await eraseThread(env, key, "run"), live: [] };
  const left = (await env.threads.read(key)).log.turns.map(({ runId }) => runId);
  await eraseEach(env, [...new Set(left)], outcome);
  return outcome;
}
