/** Lets any number of calls listen to a signal. Past ten, Node would print a warning of a leak. */
export function shareSignal(signal: AbortSignal): void {
  process.getBuiltinModule("node:events").setMaxListeners(0, signal);
}
