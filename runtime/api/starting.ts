import { z } from "zod";
import { admission } from "../../actors/admission.ts";
import { randomHex, sha256 } from "../../base/digest.ts";
import { messageOf, PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { NEVER } from "../../execution/user-code.ts";
import { newRecord } from "../../machines/step.ts";
import type { Result } from "../../run/result.ts";
import type { Caller } from "../../run/scope.ts";
import { decode, encode } from "../../run/stored/encoding.ts";
import { refOf } from "../../run/stored/payloads.ts";
import { placeOf } from "../../run/thread/head.ts";
import { threadKeyOf } from "../../run/thread/ids.ts";
import { isChatSchema, messagesInInput } from "../../run/thread/words.ts";
import type { Definition, Workflow } from "../../workflow/definition.ts";
import type { Room } from "../driver/background.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { HeldLease, unclaimedLease } from "../driver/lease.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { callerSchema, canSee, checked, nameSchema, notFound, openFor, type Viewer } from "./access.ts";
import { viewOf } from "./results.ts";
import { isAtRest, waitFor, whileCallerWaits } from "./waiting.ts";

export interface RunOptions extends Caller {
  /** The same key, tenant, actor, thread and workflow give the same run. */
  key?: string;
  /** The conversation that this run is a turn of. It belongs to the run's tenant and actor. */
  thread?: string;
  /** In a thread: a chat page's own ids for the messages of this input. `threads.turns` gives them back. */
  messageIds?: readonly string[];
  /**
   * A run of the same tenant that this one replaces. If it is still live, it is cancelled first. In the same thread,
   * that goes for the later turns too, and they all leave the conversation.
   */
  supersedes?: string;
  /** Recorded with each event, to tie the run to your own logs. */
  correlationId?: string;
  /** Overrides the workflow's `stream`. */
  stream?: boolean;
  /** Stops the caller's waiting. Only `cancel` cancels the run. */
  signal?: AbortSignal;
}

export const keySchema = lazy(() => z.string().min(1).max(2_000));

const optionsSchema = lazy(() =>
  z.strictObject({
    ...callerSchema().shape,
    key: keySchema().optional(),
    thread: nameSchema().optional(),
    messageIds: z.array(nameSchema()).optional(),
    supersedes: nameSchema().optional(),
    correlationId: nameSchema().optional(),
    stream: z.boolean().optional(),
    signal: z.instanceof(AbortSignal).optional(),
  }),
);

export interface NewRun {
  coordinator: Coordinator;
  viewer: Viewer;
  workflow: Workflow | string;
  input: unknown;
  options?: RunOptions;
  /** For a run with a key: what the caller has just loaded under its id, so that it is not loaded again. */
  found?: { copy: WorkingCopy | undefined };
}

/** The input as it will be stored, or why it can't be. */
type Encoded = { text: string } | { problem: string };

function encodeInput(input: unknown): Encoded {
  try {
    return { text: encode(input) };
  } catch (error) {
    return { problem: `input: ${messageOf(error)}` };
  }
}

/** A keyed run's id follows from its key, so creating it twice is a version conflict like any other. */
function runIdOf({ id }: Definition, { key, tenant, actor, thread }: RunOptions): string {
  const unique = key === undefined ? randomHex() : sha256(JSON.stringify([tenant, actor, id, key]), "hex");
  if (thread === undefined) return `run_${unique.slice(0, 28)}`;
  return `${threadKeyOf(thread, { tenant, actor })}_${unique.slice(0, 20)}`;
}

function optionsOf({ viewer, options }: NewRun): RunOptions {
  const own: RunOptions = options ? checked(optionsSchema(), options, "The run's options") : {};
  own.signal?.throwIfAborted();
  return viewer ? { ...own, tenant: viewer.tenant, actor: viewer.actor ?? own.actor, roles: viewer.roles } : own;
}

/** For a run with a key. */
export function runIdFor(newRun: NewRun): string {
  return runIdOf(newRun.coordinator.env.catalogue.require(newRun.workflow), optionsOf(newRun));
}

function draft(newRun: NewRun): { copy: WorkingCopy; options: RunOptions; encoded: Encoded } {
  const { coordinator, workflow, input } = newRun;
  const { env } = coordinator;
  const definition = env.catalogue.require(workflow);
  const options = optionsOf(newRun);
  const { tenant, actor, roles, correlationId, supersedes, stream = definition.options.stream } = options;
  const { thread, messageIds } = options;
  const isChat = thread !== undefined && (messageIds !== undefined || isChatSchema(definition.options.input));
  const salt = randomHex();
  const encoded = encodeInput(input);
  const run = {
    id: runIdOf(definition, options),
    workflow: definition.id,
    workflowVersion: definition.version,
    tenant,
    actor,
    roles: roles && [...roles],
    correlationId,
    supersedes,
    stream,
    thread,
    chat: (isChat && messagesInInput(input) !== undefined) || undefined,
    salt,
    rawInput: undefined as string | undefined,
    createdAtMs: env.now(),
  };
  const copy = new WorkingCopy(env, newRecord(run, definition.policy, definition.budget));
  if (copy.membership) copy.membership.messageIds = messageIds && [...messageIds];
  if ("text" in encoded) run.rawInput = copy.payloads.putText(encoded.text);
  else
    copy.apply({
      type: "request.refused",
      code: "invalid_input",
      detail: copy.payloads.put(encoded.problem),
      atMs: run.createdAtMs,
      effectId: 0,
    });
  return { copy, options, encoded };
}

/** Whether the key is taken. If it is, by a run with this very input. */
async function isTaken({ env, runId }: WorkingCopy, encoded: Encoded, found?: NewRun["found"]): Promise<boolean> {
  const existing = found ? found.copy : await WorkingCopy.open(env, runId);
  if (!existing) return false;
  // An earlier try may have stored it without the store's confirming that.
  await env.store.confirm?.(runId);
  const { rawInput, salt, chat } = existing.record.context.run;
  const text = "text" in encoded ? encoded.text : undefined;
  if (rawInput === (text && refOf(salt, text))) return true;
  const { isDeepStrictEqual } = process.getBuiltinModule("node:util");
  if (
    rawInput &&
    text &&
    !chat &&
    !existing.payloadsErased &&
    isDeepStrictEqual(await existing.payloads.get(rawInput), decode(text))
  )
    return true;
  throw new PawlError(
    "key_conflict",
    `This key already belongs to run ${runId}, which has another input. Use a new key; that run is unchanged.`,
  );
}

/** The old run is cancelled before the new one is stored, so that a crash in between can't leave both live. */
async function supersede({ coordinator, viewer }: NewRun, options: RunOptions): Promise<void> {
  const { tenant, supersedes, thread } = options;
  if (supersedes === undefined) return;
  const { env } = coordinator;
  const { record } = await openFor(env, viewer, supersedes);
  if (!canSee({ tenant }, record.context.run)) throw notFound(supersedes);
  const later = thread === undefined ? [] : await liveTurnsAfter(env, threadKeyOf(thread, options), supersedes);
  // The latest first, so that none of them gets the turn in between.
  for (const runId of [...later.reverse(), supersedes])
    await coordinator.submit(runId, () => ({ type: "run.cancelled", code: "superseded" }));
}

async function liveTurnsAfter(env: Environment, key: string, runId: string): Promise<string[]> {
  const { head, log } = await env.threads.read(key);
  const branch = log.branch().map((turn) => turn.runId);
  const later = branch.includes(runId) ? branch.slice(branch.indexOf(runId) + 1) : [];
  return head ? later.filter((each) => placeOf(head, each) !== "ended") : [];
}

export async function run(newRun: NewRun): Promise<Result> {
  const { coordinator } = newRun;
  const { env } = coordinator;
  const { copy, options, encoded } = draft(newRun);
  const { runId } = copy;
  const isKeyed = options.key !== undefined;
  if (!isKeyed || !(await isTaken(copy, encoded, newRun.found))) {
    // Once the old run is cancelled, its successor must not wait for slow work before it is stored.
    const onStored = options.supersedes === undefined ? undefined : () => {};
    const hooks = { onAdmitted: () => supersede(newRun, options), onStored };
    const driving = env.track(coordinator.seeThrough(coordinator.drive(copy, new HeldLease(env, runId), hooks)));
    const left = await whileCallerWaits(copy, driving, options.signal);
    const view = left && isAtRest(left) && (await viewOf(left));
    if (view && view.status !== "running") return view;
    if (isKeyed) await isTaken(copy, encoded);
  }
  return waitFor(coordinator, undefined, runId, options.signal);
}

type OnAdmitted = () => Promise<void>;

/** Admits the run and leaves it due, for the queue's workers or until this process has room. */
async function storeForLater(coordinator: Coordinator, copy: WorkingCopy, onAdmitted?: OnAdmitted): Promise<boolean> {
  const { env } = copy;
  if (copy.record.effect) {
    const fact = await admission(copy.execution(NEVER));
    copy.apply({ ...fact, atMs: env.now(), effectId: 0 });
    if (fact.type === "request.admitted") await onAdmitted?.();
  }
  if ((await copy.commit(copy.record.effect ? unclaimedLease(env) : null)) !== "committed") return false;
  if (copy.lease) await coordinator.setGoing(copy);
  return true;
}

/** Resolves at the run's first commit, and leaves it going. */
function storeAndDrive(
  coordinator: Coordinator,
  copy: WorkingCopy,
  room: Room,
  onAdmitted?: OnAdmitted,
): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const hooks = { onAdmitted, onStored: () => resolve(true) };
    const driving = coordinator.drive(copy, new HeldLease(coordinator.env, copy.runId), hooks);
    // Until the run is stored, a failure is the caller's to hear of.
    const fail = (error: unknown): undefined => {
      if (copy.version > 0) throw error;
      reject(error);
    };
    room.fill(driving.catch(fail).finally(() => resolve(false)));
  });
}

/** Stores a new run and sets it going. False if another process has stored it first. */
export function storeNew(coordinator: Coordinator, copy: WorkingCopy, onAdmitted?: OnAdmitted): Promise<boolean> {
  const room = copy.env.options.queue ? undefined : coordinator.background.takeRoom();
  return room ? storeAndDrive(coordinator, copy, room, onAdmitted) : storeForLater(coordinator, copy, onAdmitted);
}

export async function start(newRun: NewRun): Promise<{ runId: string }> {
  const { copy, options, encoded } = draft(newRun);
  if (options.key === undefined || !(await isTaken(copy, encoded))) {
    const storing = storeNew(newRun.coordinator, copy, () => supersede(newRun, options));
    if (!(await whileCallerWaits(copy, storing, options.signal))) await isTaken(copy, encoded);
  }
  return { runId: copy.runId };
}
