import { PawlError, unless } from "../../base/errors.ts";
import type { Erasable, Store } from "../../persistence/ports/store.ts";
import { isTerminal } from "../../run/states.ts";
import { childIdOf, homeOf, isChildId } from "../../run/thread/ids.ts";
import { settleOwed } from "../driver/settlement.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { eraseLogIfLast } from "../threads/write-log.ts";

/** A run is the only record of how its reservations are to be closed, so that comes before it is erased. */
async function closeReservations({ env, record, runId }: WorkingCopy): Promise<void> {
  const closings = record.unsettled?.filter((owed) => "account" in owed) ?? [];
  if (await settleOwed(env, record.context.run, closings))
    throw new PawlError(
      "store_unavailable",
      `Run ${runId} holds a reservation that can't be closed now. It is unchanged.`,
    );
}

/** The root goes last, so that after a crash the same call finishes the job. */
async function eraseBelow({ env, record }: WorkingCopy, part: Erasable): Promise<void> {
  const { run, childCount = 0 } = record.context;
  for (let number = 1; number <= childCount; number++) await eraseWhole(env, childIdOf(run, number), part);
}

/** Every way of erasing a run goes through here, so that none of them strands a reservation or a descendant. */
export async function eraseWhole(env: Environment, runId: string, part: Erasable): ReturnType<Store["erase"]> {
  const copy = await WorkingCopy.open(env, runId).catch(unless("record_corrupt", "format_too_new"));
  if (!copy || !isTerminal(copy.record.state)) return env.store.erase(runId, part);
  if (part === "run") await closeReservations(copy);
  await eraseBelow(copy, part);
  const hasLeftLog = part === "run" && (await eraseLogIfLast(env, runId));
  const answer = await env.store.erase(runId, part);
  // A run and its fork that are erased at once have each seen the other.
  if (hasLeftLog) await eraseLogIfLast(env, runId);
  return answer;
}

/** The root of a child run, as long as that is stored. A parent would start a child again that it finds missing. */
export async function rootOf(env: Environment, runId: string): Promise<WorkingCopy | undefined> {
  if (!isChildId(runId)) return undefined;
  const open = (id: string): Promise<WorkingCopy | undefined> =>
    WorkingCopy.open(env, id).catch(unless("record_corrupt"));
  return open((await open(runId))?.record.context.run.ancestors?.[0]?.runId ?? homeOf(runId) ?? "");
}
