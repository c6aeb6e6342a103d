import type { Erasable } from "../../persistence/ports/store.ts";
import { liveRunsOf, withPlace } from "../../run/thread/head.ts";
import type { Environment } from "../environment.ts";
import { eraseWhole } from "../family/erasure.ts";
import { changeOf } from "./registry.ts";

const AT_ONCE = 200;

/** Takes a finished run's turn out of its thread, with each summary that may tell of it. Its writes stay known. */
export async function eraseTurn({ threads, store }: Environment, key: string, runId: string): Promise<void> {
  await threads.amend(key, (thread, head) =>
    changeOf(thread, withPlace(head, runId, "ended"), [{ kind: "erased", runId }]),
  );
  const { log } = await threads.read(key);
  const { at = Infinity, erasedAt = 0 } = log.turnOf(runId) ?? {};
  for (const summary of log.summaries.filter((each) => at < each.at && each.at < erasedAt))
    await store.dropPayloads?.(summary.runId, summary.refs);
}

/**
 * Removes the text of a thread's runs, or every trace of them and of the thread. It does nothing to a thread that has a
 * live run or a turn after `idleSinceMs`. Gives how many runs it erased.
 *
 * The log says first that its turns are gone, so a turn that begins meanwhile reads none of them. The thread changes
 * last, so that after a crash it is still found.
 */
export async function eraseThread(
  env: Environment,
  key: string,
  part: Erasable,
  idleSinceMs = Infinity,
): Promise<number> {
  const { threads } = env;
  let [runIds, version] = [[] as string[], ""];
  const isIdle = await threads.amend(key, (thread, head) => {
    if (liveRunsOf(head).length > 0 || head.updatedAtMs > idleSinceMs) return undefined;
    const change = changeOf(thread, head, [{ kind: "erased" }]);
    [runIds, version] = [thread.log.turns.map(({ runId }) => runId), change.version];
    return change;
  });
  if (!isIdle) return 0;
  let erased = 0;
  for (let at = 0; at < runIds.length; at += AT_ONCE) {
    const answers = await Promise.all(runIds.slice(at, at + AT_ONCE).map((runId) => eraseWhole(env, runId, part)));
    erased += answers.filter((answer) => answer === "erased").length;
  }
  if (part === "run") await threads.port.erase(key, version);
  else
    await threads.amend(key, (thread, head) =>
      thread.version === version ? changeOf(thread, { ...head, expired: true }) : undefined,
    );
  // Reading it again drops what this process remembers of it.
  await threads.read(key);
  return erased;
}
