import type { ApproverAnswer } from "../contract/approval-request.ts";
import type { Caller } from "../contract/scope.ts";
import type { Breakers } from "../transport/breaker.ts";
import type { Workflow } from "../workflow/definition.ts";
import { viewerOf } from "./access.ts";
import type { Decision } from "./approvals.ts";
import { type Client, clientFor } from "./client.ts";
import { Core } from "./core.ts";
import { type Diagnosis, type DoctorOptions, diagnose } from "./doctor.ts";
import { Engine } from "./engine.ts";
import type { HarnessOptions } from "./options.ts";
import { startWorker, type Worker, type WorkOptions, type WorkReport, workOnce } from "./worker.ts";

/** The operator's view: it sees every tenant's runs. */
export interface Harness extends Client<Decision> {
  /** Newest version first. */
  readonly workflows: readonly Workflow[];
  readonly breakers: Pick<Breakers, "list" | "reset">;
  /**
   * The same calls, confined to one caller. Users see their own runs, reviewers their requests, and the role "admin"
   * its whole tenant. Anything else is not found.
   */
  as(caller: Caller): Client;
  /** Does what is due now, and returns. */
  work(options: WorkOptions & { once: true }): Promise<WorkReport>;
  /** Starts a worker that fires deadlines, takes over orphaned runs and applies retention. */
  work(options?: WorkOptions): Worker;
  /** Checks the store, the models, and that every live run would resume under these workflows. It changes nothing. */
  doctor(options?: DoctorOptions): Promise<Diagnosis>;
  /** Waits for the runs that are being driven here, stops the workers, and closes the store and the queue. */
  close(): Promise<void>;
}

interface Closable {
  close(): Promise<void>;
}

// Harnesses may share a store or a queue, and the last one to close closes it.
const userCounts = new WeakMap<Closable, number>();

function share(resource: Closable): () => Promise<void> {
  const count = (change: number): number =>
    userCounts.set(resource, (userCounts.get(resource) ?? 0) + change).get(resource) ?? 0;
  count(1);
  return async () => (count(-1) === 0 ? resource.close() : undefined);
}

export function createHarness<const Answer extends ApproverAnswer>(options: HarnessOptions<Answer>): Harness {
  const core = new Core(options);
  const engine = new Engine(core);
  const releases = [options.queue, options.store].flatMap((resource) => (resource ? [share(resource)] : []));
  const { breakers } = core.services;
  let closed: Promise<void> | undefined;

  function work(given: WorkOptions & { once?: boolean } = {}): Worker | Promise<WorkReport> {
    return given.once ? core.serve(() => workOnce(engine, given)) : startWorker(engine, given);
  }

  async function close(): Promise<void> {
    await core.drain();
    await Promise.all(releases.map((release) => release()));
  }

  return {
    ...clientFor(engine, undefined),
    workflows: core.catalogue.workflows,
    breakers: { list: () => breakers?.list() ?? [], reset: (filter) => breakers?.reset(filter) },
    as: (caller) => clientFor(engine, viewerOf(caller)),
    work: work as Harness["work"],
    doctor: (given) => core.serve(() => diagnose(core, given)),
    close: () => (closed ??= close()),
  };
}
