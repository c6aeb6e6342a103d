import { unless } from "../../base/errors.ts";
import type { Call, RunContext } from "../../run/record.ts";
import { childIdOf } from "../../run/thread/ids.ts";
import { liveChildren } from "../../run/turn.ts";
import { WorkingCopy } from "../driver/working-copy.ts";

export function childIdIn({ run }: RunContext, { child }: Call): string {
  return childIdOf(run, child?.number ?? 0);
}

/** Undefined for a child that is not stored yet, was erased, or can't be read. */
export function openChild({ env, record }: WorkingCopy, number: number): Promise<WorkingCopy | undefined> {
  return WorkingCopy.open(env, childIdOf(record.context.run, number)).catch(unless("record_corrupt", "format_too_new"));
}

/** The children that the run has not heard the end of. */
export async function openChildren(copy: WorkingCopy): Promise<WorkingCopy[]> {
  const opening = liveChildren(copy.record.context).map(({ child }) => openChild(copy, child?.number ?? 0));
  return (await Promise.all(opening)).filter((child) => child !== undefined);
}

/** The same for all the levels below, each run before its own children. */
export async function openDescendants(copy: WorkingCopy): Promise<WorkingCopy[]> {
  const below = (await openChildren(copy)).map(async (child) => [child, ...(await openDescendants(child))]);
  return (await Promise.all(below)).flat();
}

/** Those that have ended too. */
export async function openAllDescendants(copy: WorkingCopy): Promise<WorkingCopy[]> {
  const below = Array.from({ length: copy.record.context.childCount ?? 0 }, async (_, at) => {
    const child = await openChild(copy, at + 1);
    return child ? [child, ...(await openAllDescendants(child))] : [];
  });
  return (await Promise.all(below)).flat();
}
