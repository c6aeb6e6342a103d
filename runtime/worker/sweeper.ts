import { deadlineOf } from "../../machines/step.ts";
import type { Queue } from "../../persistence/ports/queue.ts";
import type { Row } from "../../persistence/ports/store.ts";
import { isUnclaimed } from "../driver/lease.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import type { Slots } from "./slots.ts";

const PAGE = 200;
const MOST_REMEMBERED = 10_000;

/**
 * Goes through the store's due index. A sweep reads the rows that have fallen due since the last one, and looks again
 * at one page of the others. So it costs what is new, however long the backlog is, and no row is passed over for good.
 */
export class Sweeper {
  readonly #env: Environment;
  readonly #slots: Slots;
  readonly #queue: Queue | undefined;
  readonly #stopping: AbortSignal;
  /** The cursors of the last row that was seen, and of the last that was looked at again. */
  #newest: string | undefined;
  #reviewed: string | undefined;
  /** The runs that this worker has enqueued, with the cursor that each had then. */
  readonly #enqueued = new Map<string, string>();

  constructor(env: Environment, slots: Slots, queue: Queue | undefined, stopping: AbortSignal) {
    this.#env = env;
    this.#slots = slots;
    this.#queue = queue;
    this.#stopping = stopping;
  }

  async sweep(): Promise<void> {
    const { store } = this.#env;
    const nowMs = this.#env.now();
    const isFromStart = this.#reviewed === undefined;
    const reviewed = await store.due(nowMs, { limit: PAGE, after: this.#reviewed });
    this.#reviewed = reviewed[PAGE - 1]?.cursor;
    await this.#handle(reviewed);
    if (isFromStart && reviewed.length < PAGE) {
      this.#newest = reviewed.at(-1)?.cursor ?? this.#newest;
      if (reviewed.length === 0) this.#enqueued.clear();
      return;
    }
    const handled = new Set(reviewed.map(({ runId }) => runId));
    for (let hasMore = true; hasMore && !this.#stopping.aborted; ) {
      const rows = await store.due(nowMs, { limit: PAGE, after: this.#newest });
      await this.#handle(rows.filter(({ runId }) => !handled.has(runId)));
      this.#newest = rows.at(-1)?.cursor ?? this.#newest;
      hasMore = rows.length === PAGE;
    }
  }

  async #handle(due: Row[]): Promise<void> {
    const slots = this.#slots;
    const rows = due.filter(({ runId }) => !slots.has(runId) && !slots.shuns(runId));
    if (this.#queue) return this.#mend(this.#queue, rows);
    for (const { runId } of rows) {
      await slots.vacancy();
      if (!this.#stopping.aborted) slots.admit({ runId });
    }
  }

  /** Only the runs that have no wake-up are read. While the queue is away, they are all driven here. */
  async #mend(queue: Queue, rows: Row[]): Promise<void> {
    const missing = await queue.missing(rows.map(({ runId }) => runId)).then(
      (runIds) => new Set(runIds),
      (error: unknown) => this.#env.report(error),
    );
    const mending = rows
      .filter(({ runId }) => missing?.has(runId) ?? true)
      .map((row) =>
        this.#revive(row, missing ? queue : undefined).catch((error) => this.#slots.fault(row.runId, error)),
      );
    await Promise.all(mending);
  }

  async #revive({ runId, cursor }: Row, queue: Queue | undefined): Promise<void> {
    const copy = await WorkingCopy.open(this.#env, runId);
    if (!copy) return;
    const { lease, record } = copy;
    const nowMs = this.#env.now();
    if (Math.min(lease?.untilMs ?? Infinity, deadlineOf(record) ?? Infinity) > nowMs && !isUnclaimed(lease)) return;
    const wakeUp = { runId, tenant: record.context.run.tenant };
    // A takeover doesn't wait behind the backlog.
    const isOrphan = lease !== null && !isUnclaimed(lease) && lease.untilMs <= nowMs;
    // A worker took the wake-up and left the run as it was. It may lack the run's version, and would take the next too.
    const wasPassedOver = this.#enqueued.get(runId) === cursor;
    if ((!queue || isOrphan || wasPassedOver) && this.#slots.backlog < PAGE) return this.#slots.admit(wakeUp);
    if (this.#enqueued.size === MOST_REMEMBERED) this.#enqueued.clear();
    this.#enqueued.set(runId, cursor);
    await queue?.enqueue(wakeUp);
  }
}
