import type { Erasable } from "../contract/store.ts";
import type { Core } from "./core.ts";

const BATCH = 200;

/** Removes one batch of what has outlived its retention. Says whether there may be more. */
export async function applyRetention(core: Core): Promise<boolean> {
  const { payloadsMs, eventsMs } = core.options.retention ?? {};
  const periods: [Erasable, number | undefined][] = [
    ["run", eventsMs],
    ["payloads", payloadsMs],
  ];
  let hasMore = false;
  for (const [part, keptMs] of periods) {
    const runIds = keptMs === undefined ? [] : await core.store.ended(part, core.now() - keptMs, BATCH);
    await Promise.all(runIds.map((runId) => core.store.erase(runId, part)));
    hasMore ||= runIds.length === BATCH;
  }
  // A store that answers without I/O would otherwise keep the event loop for as long as there is more.
  if (hasMore) await new Promise((resolve) => setImmediate(resolve));
  return hasMore;
}
