import type { Workflow } from "pawl";
import { explore, type Graph } from "../../checker/graph.ts";
import type { Transition } from "../../checker/transition.ts";
import { worldOf } from "../../checker/world.ts";

/** The reduced graph of a workflow, with no invariant asked. */
export async function graphOf(
  { definition }: Workflow,
  callsPerReply: number,
  watch?: (transition: Transition) => void,
): Promise<Graph> {
  return explore(await worldOf(definition, { callsPerReply, keepsNames: false, steers: true }), {
    marksOf(transition) {
      watch?.(transition);
      return [];
    },
    boundAt: (states) => (states > 20_000 ? "too many states" : undefined),
  });
}
