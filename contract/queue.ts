/** A hint that a run will be due. Losing or repeating one is harmless: the store's due index is the truth. */
export interface WakeUp {
  runId: string;
  version: number;
  tenant?: string;
  atMs: number;
}

export interface ConsumerOptions {
  concurrency: number;
  /** The most runs of one tenant that are driven at once. */
  perTenant?: number;
  onError(error: unknown): void;
}

/** Spreads runs over workers. It decides nothing. */
export interface Queue {
  enqueue(wakeUp: WakeUp): Promise<void>;
  /** Calls `wake` for each wake-up that is due. Returns a function that stops doing so and drains; it may be called twice. */
  consume(wake: (runId: string) => Promise<void>, options: ConsumerOptions): () => Promise<void>;
  close(): Promise<void>;
}
