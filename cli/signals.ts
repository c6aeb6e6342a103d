import { note } from "./output.ts";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Aborts at the first SIGINT or SIGTERM, with its name as the reason. A second one ends the process at once. */
export function stopSignal(
  notice = "Finishing the calls in flight. Interrupt again to leave them to the next process.",
): AbortSignal {
  const controller = new AbortController();
  function stop(signal: NodeJS.Signals): void {
    for (const name of SIGNALS) process.off(name, stop);
    note("", notice);
    controller.abort(signal);
  }
  for (const name of SIGNALS) process.on(name, stop);
  return controller.signal;
}
