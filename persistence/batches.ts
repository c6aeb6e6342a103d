import type { Lease } from "./ports/store.ts";

// Calls that are made in the same turn of the event loop share a request. That saves each a round trip and a wait for
// the disk, and since none waits for company, a quiet process loses nothing.

/** So many leases are renewed in one request. More would hold up the store's other work for over a few milliseconds. */
export const MOST_RENEWALS = 500;

export interface Renewal extends Lease {
  runId: string;
}

interface Waiting<Call, Answer> {
  call: Call;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/**
 * `send` does all of its calls or none, and answers them in order. If a batch fails in a way that may be one call's
 * fault, each is sent again by itself.
 */
export function batched<Call, Answer>(
  send: (calls: Call[]) => Promise<Answer[]>,
  most: number,
  mayBeOneCallsFault: (error: unknown) => boolean = () => false,
): (call: Call) => Promise<Answer> {
  const waiting: Waiting<Call, Answer>[] = [];

  async function sendBatch(batch: Waiting<Call, Answer>[]): Promise<void> {
    try {
      const answers = await send(batch.map(({ call }) => call));
      for (const [at, { resolve }] of batch.entries()) resolve(answers[at]!);
    } catch (error) {
      const isWorthSplitting = batch.length > 1 && mayBeOneCallsFault(error);
      for (const one of batch) {
        if (isWorthSplitting) void sendBatch([one]);
        else one.reject(error);
      }
    }
  }

  function flush(): void {
    if (waiting.length > 0) void sendBatch(waiting.splice(0));
  }

  return (call) =>
    new Promise((resolve, reject) => {
      const count = waiting.push({ call, resolve, reject });
      if (count === most) flush();
      else if (count === 1) setImmediate(flush);
    });
}
