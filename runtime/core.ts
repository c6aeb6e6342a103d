import type { Services } from "../actors/job.ts";
import { errorText } from "../actors/user-code.ts";
import { randomHex } from "../contract/digest.ts";
import { PawlError } from "../contract/errors.ts";
import { shareSignal } from "../contract/signals.ts";
import type { Store } from "../contract/store.ts";
import { Tasks } from "../contract/tasks.ts";
import { Catalogue } from "./catalogue.ts";
import { Changes } from "./changes.ts";
import { type HarnessOptions, servicesOf } from "./options.ts";

/** What the parts of one harness share. */
export class Core {
  readonly options: HarnessOptions;
  readonly services: Services;
  readonly store: Store;
  readonly catalogue: Catalogue;
  readonly changes: Changes;
  readonly leaseMs: number;
  /** Aborts when the harness starts to close. */
  readonly closing: AbortSignal;
  readonly #closer = new AbortController();
  readonly #tasks = new Tasks();
  readonly #name = randomHex().slice(0, 12);
  #idCount = 0;

  constructor(options: HarnessOptions) {
    this.services = servicesOf(options);
    this.options = options;
    this.store = options.store;
    this.catalogue = new Catalogue(options.workflows);
    this.changes = new Changes(this.services.clock);
    this.leaseMs = options.leaseMs ?? 15_000;
    this.closing = this.#closer.signal;
    shareSignal(this.closing);
  }

  now(): number {
    return this.services.clock.now();
  }

  /** Unique across processes, for commits and lease holders. */
  newId(): string {
    return this.#name + (this.#idCount++).toString(36);
  }

  assertOpen(): void {
    if (this.closing.aborted)
      throw new PawlError(
        "harness_closed",
        "The harness is closed. Its runs are stored, and another harness can carry them on.",
      );
  }

  /** Makes `drain` wait for the task. */
  track<T>(task: Promise<T>): Promise<T> {
    return this.#tasks.track(task);
  }

  /** A call of the public API. */
  async serve<T>(call: () => Promise<T>): Promise<T> {
    this.assertOpen();
    return await this.track(call());
  }

  /** For a task whose failure no caller would see. */
  inBackground(task: Promise<unknown>): void {
    this.track(task).catch((error: unknown) => this.report(error));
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

  async drain(): Promise<void> {
    this.#closer.abort();
    await this.#tasks.drain();
  }
}
