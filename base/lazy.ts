/** Makes a value when it is first asked for, so that importing Pawl pays for nothing that a program may never use. */
export function lazy<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/**
 * Adds fields that are made when they are first read, and otherwise behave as plain ones. It is for lists that grow
 * with a run: whoever doesn't read one doesn't pay for it on every turn.
 */
export function withLazyFields<T extends object, Fields>(
  target: T,
  makers: { [Name in keyof Fields]: () => Fields[Name] },
): T & Fields {
  for (const [name, make] of Object.entries<() => unknown>(makers)) {
    let read = lazy(make);
    const set = (value: unknown): void => void (read = () => value);
    Object.defineProperty(target, name, { enumerable: true, configurable: true, get: () => read(), set });
  }
  // Or console.log would print [Getter].
  return Object.defineProperty(target, INSPECT, { value: () => ({ ...target }) }) as T & Fields;
}
