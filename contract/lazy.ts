/** Makes a value when it is first asked for, so that importing Pawl pays for nothing that a program may never use. */
export function lazy<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}
