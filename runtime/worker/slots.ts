import PQueue from "p-queue";
import { pause } from "../../base/clock.ts";
import { PawlError } from "../../base/errors.ts";
import type { WakeUp } from "../../persistence/ports/queue.ts";
import type { Environment } from "../environment.ts";

/** How long a run that is parked or unreadable is left alone before it is looked at, and reported, again. */
const SHUN_MS = 60_000;
const LASTING_FAULTS = ["unknown_workflow", "record_corrupt", "format_too_new"];

export interface SlotOptions {
  concurrency: number;
  perTenant?: number;
  stopping: AbortSignal;
  wake(runId: string): Promise<unknown>;
}

/** One worker's room for runs. Whether a run comes from the queue or from a sweep, it is driven in one of these. */
export class Slots {
  readonly report = { woken: 0, skipped: 0 };
  readonly #env: Environment;
  readonly #options: SlotOptions;
  readonly #pool: PQueue;
  readonly #tenants = new Map<string | undefined, PQueue>();
  /** The runs that have a slot or are in line for one. */
  readonly #admitted = new Set<string>();
  readonly #tasks = new Set<Promise<void>>();
  /** In the order in which they end. */
  readonly #shunnedUntil = new Map<string, number>();
  #freed = new AbortController();

  constructor(env: Environment, options: SlotOptions) {
    this.#env = env;
    this.#options = options;
    this.#pool = new PQueue({ concurrency: options.concurrency });
  }

  /** How many runs are in line for a slot. */
  get backlog(): number {
    return this.#tasks.size - this.#pool.pending;
  }

  has(runId: string): boolean {
    return this.#admitted.has(runId);
  }

  shuns(runId: string): boolean {
    for (const [shunned, untilMs] of this.#shunnedUntil) {
      if (untilMs > this.#env.now()) break;
      this.#shunnedUntil.delete(shunned);
    }
    return this.#shunnedUntil.has(runId);
  }

  hasRoomFor(tenant: string | undefined): boolean {
    return (this.#tenants.get(tenant)?.pending ?? 0) < (this.#options.perTenant ?? Infinity);
  }

  async vacancy(): Promise<void> {
    while (this.#pool.pending + this.#pool.size >= this.#options.concurrency)
      await new Promise<void>((resolve) => this.#pool.once("next", resolve));
  }

  /** Resolves when a run leaves its slot, or after `delayMs`. */
  rest(delayMs: number): Promise<void> {
    return pause(this.#env.services.clock, delayMs, this.#freed.signal);
  }

  /** Drives the run as soon as both the worker and its tenant have room. */
  admit({ runId, tenant }: WakeUp): void {
    const line = this.#tenants.get(tenant) ?? this.#openLine(tenant);
    this.#admitted.add(runId);
    const task = line
      .add(() => this.#pool.add(() => this.#drive(runId)))
      .finally(() => {
        this.#admitted.delete(runId);
        this.#tasks.delete(task);
      });
    this.#tasks.add(task);
  }

  /** One run's trouble stops no other. */
  fault(runId: string, error: unknown): void {
    this.report.skipped += 1;
    if (error instanceof PawlError && LASTING_FAULTS.includes(error.code) && !this.shuns(runId))
      this.#shunnedUntil.set(runId, this.#env.now() + SHUN_MS);
    this.#env.report(error);
  }

  async drain(): Promise<void> {
    await Promise.all(this.#tasks);
  }

  #openLine(tenant: string | undefined): PQueue {
    const line = new PQueue({ concurrency: this.#options.perTenant ?? Infinity });
    line.on("idle", () => this.#tenants.delete(tenant));
    line.on("next", () => {
      this.#freed.abort(null);
      this.#freed = new AbortController();
    });
    this.#tenants.set(tenant, line);
    return line;
  }

  async #drive(runId: string): Promise<void> {
    // What was still in line stays due in the store, for another worker.
    if (this.#options.stopping.aborted) return;
    try {
      await this.#options.wake(runId);
      this.report.woken += 1;
    } catch (error) {
      this.fault(runId, error);
    }
  }
}
