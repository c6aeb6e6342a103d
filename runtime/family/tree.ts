import { statusOf } from "../../machines/step.ts";
import type { Budget, Spent } from "../../run/budget.ts";
import type { Ancestor } from "../../run/result.ts";
import type { RunStatus, State } from "../../run/states.ts";
import { copyOf } from "../../run/stored/encoding.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { openChild } from "./relatives.ts";

/** A run with all the runs that it has started, in the order in which it did. */
export interface RunTree {
  runId: string;
  workflow: string;
  /** Of a child: its parent's call that started it, and the runs above it from the root down. */
  callId?: string;
  ancestors?: Ancestor[];
  status: RunStatus;
  state: State;
  /** For a child, the shared lines are its share of its parent's. */
  budget: Budget;
  /** By this run itself. */
  spent: Spent;
  children: RunTree[];
}

/** It reads only records, and so outlives the payloads. A child that was erased or can't be read is left out. */
export async function treeOf(copy: WorkingCopy): Promise<RunTree> {
  const { record, runId } = copy;
  const { run, limits, spent, childCount = 0 } = record.context;
  const below = Array.from({ length: childCount }, async (_, at) => {
    const child = await openChild(copy, at + 1);
    return child ? [await treeOf(child)] : [];
  });
  return {
    runId,
    workflow: run.workflow,
    callId: run.ancestors?.at(-1)?.callId,
    ancestors: run.ancestors && copyOf(run.ancestors),
    status: statusOf(record),
    state: record.state,
    budget: { ...limits },
    spent: { ...spent },
    children: (await Promise.all(below)).flat(),
  };
}
