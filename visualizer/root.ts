// From any run to the root of its tree, for the studio's server and the command line.

import type { Result, RunView } from "../run/result.ts";
import { homeOf, isChildId } from "../run/thread/ids.ts";
import type { Client } from "../runtime/api/client.ts";
import type { RunTree } from "../runtime/family/tree.ts";
import { unlessUnreadable } from "./unreadable.ts";

/**
 * The whole tree that a run is in, or undefined if it stands alone. Without its payloads a run has no `view`, and its id
 * then names the root, except in a thread.
 */
export async function treeAround(
  runs: Pick<Client, "tree">,
  runId: string,
  view?: RunView,
): Promise<RunTree | undefined> {
  const rootId = view?.ancestors?.[0]?.runId ?? (isChildId(runId) ? homeOf(runId) : undefined);
  const whole = rootId === undefined ? undefined : await runs.tree(rootId).catch(unlessUnreadable);
  const tree = whole ?? (await runs.tree(runId).catch(unlessUnreadable));
  return tree?.children.length ? tree : undefined;
}

/** Drives a run and then its root, to which a child's end gives work. The result is the root's. */
export async function carryOn(runs: Pick<Client, "wait">, runId: string, signal?: AbortSignal): Promise<Result> {
  const result = await runs.wait(runId, { signal });
  const [root] = result.ancestors ?? [];
  return root ? runs.wait(root.runId, { signal }) : result;
}
