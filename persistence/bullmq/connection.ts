import { PawlError } from "../../base/errors.ts";
import { addressOf, type Client, clientFor, describeFailure, isCluster, within } from "../redis/client.ts";

export const ignore = (): void => {};

/** BullMQ refuses a client that gives up on commands, or that has a `keyPrefix`. So the queue works on a copy. */
export function copyOf(urlOrClient: string | Client, timeoutMs: number): Client {
  const given = typeof urlOrClient === "string" ? clientFor(urlOrClient, timeoutMs) : urlOrClient;
  const settings = { keyPrefix: "", lazyConnect: false, enableOfflineQueue: true };
  const patient = { keyPrefix: "", maxRetriesPerRequest: null, disconnectTimeout: 100 };
  const copy = isCluster(given)
    ? given.duplicate([], { ...settings, redisOptions: { ...given.options.redisOptions, ...patient } })
    : given.duplicate({ ...settings, ...patient });
  // A lost connection is reported by the call that it fails.
  return copy.on("error", ignore);
}

/** Bounds a call, and fails it at once while the server is known to be away, so that no caller of `start` waits. */
export async function boundedCall<T>(client: Client, timeoutMs: number, call: () => Promise<T>): Promise<T> {
  try {
    if (client.status === "reconnecting") throw new Error("it is not connected");
    return await within(timeoutMs, call());
  } catch (error) {
    throw unavailable(client, error);
  }
}

export function unavailable(client: Client, error: unknown): PawlError {
  return new PawlError(
    "store_unavailable",
    `The queue's Redis at ${addressOf(client)} is unavailable: ${describeFailure(client, error)}. Check the server. No run is lost: workers find due runs in the store.`,
  );
}
