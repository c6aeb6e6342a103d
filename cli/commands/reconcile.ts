import { type Command, Option } from "commander";
import type { ReconcileOutcome } from "../../runtime/api/interventions.ts";
import { carryOn } from "../../visualizer/root.ts";
import { withHarness } from "../config.ts";
import { usageError } from "../errors.ts";
import { parseJson } from "../input.ts";
import { finishWith, refuse } from "../outcome.ts";

interface Options {
  happened: "yes" | "no";
  output?: string;
  operator?: string;
}

const REFUSALS: Record<Exclude<ReconcileOutcome, "recorded">, string> = {
  too_early: "The tool may still be at work, so nobody can say yet that nothing happened. Try again after its timeout.",
  not_waiting: "The run is not waiting to hear about this call. See what it waits for with `pawl explain`.",
  expired: "The wait has expired.",
};

async function reconcile(runId: string, callId: string, options: Options, command: Command): Promise<void> {
  const happened = options.happened === "yes";
  if (!happened && options.output !== undefined) throw usageError("--output goes with --happened yes.");
  const output = options.output === undefined ? undefined : parseJson(options.output, "--output");
  await withHarness(command, async (harness) => {
    const outcome = await harness.reconcile(runId, { callId, happened, output, operator: options.operator });
    if (outcome === "recorded") finishWith(command, await carryOn(harness, runId));
    else refuse(command, outcome, REFUSALS[outcome]);
  });
}

export function register(program: Command): void {
  program
    .command("reconcile")
    .description("Say whether a write happened, and carry its run on")
    .argument("<run>", "the run's id")
    .argument("<call>", "the call's id, from `pawl explain`")
    .addOption(new Option("--happened <yes|no>", "what you found").choices(["yes", "no"]).makeOptionMandatory())
    .option("--output <json>", "what the tool would have returned; the model is shown it")
    .option("--operator <id>", "who looked")
    .action(reconcile);
}
