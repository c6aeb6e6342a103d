import type { Erasable, Store } from "../../persistence/ports/store.ts";
import { entryWithoutText } from "../../run/stored/log.ts";
import type { Environment } from "../environment.ts";

const BATCH = 200;

/** A run that began in format 1 has text in its log too. That goes first, so that a crash leaves the run due. */
async function eraseOne(store: Store, runId: string, part: Erasable): Promise<void> {
  if (part === "payloads" && store.rewriteLog) {
    const changed = (await store.events(runId, 0)).flatMap((entry, number): [number, string][] => {
      const bare = entryWithoutText(entry);
      return bare === entry ? [] : [[number, bare]];
    });
    if (changed.length > 0) await store.rewriteLog(runId, changed);
  }
  await store.erase(runId, part);
}

/** Removes one batch of what has outlived its retention. Says whether there may be more. */
export async function applyRetention(env: Environment): Promise<boolean> {
  const { payloadsMs, eventsMs } = env.options.retention ?? {};
  const periods: [Erasable, number | undefined][] = [
    ["run", eventsMs],
    ["payloads", payloadsMs],
  ];
  let hasMore = false;
  for (const [part, keptMs] of periods) {
    const runIds = keptMs === undefined ? [] : await env.store.ended(part, env.now() - keptMs, BATCH);
    await Promise.all(runIds.map((runId) => eraseOne(env.store, runId, part)));
    hasMore ||= runIds.length === BATCH;
  }
  // A store that answers without I/O would otherwise keep the event loop for as long as there is more.
  if (hasMore) await new Promise((resolve) => setImmediate(resolve));
  return hasMore;
}
