import { z } from "zod";
import { randomHex, sha256 } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { inheritanceOf, withInheritance } from "../../execution/inheritance.ts";
import { migrateInput, migratesFrom } from "../../execution/migrations.ts";
import { NEVER } from "../../execution/user-code.ts";
import { newRecord } from "../../machines/step.ts";
import { secretOf } from "../../run/lineage.ts";
import type { Ref, RunIdentity } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import { forkIdOf } from "../../run/thread/ids.ts";
import type { Definition } from "../../workflow/definition.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import { assertLastTurn } from "../threads/membership.ts";
import { shareWrites } from "../threads/write-log.ts";
import { checked, openFor, type Viewer } from "./access.ts";
import { keySchema, storeNew } from "./starting.ts";

export interface ForkOptions {
  /** The same key and run give the same fork. */
  key?: string;
}

const optionsSchema = lazy(() => z.strictObject({ key: keySchema().optional() }));

/** Rejections in which nobody said no. */
const UNASKED = ["no_approver", "approver_unavailable", "approver_error"];

/** The salt is part of it, since a run that was erased may have come again under the same id. */
export function idOfFork({ id, salt }: RunIdentity, key: string = randomHex()): string {
  return forkIdOf(id, sha256(JSON.stringify([id, salt, key]), "hex"));
}

function objectionTo({ record: { state, context } }: WorkingCopy): string | undefined {
  const { run, failure: { code = "" } = {} } = context;
  if (run.ancestors) return `it is a child run. Fork its root, ${run.ancestors[0]?.runId}`;
  if (code === "superseded") return "a newer run has replaced it";
  const isRefused = state === "rejected" && !UNASKED.includes(code);
  return isRefused ? `it was rejected (${code}), and a fork is no way round that` : undefined;
}

function assertForkable(origin: WorkingCopy): void {
  const { runId, record } = origin;
  if (!isTerminal(record.state))
    throw new PawlError("run_is_live", `Run ${runId} has not ended, so it can't be forked. Wait for it, or cancel it.`);
  const objection = objectionTo(origin);
  if (objection) throw new PawlError("not_forkable", `Run ${runId} can't be forked: ${objection}.`);
  origin.assertHasPayloads();
}

/** Under another version, the input goes through its migration, or else is taken as it was first given. */
async function requestFor(origin: WorkingCopy, to: Definition, payloads: Payloads): Promise<Ref> {
  const { env, runId, record } = origin;
  const { run, input } = record.context;
  if (input !== undefined && migratesFrom(to, run.workflowVersion)) {
    const move = { runId, from: run.workflowVersion, input, to, ifItFails: "No fork was made." };
    return migrateInput({ services: env.services, signal: NEVER, payloads }, move);
  }
  // Of a chat's turn, only the parsed input is kept.
  const given = run.rawInput !== undefined && payloads.has(run.rawInput) ? run.rawInput : input;
  return given ?? "";
}

async function draftFork(origin: WorkingCopy, id: string, viewer: Viewer): Promise<WorkingCopy> {
  const { env, record } = origin;
  const { run: before, callCount = 0 } = record.context;
  const definition = env.catalogue.forForkOf(record.context);
  const payloads = new Payloads(env.store, { id, salt: before.salt });
  for (const text of Object.values(await env.store.payloads(before.id))) payloads.putText(text);
  const inheritance = inheritanceOf({ context: record.context, payloads });
  if (definition.version !== before.workflowVersion) inheritance.input = undefined;
  const run: RunIdentity = {
    ...before,
    id,
    workflowVersion: definition.version,
    // Whoever forks their own run does so with the roles that they have now.
    roles:
      viewer?.actor !== undefined && viewer.actor === before.actor ? viewer.roles && [...viewer.roles] : before.roles,
    // In a thread, it takes the place of its origin's turn.
    supersedes: origin.membership && before.id,
    rawInput: await requestFor(origin, definition, payloads),
    fork: {
      secret: randomHex(),
      origins: [...(before.fork?.origins ?? []), { id: before.id, secret: secretOf(before), callCount }],
      inheritance: payloads.put(inheritance),
    },
    createdAtMs: env.now(),
  };
  const start = await withInheritance(newRecord(run, definition.policy, definition.budget), payloads);
  return new WorkingCopy(env, start, payloads);
}

/** Starts a new run that goes on from where an ended one stopped, and returns once it is stored. */
export async function fork(
  coordinator: Coordinator,
  viewer: Viewer,
  originId: string,
  options: ForkOptions = {},
): Promise<{ runId: string }> {
  const { env } = coordinator;
  const { key } = checked(optionsSchema(), options, "The fork's options");
  const origin = await openFor(env, viewer, originId);
  const runId = idOfFork(origin.record.context.run, key);
  const exists = async (): Promise<boolean> => key !== undefined && (await env.store.load(runId)) !== undefined;
  try {
    if (!(await exists())) {
      assertForkable(origin);
      const copy = await draftFork(origin, runId, viewer);
      if (copy.thread) assertLastTurn(await copy.thread(), originId);
      else await shareWrites(env, { context: origin.record.context, payloads: origin.payloads }, runId);
      if (await storeNew(coordinator, copy)) return { runId };
    }
  } catch (error) {
    // In a thread, the same fork from another process looks like a later turn.
    if (!(error instanceof PawlError && error.code === "not_forkable" && (await exists()))) throw error;
  }
  // An earlier try may have stored it without the store's confirming that.
  await env.store.confirm?.(runId);
  return { runId };
}
