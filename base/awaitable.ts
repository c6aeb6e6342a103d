import { PawlError } from "./errors.ts";

// Most payloads, checks and prompts answer at once. A promise around each of them would cost more than they do.

export type Awaitable<T> = T | PromiseLike<T>;

export function isPending<T>(value: Awaitable<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === "function";
}

/** `then`, but at once if the value is at hand. */
export function whenReady<T, R>(value: Awaitable<T>, next: (value: T) => Awaitable<R>): Awaitable<R> {
  return isPending(value) ? value.then(next) : next(value);
}

/** Keeps a rejection from ending the process, should nobody come to await the promise. */
export function disarm<P extends PromiseLike<unknown>>(promise: P): P {
  promise.then(undefined, () => {});
  return promise;
}

/** For a user's function that Pawl can't wait for. `name` begins the error's sentence. */
export function atOnce<T>(result: T, name: string): T {
  if (!isPending(result)) return result;
  disarm(result);
  throw new PawlError("invalid_definition", `${name} returned a promise. It must be synchronous, so remove \`async\`.`);
}
