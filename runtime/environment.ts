import { LRUCache } from "lru-cache";
import { pause } from "../base/clock.ts";
import { randomHex } from "../base/digest.ts";
import { PawlError } from "../base/errors.ts";
import { shareSignal } from "../base/signals.ts";
import { Tasks } from "../base/tasks.ts";
import type { Services } from "../execution/execution.ts";
import { errorText } from "../execution/user-code.ts";
import type { Store } from "../persistence/ports/store.ts";
import type { RunRecord } from "../run/record.ts";
import type { RunCache } from "../run/stored/payloads.ts";
import { Catalogue } from "./catalogue.ts";
import { Changes } from "./changes.ts";
import { Heartbeat } from "./driver/heartbeat.ts";
import { type HarnessOptions, servicesOf } from "./options.ts";
import { Outages } from "./outages.ts";
import { ShiftClock } from "./shift.ts";
import { Threads } from "./threads/registry.ts";

const CACHED_CHARACTERS = 16 * 2 ** 20;
/** What an entry is taken to cost besides its text, so that many small runs are bounded too. */
const CACHE_OVERHEAD = 16 * 2 ** 10;

/** A driver learns at least this often whether another process has cancelled its run. */
const LONGEST_BEAT_MS = 1_000;

/** How long `close` waits for hooks that have not returned. */
const HOOKS_MS = 3_000;

/** In Pawl's own types, since the library is built in and users don't have its declarations. */
interface RunCaches {
  get(runId: string): RunCache | undefined;
  set(runId: string, cache: RunCache): unknown;
  delete(runId: string): unknown;
}

function newCaches(): RunCaches {
  return new LRUCache<string, RunCache>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: ({ size }) => size + CACHE_OVERHEAD,
  });
}

/**
 * What the parts of one harness share. A shift has an environment of its own, which closes at the shift's deadline and
 * has all else from the harness's.
 */
export class Environment {
  readonly options: HarnessOptions;
  readonly services: Services;
  readonly store: Store;
  readonly catalogue: Catalogue;
  readonly changes: Changes;
  readonly leaseMs: number;
  readonly heartbeat: Heartbeat;
  readonly outages: Outages;
  readonly threads: Threads;
  /** The holders of leases that are at work in this process. */
  readonly holders: Set<string>;
  /** By run. Without them, each wait of a long run would be followed by reading all of it again. */
  readonly caches: RunCaches;
  /** The harness's own environment, which may be this one. */
  readonly root: Environment;
  readonly shift: ShiftClock | undefined;
  /** Aborts when the harness starts to close, or the shift to wind down. */
  readonly closing: AbortSignal;
  readonly #closer = new AbortController();
  readonly #tasks = new Tasks();
  readonly #hooks = new Tasks();
  readonly #name = randomHex().slice(0, 12);
  #idCount = 0;

  constructor(options: HarnessOptions, shift?: { root: Environment; deadlineMs: number }) {
    const root = shift?.root;
    this.services = root?.services ?? servicesOf(options);
    const { clock } = this.services;
    this.options = options;
    this.store = options.store;
    this.leaseMs = options.leaseMs ?? 15_000;
    this.heartbeat = root?.heartbeat ?? new Heartbeat(clock, Math.min(this.leaseMs / 3, LONGEST_BEAT_MS));
    this.threads = root?.threads ?? new Threads(options.store);
    this.catalogue = root?.catalogue ?? new Catalogue(options.workflows);
    this.changes = root?.changes ?? new Changes(clock);
    this.outages = root?.outages ?? new Outages(clock, this.leaseMs, (error) => this.report(error));
    this.holders = root?.holders ?? new Set();
    this.caches = root?.caches ?? newCaches();
    this.root = root ?? this;
    this.shift = shift && new ShiftClock(clock, shift.deadlineMs, this.#stopStarting);
    this.closing = this.#closer.signal;
    shareSignal(this.closing);
    root?.closing.addEventListener("abort", this.#stopStarting);
    if (root?.closing.aborted) this.#stopStarting();
  }

  readonly #stopStarting = (): void => {
    this.root.closing.removeEventListener("abort", this.#stopStarting);
    this.#closer.abort();
  };

  now(): number {
    return this.services.clock.now();
  }

  /** Unique across processes, for commits and lease holders. */
  newId(): string {
    return this.#name + (this.#idCount++).toString(36);
  }

  /** `runId` names a run that the caller was waiting for. */
  assertOpen(runId?: string): void {
    if (!this.root.closing.aborted) {
      if (runId === undefined || !(this.closing.aborted || this.shift?.hasLeft(runId))) return;
      throw new PawlError("harness_closed", `The shift has no time left for run ${runId}. A worker can carry it on.`);
    }
    const fate = runId
      ? `Run ${runId} is stored, and another harness can carry it on`
      : "Its runs are stored, and another harness can carry them on";
    throw new PawlError("harness_closed", `The harness is closed. ${fate}.`);
  }

  /** Makes `close` wait for the task. */
  track<T>(task: Promise<T>): Promise<T> {
    return this.#tasks.track(this.shift ? this.root.track(task) : task);
  }

  /** A call of the public API. */
  async serve<T>(call: () => Promise<T>): Promise<T> {
    this.assertOpen();
    try {
      return await this.track(call());
    } catch (error) {
      if (error instanceof PawlError && error.code === "store_unavailable") this.outages.noteBlindSpell();
      throw error;
    }
  }

  /** For a task whose failure no caller would see. */
  inBackground(task: Promise<unknown>): void {
    this.track(task).catch((error: unknown) => this.report(error));
  }

  /** No run waits for a user's hook. */
  callHook(hook: () => Promise<unknown>): void {
    const called = this.shift ? this.root.#hooks.track(hook()) : hook();
    this.#hooks.track(called).catch((error: unknown) => this.report(error));
  }

  /** A foreign error may hold anything, so only its redacted message goes on. */
  report(error: unknown): void {
    const clean = error instanceof PawlError ? error : new Error(errorText(this.services, error));
    const onError =
      this.options.onError?.bind(this.options) ??
      (({ message }: Error) => console.error(`pawl: ${JSON.stringify(message)}`));
    // If the hook itself fails there is nobody left to tell, and a run must not suffer for it.
    (async () => onError(clean))().catch(() => {});
  }

  /** Waits for the work in flight, also where that waits for the store, and then calls `release`. */
  async close(release: () => Promise<unknown>): Promise<void> {
    this.#closer.abort();
    this.services.limiters.close();
    await this.#tasks.drain();
    await this.#drainHooks();
    await release();
  }

  /** Waits for all that a shift has set going, but not beyond its deadline. It starts nothing afterwards. */
  async finishShift(): Promise<void> {
    await Promise.race([this.#tasks.drain().then(() => this.#drainHooks()), this.shift?.expiry]);
    this.#stopStarting();
    this.shift?.stop();
  }

  /** Leaves the run for a later shift, if `record` has a write under way that could outlast this one. */
  declinesWriteIn(record: RunRecord): boolean {
    const write = this.shift?.overrunIn(record);
    if (!this.shift || !write) return false;
    const { id } = record.context.run;
    const complaint = this.shift.hasLeft(id) ? undefined : this.shift.complaintOf(id, write);
    if (complaint) this.report(complaint);
    this.shift.leave(id);
    return true;
  }

  async #drainHooks(): Promise<void> {
    const over = new AbortController();
    await Promise.race([this.#hooks.drain(), pause(this.services.clock, HOOKS_MS, over.signal)]);
    over.abort();
  }
}
