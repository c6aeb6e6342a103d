import { CallHistory } from "../../execution/calls/history.ts";
import { entryOfWrite } from "../../execution/thread/writes.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { changeOf } from "./registry.ts";
import { enterWrites } from "./write-log.ts";

/** A run that keeps no log begins one, for the forks that it has or may get. */
async function noteForForks(
  { env, record: { context }, payloads, payloadsErased }: WorkingCopy,
  callId: string,
): Promise<void> {
  if (!env.store.threads || payloadsErased || !context.ruledOut?.some((ruling) => ruling.callId === callId)) return;
  const reader = { context, payloads };
  const call = (await CallHistory.of(reader))
    .turns()
    .flatMap(({ calls }) => calls)
    .find(({ id }) => id === callId);
  if (call) await enterWrites(env, reader, [{ stage: 0, calls: [{ ...call, status: "succeeded" }] }]);
}

/**
 * A write that an operator ruled out has happened after all, and its run has ended. No commit of that run can say so,
 * yet a later turn or a fork must not take the same write for the first.
 */
export async function noteLateWrite(copy: WorkingCopy, callId: string): Promise<void> {
  const { env, writeLog, record } = copy;
  if (!writeLog) return copy.insist(() => noteForForks(copy, callId));
  await copy.insist(() =>
    env.threads.amend(writeLog.key, (thread, head) => {
      const write = entryOfWrite(thread, record.context.run, callId);
      if (write?.state !== "none") return undefined;
      const { at: _at, ...entry } = write;
      return changeOf(thread, head, [{ ...entry, state: "done" }]);
    }),
  );
}
