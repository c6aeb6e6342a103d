import { entryOfWrite } from "../../execution/thread/writes.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { changeOf } from "./registry.ts";

/**
 * A write that an operator ruled out has happened after all, and its run has ended. No commit of that run can say so,
 * yet a later turn must not take the same write for the first.
 */
export async function noteLateWrite(copy: WorkingCopy, callId: string): Promise<void> {
  const { env, writeLog, record } = copy;
  if (!writeLog) return;
  await copy.insist(() =>
    env.threads.amend(writeLog.key, (thread, head) => {
      const write = entryOfWrite(thread, record.context.run, callId);
      if (write?.state !== "none") return undefined;
      const { at: _at, ...entry } = write;
      return changeOf(thread, head, [{ ...entry, state: "done" }]);
    }),
  );
}
