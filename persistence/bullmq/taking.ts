import { randomUUID } from "node:crypto";
import { Worker, type WorkerOptions } from "bullmq";
import type { TakeOptions, WakeUp } from "../ports/queue.ts";
import { type Client, within } from "../redis/client.ts";
import { ignore, unavailable } from "./connection.ts";

/** A stopped process can swallow the signal that a job has come, so the others look by themselves this often. */
const LOOK_AGAIN_S = 1;

export interface QueueAddress {
  name: string;
  client: Client;
  options: WorkerOptions;
  timeoutMs: number;
}

/**
 * A job is completed as soon as it is taken, before its run is read. BullMQ drops a job whose id is active, so one that
 * stayed active through a drive would swallow the run's next wake-up, and a dead worker's would block its takeover.
 * From here on, the lease in the store is what notices a death.
 */
async function takeOne(worker: Worker<WakeUp>): Promise<WakeUp | undefined> {
  const token = randomUUID();
  const job = await worker.getNextJob(token);
  // A job that can't be completed stalls and comes again, which is harmless.
  await job?.moveToCompleted(null, token, false).catch(ignore);
  return job?.data;
}

export async function* take(address: QueueAddress, { signal, redeliverMs }: TakeOptions): AsyncGenerator<WakeUp> {
  const worker = new Worker<WakeUp>(address.name, null, {
    ...address.options,
    drainDelay: LOOK_AGAIN_S,
    // A job is found stalled at the second check after its lock has run out, at the latest.
    lockDuration: Math.ceil(redeliverMs / 2),
    stalledInterval: Math.ceil(redeliverMs / 4),
  }).on("error", ignore);
  let interrupt = ignore;
  const stop = (): void => {
    void worker.close(true);
    interrupt();
  };
  signal.addEventListener("abort", stop);
  try {
    await worker.startStalledCheckTimer();
    while (!signal.aborted) {
      const taking = takeOne(worker);
      const wakeUp = await new Promise<WakeUp | undefined>((resolve, reject) => {
        taking.then(resolve, reject);
        // A job that is on its way is still handed over, but a server that is away is not waited for.
        interrupt = () => void within(address.timeoutMs, taking).catch(() => resolve(undefined));
      });
      if (wakeUp) yield wakeUp;
    }
  } catch (error) {
    if (!signal.aborted) throw unavailable(address.client, error);
  } finally {
    signal.removeEventListener("abort", stop);
    await worker.close(true);
  }
}
