import type { Erasable } from "../../persistence/ports/store.ts";
import { entryWithoutText } from "../../run/stored/log.ts";
import type { Environment } from "../environment.ts";
import { eraseWhole } from "../family/erasure.ts";
import { eraseThread } from "../threads/erasure.ts";

const BATCH = 200;
const THREAD_BATCH = 20;

/** A run that began in format 1 has text in its log too. That goes first, so that a crash leaves the run due. */
async function eraseOne(env: Environment, runId: string, part: Erasable): Promise<void> {
  const { store } = env;
  if (part === "payloads" && store.rewriteLog) {
    const changed = (await store.events(runId, 0)).flatMap((entry, number): [number, string][] => {
      const bare = entryWithoutText(entry);
      return bare === entry ? [] : [[number, bare]];
    });
    if (changed.length > 0) await store.rewriteLog(runId, changed);
  }
  await eraseWhole(env, runId, part);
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
    if (keptMs === undefined) continue;
    const byMs = env.now() - keptMs;
    const runIds = await env.store.ended(part, byMs, BATCH);
    await Promise.all(runIds.map((runId) => eraseOne(env, runId, part)));
    // A thread's runs are kept for as long as the thread goes on.
    const keys = (await env.store.threads?.ended(part, byMs, THREAD_BATCH)) ?? [];
    const erasing = keys.map((key) => eraseThread(env, key, part, byMs).catch((error: unknown) => env.report(error)));
    const erased = (await Promise.all(erasing)).filter((count) => count !== undefined);
    hasMore ||= runIds.length === BATCH || (keys.length === THREAD_BATCH && erased.length > 0);
  }
  // A store that answers without I/O would otherwise keep the event loop for as long as there is more.
  if (hasMore) await new Promise((resolve) => setImmediate(resolve));
  return hasMore;
}
