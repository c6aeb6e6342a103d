// Runs one detector, and prints what it objects to as JSON: null if nothing. run.ts bundles this with a fault in it.
// The arguments are the detector and, for the simulator, the seeds to play in place of the usual ones.
import { isDeepStrictEqual } from "node:util";
import { memoryStore } from "pawl";
import { checkWorkflow } from "pawl/check";
import { WORKFLOWS } from "../checker/workflows.ts";
import { storyOf } from "../paths/cue.ts";
import { coveringPaths } from "../paths/graph.ts";
import { replay } from "../paths/replay.ts";
import { type Mode, simulate } from "../simulator/simulation.ts";
import type { Objection } from "./planted.ts";

/** The search stops at the first seed that objects, so only a fault that is missed costs this many. */
const MOST_SEEDS = 600;
/** A seed with threads or rules has several times the steps. */
const MOST_LONG_SEEDS = 400;

const [detector = "", ...givenSeeds] = process.argv.slice(2);

async function checker(id: string): Promise<Objection | undefined> {
  const { violations } = await checkWorkflow(WORKFLOWS.find((workflow) => workflow.id === id)!, {
    timeoutMs: Infinity,
    // No fault in a rule needs two calls to show, and they take many times as long.
    callsPerReply: id === "ruled" ? 1 : 2,
  });
  return violations[0] && { text: `${violations[0].invariant}: ${violations[0].message}` };
}

async function paths(): Promise<Objection | undefined> {
  for (const [setting, covering] of coveringPaths()) {
    for (const path of covering) {
      const expected = path.flatMap(({ edges }) => edges.map(({ transition }) => transition));
      // A run that leaves its path gives the prompter nothing to go on, and it throws.
      const taken = await replay(memoryStore(), setting, path).then(
        ({ history }) => history.flatMap(({ transition }) => transition ?? []),
        () => [],
      );
      if (!isDeepStrictEqual(taken, expected)) return { text: `the runtime left the path ${storyOf(path)}` };
    }
  }
  return undefined;
}

async function simulator(mode: Mode): Promise<Objection | undefined> {
  const length = mode.threads || mode.rules ? MOST_LONG_SEEDS : MOST_SEEDS;
  const seeds = givenSeeds.length > 0 ? givenSeeds.map(Number) : Array.from({ length }, (_, at) => at + 1);
  for (const seed of seeds) {
    const { violations } = await simulate(seed, mode);
    if (violations.length > 0) return { seed, text: `seed ${seed}: ${violations[0]}` };
  }
  return undefined;
}

function detect(): Promise<Objection | undefined> {
  if (detector.startsWith("checker:")) return checker(detector.slice("checker:".length));
  if (detector === "paths") return paths();
  if (detector === "trees") return simulator({ trees: true });
  if (detector === "transactions" || detector === "shifts") return simulator({ [detector]: true });
  return simulator({ threads: detector.includes("threads"), rules: detector.includes("rules") });
}

process.stdout.write(JSON.stringify((await detect()) ?? null), () => process.exit(0));
