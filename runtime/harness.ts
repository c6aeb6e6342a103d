import { z } from "zod";
import { lazy } from "../base/lazy.ts";
import type { ApproverAnswer } from "../run/approval-request.ts";
import type { ToolCall } from "../run/result.ts";
import type { Caller } from "../run/scope.ts";
import type { Breakers } from "../transport/gates/breaker.ts";
import type { CallsOf, Workflow } from "../workflow/definition.ts";
import { checked, viewerOf } from "./api/access.ts";
import type { Decision } from "./api/approvals.ts";
import { type Client, clientFor } from "./api/client.ts";
import { type Diagnosis, type DoctorOptions, diagnose } from "./api/doctor.ts";
import { Coordinator } from "./driver/coordinator.ts";
import { Environment } from "./environment.ts";
import type { HarnessOptions } from "./options.ts";
import { type Pricing, pricingOf } from "./pricing.ts";
import { deadlineSchema } from "./shift.ts";
import {
  startWorker,
  type Worker,
  type WorkOnceOptions,
  type WorkOptions,
  type WorkReport,
  workOnce,
} from "./worker/worker.ts";

/** The harness's calls for one request on a serverless host. The runs that they set going keep to the shift's deadline. */
export interface Shift<Call = ToolCall> extends Client<Decision, Call>, Pick<Harness<Call>, "as"> {
  /** Resolves once those runs have ended, wait, or are left due, and by the deadline at the latest. It never rejects. */
  finish(): Promise<void>;
}

/** The operator's view: it sees every tenant's runs. */
export interface Harness<Call = ToolCall> extends Client<Decision, Call> {
  /** Those that it was given, newest version first. It runs their children too. */
  readonly workflows: readonly Workflow[];
  /** Only with a price that has a `unit`, as `listPrices` has. */
  readonly pricing?: Pricing;
  readonly breakers: Pick<Breakers, "list" | "reset">;
  /**
   * The same calls, confined to one caller. Users see their own runs, reviewers their requests, and the role "admin"
   * its whole tenant. Anything else is not found.
   */
  as(caller: Caller): Client<Omit<Decision, "reviewer">, Call>;
  /** `deadlineMs` is how long there is before the host may freeze the process. Hand `finish()` to its `waitUntil`. */
  shift(options: { deadlineMs: number }): Shift<Call>;
  /** Does what is due now, and returns. */
  work(options: WorkOnceOptions): Promise<WorkReport>;
  /** Starts a worker that fires deadlines, takes over orphaned runs and applies retention. */
  work(options?: WorkOptions): Worker;
  /**
   * Checks the store, the models, and that under these workflows every live run would resume and every open request
   * could still be approved. It changes nothing.
   */
  doctor(options?: DoctorOptions): Promise<Diagnosis>;
  /**
   * Lets the model calls and tools in flight end, starts no more, and leaves unfinished runs due for any worker. Then
   * closes the store and the queue.
   */
  close(): Promise<void>;
}

const shiftSchema = lazy(() => z.strictObject({ deadlineMs: deadlineSchema() }));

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

export function createHarness<const Answer extends ApproverAnswer, W extends Workflow = Workflow>(
  options: HarnessOptions<Answer, W>,
): Harness<CallsOf<W>> {
  // The types of calls are a promise about what the workflows' tools do, which nothing inside the harness relies on.
  return assemble(options as unknown as HarnessOptions) as Harness<never>;
}

function shiftOf(root: Coordinator, options: { deadlineMs: number }): Shift {
  const { deadlineMs } = checked(shiftSchema(), options, "The shift's options");
  const coordinator = root.forShift(deadlineMs);
  let finished: Promise<void> | undefined;
  return {
    ...clientFor(coordinator, undefined),
    as: (caller) => clientFor(coordinator, viewerOf(caller)),
    finish: () => (finished ??= coordinator.env.finishShift()),
  };
}

function assemble(options: HarnessOptions): Harness {
  const env = new Environment(options);
  const coordinator = new Coordinator(env);
  const releases = [options.queue, options.store].flatMap((resource) => (resource ? [share(resource)] : []));
  const { breakers } = env.services;
  let closed: Promise<void> | undefined;

  function work(given: WorkOptions & { once?: boolean } = {}): Worker | Promise<WorkReport> {
    return given.once ? env.serve(() => workOnce(coordinator, given)) : startWorker(coordinator, given);
  }

  return {
    ...clientFor(coordinator, undefined),
    workflows: env.catalogue.listed,
    pricing: pricingOf(env.services.price, env.services.model),
    breakers: { list: () => breakers?.list() ?? [], reset: (filter) => breakers?.reset(filter) },
    as: (caller) => clientFor(coordinator, viewerOf(caller)),
    shift: (given) => shiftOf(coordinator, given),
    work: work as Harness["work"],
    doctor: (given) => env.serve(() => diagnose(env, given)),
    close: () => (closed ??= env.close(() => Promise.all(releases.map((release) => release())))),
  };
}
