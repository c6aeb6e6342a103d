import { z } from "zod";
import { admission } from "../actors/admission.ts";
import { NEVER } from "../actors/user-code.ts";
import { randomHex, sha256 } from "../contract/digest.ts";
import { decode, encode } from "../contract/encoding.ts";
import { messageOf, PawlError } from "../contract/errors.ts";
import { lazy } from "../contract/lazy.ts";
import { refOf } from "../contract/payloads.ts";
import type { Result } from "../contract/result.ts";
import type { Caller } from "../contract/scope.ts";
import { newRecord } from "../machines/step.ts";
import type { Definition, Workflow } from "../workflow/definition.ts";
import { callerSchema, canSee, checked, nameSchema, notFound, openFor, type Viewer } from "./access.ts";
import type { Engine } from "./engine.ts";
import { Journal } from "./journal.ts";
import { viewOf } from "./results.ts";
import { offer, Tenure } from "./tenure.ts";
import { isAtRest, unlessAborted, waitFor } from "./waiting.ts";

export interface RunOptions extends Caller {
  /** The same key, tenant, actor and workflow give the same run. */
  key?: string;
  /** A run of the same tenant that this one replaces. If it is still live, it is cancelled first. */
  supersedes?: string;
  /** Recorded with each event, to tie the run to your own logs. */
  correlationId?: string;
  /** Overrides the workflow's `stream`. */
  stream?: boolean;
  /** Stops the caller's waiting. Only `cancel` cancels the run. */
  signal?: AbortSignal;
}

const optionsSchema = lazy(() =>
  z.strictObject({
    ...callerSchema().shape,
    key: z.string().min(1).max(2_000).optional(),
    supersedes: nameSchema().optional(),
    correlationId: nameSchema().optional(),
    stream: z.boolean().optional(),
    signal: z.instanceof(AbortSignal).optional(),
  }),
);

export interface Request {
  engine: Engine;
  viewer: Viewer;
  workflow: Workflow | string;
  input: unknown;
  options?: RunOptions;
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
function runIdOf({ id }: Definition, { key, tenant, actor }: RunOptions): string {
  const unique = key === undefined ? randomHex() : sha256(JSON.stringify([tenant, actor, id, key]), "hex");
  return `run_${unique.slice(0, 28)}`;
}

function draft({ engine: { core }, viewer, workflow, input, options: given }: Request): {
  journal: Journal;
  options: RunOptions;
  encoded: Encoded;
} {
  const definition = core.catalogue.require(workflow);
  const own: RunOptions = given ? checked(optionsSchema(), given, "The run's options") : {};
  own.signal?.throwIfAborted();
  const options = viewer
    ? { ...own, tenant: viewer.tenant, actor: viewer.actor ?? own.actor, roles: viewer.roles }
    : own;
  const { tenant, actor, roles, correlationId, supersedes, stream = definition.options.stream } = options;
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
    salt,
    request: undefined as string | undefined,
    createdAtMs: core.now(),
  };
  const journal = new Journal(core, newRecord(run, definition.policy, definition.budget));
  if ("text" in encoded) run.request = journal.payloads.putText(encoded.text);
  else
    journal.apply({
      type: "request.refused",
      code: "invalid_input",
      detail: journal.payloads.put(encoded.problem),
      atMs: run.createdAtMs,
      effectId: 0,
    });
  return { journal, options, encoded };
}

/** Whether the key is taken. If it is, by a run with this very input. */
async function isTaken({ core, runId }: Journal, encoded: Encoded): Promise<boolean> {
  const existing = await Journal.open(core, runId);
  if (!existing) return false;
  const { request, salt } = existing.record.context.run;
  const text = "text" in encoded ? encoded.text : undefined;
  if (request === (text && refOf(salt, text))) return true;
  const { isDeepStrictEqual } = process.getBuiltinModule("node:util");
  if (
    request &&
    text &&
    !existing.payloadsErased &&
    isDeepStrictEqual(await existing.payloads.get(request), decode(text))
  )
    return true;
  throw new PawlError(
    "key_conflict",
    `This key already belongs to run ${runId}, which has another input. Use a new key; that run is unchanged.`,
  );
}

/** The old run is cancelled before the new one is stored, so that a crash in between can't leave both live. */
async function supersede({ engine, viewer }: Request, { tenant, supersedes }: RunOptions): Promise<void> {
  if (supersedes === undefined) return;
  const { record } = await openFor(engine.core, viewer, supersedes);
  if (!canSee({ tenant }, record.context.run)) throw notFound(supersedes);
  await engine.submit(supersedes, () => ({ type: "run.cancelled", code: "superseded" }));
}

export async function run(request: Request): Promise<Result> {
  const { engine } = request;
  const { core } = engine;
  const { journal, options, encoded } = draft(request);
  const { runId } = journal;
  const isKeyed = options.key !== undefined;
  if (!isKeyed || !(await isTaken(journal, encoded))) {
    const driving = core.track(
      engine.seeThrough(
        engine.drive(journal, new Tenure(core, runId), { onAdmitted: () => supersede(request, options) }),
      ),
    );
    const left = await unlessAborted(core, driving, options.signal);
    if (left && isAtRest(left)) return (await viewOf(left)) as Result;
    if (isKeyed) await isTaken(journal, encoded);
  }
  return waitFor(engine, undefined, runId, options.signal);
}

/** Admits the run and offers it to the queue's workers. Nothing else of it happens here. */
async function storeForWorkers(request: Request, journal: Journal, options: RunOptions): Promise<boolean> {
  const { core } = journal;
  if (journal.record.effect) {
    const fact = await admission(journal.job(NEVER));
    journal.apply({ ...fact, atMs: core.now(), effectId: 0 });
    if (fact.type === "request.admitted") await supersede(request, options);
  }
  if ((await journal.commit(journal.record.effect ? offer(core) : null)) !== "committed") return false;
  if (journal.lease) await request.engine.enqueue(journal);
  return true;
}

/** Resolves at the run's first commit, and leaves it going. */
function storeAndDrive(request: Request, journal: Journal, options: RunOptions): Promise<boolean> {
  const { engine } = request;
  return new Promise((resolve, reject) => {
    const hooks = { onAdmitted: () => supersede(request, options), onStored: () => resolve(true) };
    const driving = engine.seeThrough(engine.drive(journal, new Tenure(engine.core, journal.runId), hooks));
    const fail = (error: unknown): void => (journal.version === 0 ? reject(error) : engine.core.report(error));
    engine.core.track(driving).then(() => resolve(false), fail);
  });
}

export async function start(request: Request): Promise<{ runId: string }> {
  const { journal, options, encoded } = draft(request);
  if (options.key === undefined || !(await isTaken(journal, encoded))) {
    const store = journal.core.options.queue ? storeForWorkers : storeAndDrive;
    if (!(await unlessAborted(journal.core, store(request, journal, options), options.signal)))
      await isTaken(journal, encoded);
  }
  return { runId: journal.runId };
}
