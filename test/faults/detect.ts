// Runs one detector, and prints what it objects to as JSON: null if nothing. run.ts bundles this with a fault in it.
import { isDeepStrictEqual } from "node:util";
import { memoryStore } from "pawl";
import { checkWorkflow } from "pawl/check";
import { WORKFLOWS } from "../checker/workflows.ts";
import { storyOf } from "../paths/cue.ts";
import { coveringPaths } from "../paths/graph.ts";
import { replay } from "../paths/replay.ts";
import { simulate } from "../simulator/simulation.ts";

const SEEDS = 600;

async function checker(id: string) {
  const { violations } = await checkWorkflow(WORKFLOWS.find((workflow) => workflow.id === id)!, {
    timeoutMs: Infinity,
  });
  return violations[0] && `${violations[0].invariant}: ${violations[0].message}`;
}

async function paths() {
  for (const [setting, covering] of coveringPaths()) {
    for (const path of covering) {
      const expected = path.flatMap(({ edges }) => edges.map(({ transition }) => transition));
      // A run that leaves its path gives the prompter nothing to go on, and it throws.
      const taken = await replay(memoryStore(), setting, path).then(
        ({ history }) => history.flatMap(({ transition }) => transition ?? []),
        () => [],
      );
      if (!isDeepStrictEqual(taken, expected)) return `the runtime left the path ${storyOf(path)}`;
    }
  }
  return undefined;
}

async function simulator() {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { violations } = await simulate(seed);
    if (violations.length > 0) return `seed ${seed}: ${violations[0]}`;
  }
  return undefined;
}

const [kind, id] = process.argv[2]!.split(":");
const objection = await { checker, paths, simulator }[kind as "paths"](id as never);
process.stdout.write(JSON.stringify(objection ?? null), () => process.exit(0));
