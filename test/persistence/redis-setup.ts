import { expect, onTestFinished } from "vitest";
import { redisStore } from "../../persistence/redis/index.ts";
import { type RedisServer, startRedis } from "../support/redis.ts";

/** Stops a server, a cluster or a proxy when the test ends. */
export async function forTest<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

export const serverWith = (...args: string[]) => forTest(startRedis({ args }));

export function storeOn(...args: Parameters<typeof redisStore>) {
  const store = redisStore(...args);
  onTestFinished(() => store.close());
  return store;
}

export function clientForTest<T extends { disconnect(): void }>(client: T): T {
  onTestFinished(() => client.disconnect());
  return client;
}

export const keysOf = (server: RedisServer): Promise<string[]> => server.call("KEYS", "*");

export const failure = (work: Promise<unknown>): Promise<any> =>
  work.then(
    (result) => Promise.reject(new Error(`Expected a failure, but got ${JSON.stringify(result)}`)),
    (error) => error,
  );

export const unavailable = (words: string | RegExp) => ({
  code: "store_unavailable",
  message: expect.stringMatching(words),
});
