import type { Command } from "commander";
import { carryOn } from "../../visualizer/root.ts";
import { withHarness } from "../config.ts";
import { finishWith, refuse } from "../outcome.ts";
import { note } from "../output.ts";

const TOO_LATE =
  "No model call can follow, so the message would not be seen. The run has ended or is ending, is past its last " +
  "model stage, or has spent its `steers` or `modelCalls`. See which with `pawl explain`.";

const HELP = `
Calls that have not started are withdrawn, with their requests, and so is a candidate under review. The message goes
to this run's model alone. To steer a child, give the child's id.`;

export function register(program: Command): void {
  program
    .command("steer")
    .description("Give a run's model a message, and carry the run on")
    .argument("<run>", "the run's id")
    .argument("<text>", "what the model is to be told")
    .addHelpText("after", HELP)
    .action((runId: string, text: string, _options: unknown, command: Command) =>
      withHarness(command, async (harness) => {
        const outcome = await harness.steer(runId, text);
        if (outcome === "too_late") return refuse(command, outcome, TOO_LATE);
        note("The message is stored. The model sees it in its next request.");
        finishWith(command, await carryOn(harness, runId));
      }),
    );
}
