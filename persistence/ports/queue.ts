/** A hint that a run is due. Losing or repeating one is harmless: the store's due index is the truth. */
export interface WakeUp {
  runId: string;
  tenant?: string;
}

export interface TakeOptions {
  /** Ends the iteration. */
  signal: AbortSignal;
  /** A wake-up that was on its way to a worker when that worker died goes to another within this time. */
  redeliverMs: number;
}

/**
 * Spreads runs over workers. It decides nothing and has no clock: it holds only what is due now, and at most one
 * wake-up for each run. What falls due later is found by a worker's sweep.
 */
export interface Queue {
  /** Tenants take turns, so the wake-up goes behind its own tenant's and not behind everyone's. */
  enqueue(wakeUp: WakeUp): Promise<void>;
  /** Those of the runs that have no wake-up in the queue. */
  missing(runIds: string[]): Promise<string[]>;
  /** Removes a run's wake-up, if it has one. */
  withdraw(runId: string): Promise<void>;
  /** Takes one wake-up each time that it is asked. By then that one has left the queue, and the run can have another. */
  take(options: TakeOptions): AsyncIterable<WakeUp>;
  /** Closes what the queue opened itself. Safe to call twice. */
  close(): Promise<void>;
}
